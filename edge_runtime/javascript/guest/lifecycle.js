// How a program ends: by itself, by process.exit, or by a failure that nothing handles.
import { isError, isObject } from "./classes.js";
import { perform, print, runMicrotasks, unsupported } from "./engine.js";
import { codedError, excerpt } from "./errors.js";
import { isAlive, runLoop } from "./event_loop.js";
import { EventEmitter } from "./events.js";
import { inspect } from "./inspect.js";
import { attempt, reportFailuresTo, runTask } from "./tasks.js";

const [UNCAUGHT, HANDLER_FAILED, UNSETTLED] = [1, 7, 13];

let exitCode;
let exiting = false;

export const process = Object.create(Object.create(EventEmitter.prototype));
EventEmitter.call(process);

Object.defineProperty(process, "exitCode", {
  get: () => exitCode,
  set(code) {
    const number = typeof code === "string" && code !== "" ? Number(code) : (code ?? undefined);
    if (number !== undefined && (number | 0) !== number) unsupported("process.exit");
    exitCode = number;
  },
  enumerable: true,
});

function announceExit() {
  if (exiting) return;
  exiting = true;
  if (process._events.exit) process.emit("exit", exitCode ?? 0);
}

process.exit = function exit(...code) {
  if (code.length) process.exitCode = code[0];
  announceExit();
  perform("end", [exitCode ?? 0]);
};

export function report(error) {
  if (isError(error)) print(2, `${excerpt(error)}${inspect(error, { depth: 5 })}\n`);
  else print(2, `Uncaught ${inspect(error)}\n`);
}

export function uncaught(error, origin = "uncaughtException") {
  try {
    process.emit("uncaughtExceptionMonitor", error, origin);
    if (process.emit("uncaughtException", error, origin)) return;
  } catch (second) {
    report(second);
    perform("end", [HANDLER_FAILED]);
  }
  report(error);
  if (!exiting) exitCode = UNCAUGHT;
  try {
    announceExit();
  } finally {
    perform("end", [exitCode ?? UNCAUGHT]);
  }
}

function unhandled(reason, promise) {
  if (process._events.rejectionHandled) unsupported("process.on");
  if (process.emit("unhandledRejection", reason, promise)) return;
  if (isObject(reason) && Object.hasOwn(reason, "stack")) {
    uncaught(reason, "unhandledRejection");
    return;
  }
  if (process._events.uncaughtException) unsupported("process.on"); // it would see Node's wording
  const message = `A promise was rejected with ${inspect(reason)}, and nothing handled it.`;
  uncaught(codedError(Error, "ERR_UNHANDLED_REJECTION", message), "unhandledRejection");
}

reportFailuresTo({ uncaught, unhandled });

/** `isUnsettled` says whether the main module still waits at its top level. */
export function runToTheEnd(start, isUnsettled) {
  runTask(start);
  do {
    runLoop();
    if (process._events.beforeExit) runTask(() => process.emit("beforeExit", exitCode ?? 0));
  } while (isAlive());
  if (isUnsettled() && !exitCode) {
    print(2, "Warning: Detected unsettled top-level await\n");
    exitCode = UNSETTLED;
  }
  if (process._events.exit) {
    attempt(announceExit);
    runMicrotasks(); // but no more ticks
  }
  if (exitCode) perform("end", [exitCode]);
}
