// The events module. Its fields are Node's, since programs print objects that inherit them.
import { isError } from "./classes.js";
import { lacks, unsupported } from "./engine.js";

const SHAPE_MODE = Symbol("shapeMode");
const CAPTURE = Symbol("kCapture");

// A function, so that `EventEmitter.call(this)` works.
export function EventEmitter(options) {
  if (options?.captureRejections) lacks("captureRejections");
  if (!Object.hasOwn(this, "_events")) {
    this._events = Object.create(null);
    this._eventsCount = 0;
  }
  this._maxListeners ??= undefined;
  this[SHAPE_MODE] = false;
  this[CAPTURE] = false;
}

const unwrapped = (listener) => listener.listener ?? listener;

function listenersOf(emitter, name) {
  const held = emitter._events?.[name] ?? [];
  return typeof held === "function" ? [held] : held;
}

// The list is replaced, never changed, so an emission in progress keeps its own.
function store(emitter, name, listeners) {
  emitter._events ??= Object.create(null);
  if (listeners.length) emitter._events[name] = listeners.length > 1 ? listeners : listeners[0];
  else delete emitter._events[name];
  emitter._eventsCount = Reflect.ownKeys(emitter._events).length;
}

function add(emitter, name, listener, first) {
  if (typeof listener !== "function") unsupported("EventEmitter.on");
  if (emitter._events?.newListener) emitter.emit("newListener", name, unwrapped(listener));
  const others = listenersOf(emitter, name);
  if (others.length >= (emitter.getMaxListeners() || Infinity)) {
    lacks("the warning about listeners");
  }
  store(emitter, name, first ? [listener, ...others] : [...others, listener]);
  return emitter;
}

function firingOnce(emitter, name, listener) {
  if (typeof listener !== "function") unsupported("EventEmitter.once");
  let fired = false;
  const wrapper = (...values) => {
    if (fired) return undefined;
    fired = true;
    emitter.removeListener(name, wrapper);
    return listener.apply(emitter, values);
  };
  wrapper.listener = listener;
  return wrapper;
}

Object.assign(EventEmitter.prototype, {
  _events: undefined,
  _eventsCount: 0,
  _maxListeners: undefined,
  addListener(name, listener) {
    return add(this, name, listener, false);
  },
  prependListener(name, listener) {
    return add(this, name, listener, true);
  },
  once(name, listener) {
    return this.on(name, firingOnce(this, name, listener));
  },
  prependOnceListener(name, listener) {
    return this.prependListener(name, firingOnce(this, name, listener));
  },
  removeListener(name, listener) {
    if (typeof listener !== "function") unsupported("EventEmitter.off");
    const listeners = listenersOf(this, name);
    const index = listeners.findLastIndex((each) =>
      each === listener || each.listener === listener
    );
    if (index < 0) return this;
    store(this, name, listeners.toSpliced(index, 1));
    if (this._events.removeListener) this.emit("removeListener", name, unwrapped(listener));
    return this;
  },
  removeAllListeners(...names) {
    if (this._events?.removeListener) unsupported("EventEmitter.removeAllListeners");
    for (const name of names.length ? [names[0]] : this.eventNames()) store(this, name, []);
    return this;
  },
  emit(name, ...values) {
    const listeners = listenersOf(this, name);
    if (name === "error" && !listeners.length) {
      throw isError(values[0]) ? values[0] : unsupported("EventEmitter.emit");
    }
    for (const listener of listeners) listener.apply(this, values);
    return listeners.length > 0;
  },
  listeners(name) {
    return listenersOf(this, name).map(unwrapped);
  },
  rawListeners(name) {
    return [...listenersOf(this, name)];
  },
  listenerCount(name, listener) {
    const matches = (each) => !listener || each === listener || each.listener === listener;
    return listenersOf(this, name).filter(matches).length;
  },
  eventNames() {
    return Reflect.ownKeys(this._events ?? {});
  },
  setMaxListeners(count) {
    this._maxListeners = typeof count === "number" && count >= 0
      ? count
      : unsupported("setMaxListeners");
    return this;
  },
  getMaxListeners() {
    return this._maxListeners ?? EventEmitter.defaultMaxListeners;
  },
});
EventEmitter.prototype.on = EventEmitter.prototype.addListener;
EventEmitter.prototype.off = EventEmitter.prototype.removeListener;

Object.assign(EventEmitter, {
  EventEmitter,
  defaultMaxListeners: 10,
  once(emitter, name, options) {
    if (options !== undefined) unsupported("events.once");
    return new Promise((resolve, reject) => {
      const fail = (error) => {
        emitter.removeListener(name, succeed);
        reject(error);
      };
      const succeed = (...values) => {
        emitter.removeListener("error", fail);
        resolve(values);
      };
      emitter.once(name, succeed);
      if (name !== "error") emitter.once("error", fail);
    });
  },
});

/** An async iterator over the first value of each `name` event, until `last` is emitted. */
export function iterateEvents(emitter, name, last, onReturn) {
  const queued = [];
  let taken = 0;
  let ended = false;
  let wake;
  emitter.on(name, (value) => {
    queued.push(value);
    wake?.();
  });
  emitter.on(last, () => {
    ended = true;
    wake?.();
  });
  return (async function* () {
    try {
      while (taken < queued.length || !ended) {
        if (taken < queued.length) yield queued[taken++];
        else {
          const arrival = Promise.withResolvers();
          wake = arrival.resolve;
          await arrival.promise;
        }
      }
    } finally {
      onReturn?.();
    }
  })();
}
