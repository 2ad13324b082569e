// What `inspect` shows of each kind of object, apart from its ordinary properties.
//
// A shape may have `base` (text before the braces, or all of it), `prefix` (a name on the opening
// brace), `items` (entries before the properties), `isList` and `hiddenKeys`.
import { lacks, promiseResult, promiseState } from "./engine.js";
import { plural, quote, showScalar } from "./inspect_text.js";

const { toString: sourceOf } = Function.prototype;
const typedArrayName = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Uint8Array.prototype),
  Symbol.toStringTag,
).get;

export function title({ name, tag }, fallback, size = "") {
  const head = name === null ? `[${fallback}${size}: null prototype]` : name + size;
  return tag && tag !== (name ?? fallback) ? `${head} [${tag}] ` : `${head} `;
}

function withRemainder(entries, remaining) {
  return remaining > 0 ? [...entries, `... ${plural(remaining, "more item")}`] : entries;
}

function elements(array, printer) {
  const entries = [];
  let index = 0;
  let present;
  while (index < array.length && entries.length < printer.options.maxArrayLength) {
    if (Object.hasOwn(array, index)) {
      entries.push(printer.member(array, index++));
      continue;
    }
    present ??= Object.keys(array).map(Number);
    const next = present.find((each) => each > index) ?? array.length;
    entries.push(`<${plural(next - index, "empty item")}>`);
    index = next;
  }
  return withRemainder(entries, array.length - index);
}

function collection(value, names, Type, show) {
  const size = Reflect.get(Type.prototype, "size", value);
  const items = ({ options }) => {
    const shown = Type.prototype.entries.call(value).take(options.maxArrayLength).toArray();
    return withRemainder(shown.map(show), size - shown.length);
  };
  return { prefix: title(names, Type.name, `(${size})`), items: size ? items : undefined };
}

function named(kind, value, names) {
  if (names.name !== kind || names.tag) lacks(`the printed form of a subclass of ${kind}`);
  return value;
}

function functionBase(value, { name, tag }) {
  const kind = Object.getPrototypeOf(value)?.[Symbol.toStringTag] ?? "Function";
  if (name !== kind || (tag && tag !== kind)) lacks("the printed form of an unusual function");
  if (/^class\b[^(]/.test(sourceOf.call(value))) {
    const parent = Object.getPrototypeOf(value).name;
    const own = (Object.hasOwn(value, "name") && value.name) || "(anonymous)";
    return `[class ${own}${parent ? ` extends ${parent}` : ""}]`;
  }
  return value.name === "" ? `[${kind} (anonymous)]` : `[${kind}: ${value.name}]`;
}

// A stack is written before a subclass's constructor has run, so it may name the wrong class.
function withClassName(stack, error, className) {
  const name = String(error.name ?? "Error");
  const startsWithName = stack.startsWith(name) && /^(:|\n|$)/.test(stack.slice(name.length));
  if (!name.endsWith("Error") || !startsWithName || name === className) return stack;
  return stack.replace(name, className.includes(name) ? className : `${className} [${name}]`);
}

function errorShape(error, names, printer, keys) {
  if (names.name === null || (names.tag && names.tag !== names.name)) {
    lacks("the printed form of an unusual error");
  }
  let stack = String(error.stack || Error.prototype.toString.call(error));
  for (const key of ["name", "message", "stack"]) {
    if (keys.includes(key) && stack.includes(error[key])) keys.splice(keys.indexOf(key), 1);
  }
  const hiddenKeys = [];
  if ("cause" in error && !keys.includes("cause")) hiddenKeys.push("cause");
  if (Array.isArray(error.errors) && !keys.includes("errors")) hiddenKeys.push("errors");
  stack = withClassName(stack, error, names.name);
  if (!stack.includes("\n    at")) stack = `[${stack}]`;
  return { base: stack.replaceAll("\n", `\n${" ".repeat(printer.indent)}`), hiddenKeys };
}

function plainShape(_value, names) {
  return { prefix: names.name === "Object" && !names.tag ? "" : title(names, "Object") };
}

function weakShape(kind) {
  return (_value, names) => ({ prefix: title(names, kind), items: () => ["<items unknown>"] });
}

export const SHAPES = {
  Object: plainShape,
  Generator: plainShape,
  Arguments: () => ({ prefix: "[Arguments] " }),
  Function: (value, names) => ({ base: functionBase(value, names) }),
  Error: errorShape,
  WeakMap: weakShape("WeakMap"),
  WeakSet: weakShape("WeakSet"),

  Array: (array, names) => ({
    isList: true,
    prefix: names.name === "Array" && !names.tag ? "" : title(names, "Array", `(${array.length})`),
    items: array.length ? (printer) => elements(array, printer) : undefined,
  }),

  TypedArray: (array, names) => ({
    isList: true,
    prefix: title(names, typedArrayName.call(array), `(${array.length})`),
    items: array.length ? (printer) => elements(array, printer) : undefined,
  }),

  ArrayBuffer: (buffer, names) => ({
    prefix: title(names, "ArrayBuffer"),
    items({ options }) {
      const shown = new Uint8Array(buffer).subarray(0, options.maxArrayLength);
      const digits = Array.from(shown, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
      const more = buffer.byteLength - shown.length;
      return [
        `[Uint8Contents]: <${digits}${more ? ` ... ${plural(more, "more byte")}` : ""}>`,
        `[byteLength]: ${buffer.byteLength}`,
      ];
    },
  }),

  Map: (map, names, printer) =>
    collection(
      map,
      names,
      Map,
      ([key, value]) => `${printer.child(key)} => ${printer.child(value)}`,
    ),

  Set: (set, names, printer) => collection(set, names, Set, ([value]) => printer.child(value)),

  RegExp: (pattern, names) => ({ base: String(named("RegExp", pattern, names)) }),

  Date: (date, names) => ({
    base: Number.isNaN(named("Date", date, names).getTime()) ? "Invalid Date" : date.toISOString(),
  }),

  Boxed(box, names, _printer, keys) {
    const value = box.valueOf();
    if (typeof value === "string") keys.splice(0, value.length);
    if (names.name !== Object(value).constructor.name) {
      lacks("the printed form of an unusual wrapper");
    }
    return {
      base: `[${names.name}: ${typeof value === "string" ? quote(value) : showScalar(value)}]`,
    };
  },

  Promise: (promise, names) => ({
    prefix: title(names, "Promise"),
    items(printer) {
      const state = promiseState(promise);
      if (state === "pending") return ["<pending>"];
      return [(state === "rejected" ? "<rejected> " : "") + printer.child(promiseResult(promise))];
    },
  }),
};
