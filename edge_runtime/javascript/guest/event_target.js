// Event and EventTarget.
import { isObject } from "./classes.js";
import { lacks, unsupported } from "./engine.js";
import { nextTick } from "./tasks.js";
import { now } from "./timers.js";
import { dictionary, INSPECT, membersOf, requireArguments, showAs } from "./web_idl.js";

let stateOf;

export class Event {
  #state;

  static {
    stateOf = (event) => event.#state;
    const readable = "type bubbles cancelable composed timeStamp target currentTarget isTrusted";
    for (const name of readable.split(" ")) {
      Object.defineProperty(this.prototype, name, {
        configurable: true,
        get() {
          return this.#state[name];
        },
      });
    }
  }

  constructor(type, options = undefined) {
    requireArguments(arguments, 1, "Event");
    const { bubbles, cancelable, composed } = dictionary(options, "Event");
    this.#state = {
      type: `${type}`,
      bubbles: Boolean(bubbles),
      cancelable: Boolean(cancelable),
      composed: Boolean(composed),
      timeStamp: now(),
      target: null,
      currentTarget: null,
      isTrusted: false,
      isPrevented: false,
      isStopped: false,
    };
  }

  get defaultPrevented() {
    return this.#state.cancelable && this.#state.isPrevented;
  }

  preventDefault() {
    this.#state.isPrevented = true;
  }

  stopImmediatePropagation() {
    this.#state.isStopped = true;
  }

  [INSPECT](depth, options) {
    const { name } = this.constructor;
    const shown = membersOf(this, ["type", "defaultPrevented", "cancelable", "timeStamp"]);
    return depth < 0 ? name : showAs(name, shown, options, 1);
  }
}

export function trustedEvent(type) {
  const event = new Event(type);
  stateOf(event).isTrusted = true;
  return event;
}

function throwSoon(error) {
  nextTick(() => {
    throw error;
  });
}

function notify(callback, target, event) {
  try {
    const result = typeof callback === "function"
      ? callback.call(target, event)
      : callback.handleEvent?.(event);
    if (result instanceof Promise) result.catch(throwSoon);
  } catch (error) {
    throwSoon(error);
  }
}

export class EventTarget {
  #listeners = [];

  #find(type, callback, capture) {
    return this.#listeners.find((each) =>
      each.type === type && each.callback === callback && each.capture === capture
    );
  }

  #remove(listener) {
    this.#listeners = this.#listeners.filter((each) => each !== listener);
  }

  addEventListener(type, callback, options = undefined) {
    if (!isObject(callback)) unsupported("addEventListener");
    const { capture, once, passive, signal } = typeof options === "boolean"
      ? { capture: options }
      : dictionary(options, "addEventListener");
    if (passive) lacks("a passive listener");
    const listener = { type: `${type}`, callback, capture: Boolean(capture), once };
    if (signal?.aborted || this.#find(listener.type, callback, listener.capture)) return;
    if (signal !== undefined) signal.addEventListener("abort", () => this.#remove(listener));
    this.#listeners.push(listener);
  }

  removeEventListener(type, callback, options = undefined) {
    requireArguments(arguments, 2, "removeEventListener");
    if (options === true) unsupported("removeEventListener");
    this.#remove(this.#find(`${type}`, callback, options?.capture === true));
  }

  dispatchEvent(event) {
    const state = stateOf(event);
    if (state.currentTarget) unsupported("dispatchEvent");
    state.target = state.currentTarget = this;
    for (const listener of this.#listeners.filter(({ type }) => type === state.type)) {
      if (state.isStopped) break;
      if (!this.#listeners.includes(listener)) continue;
      if (listener.once) this.#remove(listener);
      notify(listener.callback, this, event);
    }
    state.currentTarget = null;
    return !event.defaultPrevented;
  }

  [INSPECT](depth) {
    return depth < 0 ? this.constructor.name : `${this.constructor.name} {}`;
  }
}
