// The comparison behind assert.deepEqual and assert.deepStrictEqual.
import { enumerableKeys, isObject, kindOf } from "./classes.js";
import { hasHiddenState } from "./conformance.js";
import { lacks } from "./engine.js";

const hasEnumerable = (object, key) => Object.prototype.propertyIsEnumerable.call(object, key);

export const looselyEqual = (a, b) => a == b || (Number.isNaN(a) && Number.isNaN(b));

// Whether each of these has a partner of its own among those.
function pairUp(these, those, equal) {
  const left = [...those];
  return these.every((item) => {
    const index = left.findIndex((other) => equal(item, other));
    return index >= 0 && left.splice(index, 1);
  });
}

function sameMembers(a, b, equal) {
  if (a.size !== b.size) return false;
  const isMap = kindOf(a) === "Map";
  const unmatched = (from, other) =>
    [...from.entries()].filter(
      ([key, value]) =>
        isObject(key) || !other.has(key) || (isMap && !equal(value, other.get(key))),
    );
  return pairUp(
    unmatched(a, b),
    unmatched(b, a),
    (x, y) => equal(x[0], y[0]) && (!isMap || equal(x[1], y[1])),
  );
}

// What must match in each kind of object, besides its properties.
const INSIDES = {
  Object: () => true,
  Arguments: () => true,
  Array: (a, b) => a.length === b.length,
  TypedArray: (a, b) => a.length === b.length,
  Date: (a, b) => Object.is(a.getTime(), b.getTime()),
  RegExp: (a, b) => a.source === b.source && a.flags === b.flags && a.lastIndex === b.lastIndex,
  Boxed: (a, b) => Object.is(a.valueOf(), b.valueOf()),
  Error: (a, b, equal) =>
    ["name", "message", "cause", "errors"].every((key) => equal(a[key], b[key])),
  Map: sameMembers,
  Set: sameMembers,
};

export function deeplyEqual(first, second, strict) {
  const open = [];
  const keysOf = strict ? enumerableKeys : Object.keys;
  const tagOf = (object) => Object.prototype.toString.call(object);

  function equal(a, b) {
    if (Object.is(a, b)) return true;
    if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) {
      return !strict && !isObject(a) && !isObject(b) && looselyEqual(a, b);
    }
    const kind = kindOf(a);
    if (!INSIDES[kind] || !INSIDES[kindOf(b)] || hasHiddenState(a)) {
      lacks(`a deep comparison of ${tagOf(a)} and ${tagOf(b)}`);
    }
    if (kind !== kindOf(b) || tagOf(a) !== tagOf(b)) return false;
    if (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) {
      return a.constructor === b.constructor && lacks("a deep comparison across prototypes");
    }
    if (open.includes(a)) lacks("a deep comparison of circular structures");
    open.push(a);
    const keys = keysOf(a);
    const same = INSIDES[kind](a, b, equal) &&
      keys.length === keysOf(b).length &&
      keys.every((key) => hasEnumerable(b, key) && equal(a[key], b[key]));
    open.pop();
    return same;
  }

  return equal(first, second);
}
