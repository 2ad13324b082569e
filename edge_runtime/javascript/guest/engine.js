// What glue.wat offers. The numbers are positions in its tables.
const { native } = globalThis;
delete globalThis.native;

// Taken now, as a program may replace them.
const { stringify } = JSON;
const wellFormed = Function.prototype.call.bind(String.prototype.toWellFormed);

const HOOKS = ["start", "resolve", "load", "rejection", "engineError", "moduleFailed"];
const PROMISE_STATES = ["pending", "fulfilled", "rejected"];

const sendable = (content) => (typeof content === "string" ? wellFormed(content) : content);

export const request = (name, args) => `["${name}",${stringify(args)}]`;

/** Run a host operation, with a string or a Uint8Array as its content, and wait for the reply. */
export const perform = (name, args = [], content = "") =>
  native(0, request(name, args), sendable(content));

export const readMain = () => native(0, '["start",[]]', "");
export const print = (fd, content) => native(1, fd, sendable(content));
export const encodeUtf8 = (text) => native(2, sendable(text), 0);
/** Gives undefined if the bytes are not well-formed. */
export const decodeStrictUtf8 = (bytes) => (bytes.length ? native(3, bytes, 0) : "");
export const decodeUtf8 = (bytes) =>
  decodeStrictUtf8(bytes) ?? decodeStrictUtf8(perform("decode_text", [], bytes));
export const evaluateScript = (source, name) => native(4, source, name, 0);
export const evaluateModule = (source, name) => native(4, source, name, 1);
export const runMicrotasks = () => native(5, 0, 0);
export const setHook = (name, hook) => native(6, HOOKS.indexOf(name), hook);
/** The engine's number for an object's built-in class, which no program can fake. */
export const classOf = (object) => native(7, object, 0);
export const promiseState = (promise) => PROMISE_STATES[native(8, promise, 0)];
export const promiseResult = (promise) => native(9, promise, 0);

/** End the attempt, so that the job runs in a container. `need` is a clause about the program. */
export const move = (need) => perform("move", [sendable(need.slice(0, 300))]);
export const lacks = (thing) => move(`uses ${thing}, which the edge lacks`);
export const unsupported = (call) => move(`calls ${call} in a way that the edge does not support`);
