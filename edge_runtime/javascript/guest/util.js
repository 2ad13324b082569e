// The util module.
import { kindOf } from "./classes.js";
import { define } from "./conformance.js";
import { deeplyEqual } from "./deep_equality.js";
import { unsupported } from "./engine.js";
import { format } from "./format.js";
import { inspect } from "./inspect.js";
import { requireCallback } from "./tasks.js";
import { TextDecoder, TextEncoder } from "./text_codecs.js";

function promisify(original) {
  const custom = requireCallback(original, "util.promisify")[promisify.custom];
  if (custom) return requireCallback(custom, "util.promisify");
  function promised(...values) {
    return new Promise((resolve, reject) => {
      original.call(this, ...values, (error, value) => (error ? reject(error) : resolve(value)));
    });
  }
  Object.defineProperties(promised, Object.getOwnPropertyDescriptors(original));
  define(promised, promisify.custom, promised);
  return promised;
}
promisify.custom = Symbol.for("nodejs.util.promisify.custom");

const types = { isNativeError: (value) => kindOf(value) === "Error" };
for (
  const kind of ["Date", "RegExp", "Map", "Set", "WeakMap", "WeakSet", "Promise", "TypedArray"]
) {
  types[`is${kind}`] = (value) => kindOf(value) === kind;
}

export const util = {
  format,
  inspect,
  promisify,
  types,
  TextDecoder,
  TextEncoder,
  isDeepStrictEqual: (a, b, options) =>
    options === undefined ? deeplyEqual(a, b, true) : unsupported("util.isDeepStrictEqual"),
  inherits(child, parent) {
    Object.setPrototypeOf(child.prototype, parent.prototype);
    define(child, "super_", parent);
  },
};
