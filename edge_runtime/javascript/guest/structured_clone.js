// structuredClone.
import { isObject, kindOf } from "./classes.js";
import { define, hasHiddenState } from "./conformance.js";
import { DOMException } from "./dom_exception.js";
import { lacks, unsupported } from "./engine.js";
import { requireArguments } from "./web_idl.js";

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const VIEWS = new Map(
  Object.getOwnPropertyNames(globalThis)
    .filter((name) => /.Array$/.test(name))
    .map((name) => [name, globalThis[name]]),
);

// For each kind of object, a copy without its members. Those may lead back to it, so come second.
const SHELLS = {
  Object: () => ({}),
  Array: (array) => new Array(array.length),
  Map: () => new Map(),
  Set: () => new Set(),
  Date: (date) => new Date(date.getTime()),
  RegExp: (pattern) => new RegExp(pattern.source, pattern.flags),
  Boxed: (box, clone) => Object(clone(box.valueOf())),
  ArrayBuffer: (buffer) => (buffer.resizable ? unsupported("structuredClone") : buffer.slice(0)),
  DataView: (view, clone) => new DataView(clone(view.buffer), view.byteOffset, view.byteLength),
  TypedArray: (view, clone) =>
    new (VIEWS.get(view[Symbol.toStringTag]))(clone(view.buffer), view.byteOffset, view.length),
  Error: (error) => new (ERRORS.find(({ name }) => name === error.name) ?? Error)(),
};

function copyProperties(from, to, clone) {
  for (const key of Object.keys(from)) {
    if (!Object.hasOwn(from, key)) continue;
    if (key in to) define(to, key, clone(from[key]), true);
    else to[key] = clone(from[key]);
  }
}

const FILLERS = {
  Object: copyProperties,
  Array: copyProperties,
  Map(from, to, clone) {
    for (const [key, value] of [...from]) to.set(clone(key), clone(value));
  },
  Set(from, to, clone) {
    for (const value of [...from]) to.add(clone(value));
  },
  Error(from, to, clone) {
    if (Object.hasOwn(from, "message")) define(to, "message", `${from.message}`);
    if (Object.hasOwn(from, "cause")) define(to, "cause", clone(from.cause));
    to.stack = from.stack;
  },
};

export function structuredClone(original, options = undefined) {
  requireArguments(arguments, 1, "structuredClone");
  if (options?.transfer !== undefined) lacks("the transfer of a buffer");
  const copies = new Map();

  function clone(value) {
    if (typeof value === "function" || typeof value === "symbol") {
      throw new DOMException(`${String(value)} could not be cloned.`, "DataCloneError");
    }
    if (!isObject(value)) return value;
    if (copies.has(value)) return copies.get(value);
    const kind = kindOf(value);
    if (!SHELLS[kind] || hasHiddenState(value) || value instanceof Iterator) {
      lacks(`a copy of ${Object.prototype.toString.call(value)}`);
    }
    const copy = SHELLS[kind](value, clone);
    copies.set(value, copy);
    FILLERS[kind]?.(value, copy, clone);
    return copy;
  }

  return clone(original);
}
