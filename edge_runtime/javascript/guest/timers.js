// Timeouts, intervals and immediates.
import { lacks, unsupported } from "./engine.js";
import { requireCallback, runTask } from "./tasks.js";

export const now = performance.now.bind(performance);

const MAX_DELAY = 2 ** 31 - 1;
// Timers are ordered by a clock that ignores lags shorter than this. Otherwise their order would
// depend on how long this slower engine takes between two of them.
const TOLERATED_LAG = 5;

let steadyTime = 0;
let lastId = 1;
let immediates = [];
let timersKeepingAlive = 0;
const schedule = []; // the next to fire is last
const timersById = new Map();
const states = new WeakMap();

// Where a state is, or belongs, in the schedule.
function positionOf({ order, sequence }) {
  let low = 0;
  let high = schedule.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    const other = schedule[middle];
    if ((other.order - order || other.sequence - sequence) > 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

function disarm(state) {
  if (!state.armed) return;
  schedule.splice(positionOf(state), 1);
  state.armed = false;
  if (state.keepsAlive) timersKeepingAlive--;
}

function arm(state) {
  disarm(state);
  const time = now();
  if (time - steadyTime > TOLERATED_LAG) steadyTime = time;
  state.due = time + state.delay;
  state.order = steadyTime + state.delay;
  state.sequence = ++lastId;
  state.armed = true;
  schedule.splice(positionOf(state), 0, state);
  if (state.keepsAlive) timersKeepingAlive++;
}

function keepAlive(handle, wanted) {
  const state = states.get(handle);
  if (state.armed) timersKeepingAlive += wanted - state.keepsAlive;
  state.keepsAlive = wanted;
  return handle;
}

class Handle {
  ref() {
    return keepAlive(this, true);
  }
  unref() {
    return keepAlive(this, false);
  }
  hasRef() {
    return states.get(this).keepsAlive;
  }
}

export class Immediate extends Handle {}

export class Timeout extends Handle {
  refresh() {
    if (!states.get(this).cleared) arm(states.get(this));
    return this;
  }
  close() {
    clearTimeout(this);
    return this;
  }
  [Symbol.toPrimitive]() {
    const { id } = states.get(this);
    timersById.set(`${id}`, this);
    return id;
  }
}

function track(handle, callback, values) {
  requireCallback(callback, "a timer");
  const run = () => callback.apply(handle, values);
  const state = { id: ++lastId, run, keepsAlive: true, armed: false, cleared: false };
  states.set(handle, state);
  return state;
}

function startTimer(callback, given, values, repeats) {
  const delay = given === undefined ? 1 : given * 1;
  if (!(delay >= 0 && delay <= MAX_DELAY)) lacks("the warning about a timer's delay");
  const timeout = new Timeout();
  const state = track(timeout, callback, values);
  state.delay = Math.max(1, Math.trunc(delay));
  state.repeats = repeats;
  arm(state);
  return timeout;
}

function clear(handle, Type) {
  if (!(handle instanceof Type)) return;
  states.get(handle).cleared = true;
  disarm(states.get(handle));
}

export const setTimeout = (callback, delay, ...values) =>
  startTimer(callback, delay, values, false);
export const setInterval = (callback, delay, ...values) =>
  startTimer(callback, delay, values, true);
export const clearInterval = (timer) => clearTimeout(timer);
export const clearImmediate = (immediate) => clear(immediate, Immediate);

export function clearTimeout(timer) {
  const isId = typeof timer === "number" || typeof timer === "string";
  clear(isId ? timersById.get(`${timer}`) : timer, Timeout);
}

export function setImmediate(callback, ...values) {
  const immediate = new Immediate();
  immediates.push(track(immediate, callback, values));
  return immediate;
}

function promised(options, start) {
  return options === undefined ? new Promise(start) : unsupported("timers/promises");
}

export const timerPromises = {
  setTimeout: (delay, value, options) =>
    promised(options, (done) => setTimeout(done, delay, value)),
  setImmediate: (value, options) => promised(options, (done) => setImmediate(done, value)),
};
for (const timer of [setTimeout, setImmediate]) {
  const custom = { get: () => timerPromises[timer.name], enumerable: true };
  Object.defineProperty(timer, Symbol.for("nodejs.util.promisify.custom"), custom);
}

// What the event loop uses

const isAwaited = (state) => state.keepsAlive && !state.cleared;

export const timersAreAwaited = () =>
  timersKeepingAlive > 0 || (immediates.length > 0 && immediates.some(isAwaited));

/** Milliseconds, or null if nothing is scheduled. */
export function timeToNextTimer() {
  if (immediates.some(isAwaited)) return 0;
  return schedule.length ? Math.max(0, Math.ceil(schedule.at(-1).due - now())) : null;
}

export function runTimers(headStart) {
  if (!schedule.length) return;
  const [time, newest] = [now() + headStart, lastId];
  for (let state = schedule.at(-1); state?.due <= time; state = schedule.at(-1)) {
    if (state.sequence > newest) break;
    steadyTime = Math.max(steadyTime, state.order);
    disarm(state);
    runTask(() => {
      try {
        state.run();
      } finally {
        if (state.repeats && !state.cleared) arm(state);
      }
    });
  }
}

export function runImmediates() {
  const due = immediates;
  immediates = [];
  for (const state of due) if (!state.cleared) runTask(state.run);
}
