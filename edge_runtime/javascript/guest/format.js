// util.format.
import { isObject, kindOf } from "./classes.js";
import { lacks } from "./engine.js";
import { inspect } from "./inspect.js";
import { showScalar } from "./inspect_text.js";

const BUILT_IN_CLASSES = new Set(
  Object.getOwnPropertyNames(globalThis).filter((name) => /^[A-Z]/.test(name)),
);

function definesOwnText(object) {
  const keys = ["toString", Symbol.toPrimitive].filter((key) => typeof object[key] === "function");
  for (let owner = object; keys.length; owner = Object.getPrototypeOf(owner)) {
    if (keys.some((key) => Object.hasOwn(owner, key))) {
      const Class = Object.getOwnPropertyDescriptor(owner, "constructor")?.value;
      return owner === object || !BUILT_IN_CLASSES.has(Class?.name);
    }
  }
  return false;
}

function asText(value) {
  if (typeof value === "function") return String(value);
  if (!isObject(value)) return showScalar(value);
  if (kindOf(value) !== "Proxy" && definesOwnText(value)) return String(value);
  return inspect(value, { depth: 0 });
}

function asNumber(value, convert) {
  return typeof value === "symbol" ? "NaN" : showScalar(convert(value));
}

const DIRECTIVES = {
  s: asText,
  d: (value) => asNumber(value, typeof value === "bigint" ? BigInt : Number),
  i: (value) => asNumber(value, typeof value === "bigint" ? BigInt : Number.parseInt),
  f: (value) => asNumber(value, Number.parseFloat),
  j: (value) => `${JSON.stringify(value)}`,
  O: (value) => inspect(value),
  o: (value) => (isObject(value) ? lacks("%o with an object") : inspect(value)),
  c: () => "",
};

function shown(value) {
  if (typeof value === "string") return value;
  return isObject(value) ? inspect(value) : showScalar(value);
}

export function format(...values) {
  if (values.length === 0) return "";
  let text = shown(values[0]);
  let next = 1;
  if (values.length > 1 && typeof values[0] === "string" && text.includes("%")) {
    text = text.replace(/%([sdifjoOc%])/g, (directive, letter) => {
      if (letter === "%") return "%";
      return next < values.length ? DIRECTIVES[letter](values[next++]) : directive;
    });
  }
  while (next < values.length) text += ` ${shown(values[next++])}`;
  return text;
}
