// What runs between two callbacks of the event loop: ticks, microtasks and reports of rejections.
import { runMicrotasks, setHook, unsupported } from "./engine.js";

const enqueue = globalThis.queueMicrotask;
const unhandled = new Map();
let ticks = [];
let failures;

/** `handlers` has `uncaught(error)` and `unhandled(reason, promise)`. */
export function reportFailuresTo(handlers) {
  failures = handlers;
  setHook("rejection", (promise, reason, isHandled) => {
    if (isHandled) unhandled.delete(promise);
    else unhandled.set(promise, reason);
  });
  setHook("moduleFailed", () => unhandled.delete([...unhandled.keys()].at(-1)));
}

export function requireCallback(callback, caller) {
  return typeof callback === "function" ? callback : unsupported(caller);
}

export function attempt(callback) {
  try {
    callback();
  } catch (error) {
    failures.uncaught(error);
  }
}

export function nextTick(callback, ...values) {
  requireCallback(callback, "process.nextTick");
  ticks.push(() => callback(...values));
}

export function queueMicrotask(callback) {
  requireCallback(callback, "queueMicrotask");
  enqueue(() => attempt(callback));
}

function reportRejections() {
  if (!unhandled.size) return false;
  for (const [promise, reason] of [...unhandled]) {
    if (unhandled.delete(promise)) attempt(() => failures.unhandled(reason, promise));
  }
  return true;
}

/** Run a callback, and then all that must follow it at once. */
export function runTask(callback) {
  attempt(callback);
  do {
    while (ticks.length) {
      const due = ticks;
      ticks = [];
      for (const tick of due) attempt(tick);
    }
    attempt(runMicrotasks);
  } while (ticks.length || reportRejections());
}
