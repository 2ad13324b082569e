// Tells built-in kinds of object apart by the engine's own classes.
import { classOf } from "./engine.js";

const TYPED_ARRAYS = [
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  BigInt64Array,
  BigUint64Array,
  Float16Array,
  Float32Array,
  Float64Array,
];

const SAMPLES = {
  Object: [{}, [].values(), "".matchAll(/a/g), ""[Symbol.iterator](), [].values().drop(0)],
  Generator: [(function* () {})(), (async function* () {})()],
  Array: [[]],
  Arguments: [new Function("return arguments")(), new Function("'use strict';return arguments")()],
  Error: [new Error()],
  Date: [new Date(0)],
  RegExp: [/a/],
  Map: [new Map()],
  Set: [new Set()],
  WeakMap: [new WeakMap()],
  WeakSet: [new WeakSet()],
  Promise: [Promise.resolve()],
  ArrayBuffer: [new ArrayBuffer(0)],
  DataView: [new DataView(new ArrayBuffer(0))],
  TypedArray: TYPED_ARRAYS.map((Type) => new Type(0)),
  Boxed: [0, "", false, 0n, Symbol.iterator].map(Object),
  Proxy: [new Proxy({}, {})],
};

const kinds = [];
for (const [kind, samples] of Object.entries(SAMPLES)) {
  for (const sample of samples) kinds[classOf(sample)] = kind;
}

export const isObject = (value) =>
  typeof value === "function" || (typeof value === "object" && value !== null);

/** A key of SAMPLES, "Function", "Other" for any other object, or undefined for a primitive. */
export function kindOf(value) {
  if (!isObject(value)) return undefined;
  return kinds[classOf(value)] ?? (typeof value === "function" ? "Function" : "Other");
}

export const isError = (value) => kindOf(value) === "Error" || value instanceof Error;

export function enumerableKeys(object) {
  const symbols = Object.getOwnPropertySymbols(object);
  const isEnumerable = (key) => Object.prototype.propertyIsEnumerable.call(object, key);
  return symbols.length
    ? [...Object.keys(object), ...symbols.filter(isEnumerable)]
    : Object.keys(object);
}
