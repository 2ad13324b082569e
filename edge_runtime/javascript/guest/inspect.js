// util.inspect.
import { enumerableKeys, isObject, kindOf } from "./classes.js";
import { isTrap, requireShowable } from "./conformance.js";
import { lacks } from "./engine.js";
import { layOut } from "./inspect_layout.js";
import { SHAPES, title } from "./inspect_shapes.js";
import { showKey, showScalar, showString } from "./inspect_text.js";

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
const DEFAULTS = {
  depth: 2,
  maxArrayLength: 100,
  maxStringLength: 10000,
  breakLength: 80,
  compact: 3,
  sorted: false,
};
const LIMITS = ["depth", "maxArrayLength", "maxStringLength"];
// Options that work only at these values.
const FIXED = {
  showHidden: false,
  colors: false,
  customInspect: true,
  showProxy: false,
  getters: false,
  numericSeparator: false,
};

function optionsFrom(given) {
  const options = { ...DEFAULTS };
  for (const [name, value] of Object.entries(given)) {
    if (LIMITS.includes(name) && value === null) options[name] = Infinity;
    else if (name === "compact" && value === false) options.compact = 0;
    else if (name in DEFAULTS && typeof value === typeof DEFAULTS[name]) options[name] = value;
    else if (name in DEFAULTS || (name in FIXED ? value !== FIXED[name] : value !== unstyled)) {
      lacks(`the option ${name} of util.inspect`);
    }
  }
  return options;
}

const unstyled = (text) => text;

/** The name of the nearest class that an object belongs to, or null if it has no prototype. */
function className(object) {
  for (let owner = object; owner; owner = Object.getPrototypeOf(owner)) {
    requireShowable(owner);
    const Class = Object.getOwnPropertyDescriptor(owner, "constructor")?.value;
    if (typeof Class === "function" && Class.name && Class.prototype && object instanceof Class) {
      for (let above = owner; above; above = Object.getPrototypeOf(above)) requireShowable(above);
      return String(Class.name);
    }
  }
  return Object.getPrototypeOf(object) && lacks("the printed form of an object without a class");
}

function tagOf(object) {
  const tag = object[Symbol.toStringTag];
  const isListed = Object.prototype.propertyIsEnumerable.call(object, Symbol.toStringTag);
  return typeof tag === "string" && !isListed ? tag : "";
}

function keysBeyondElements(list) {
  const keys = enumerableKeys(list);
  let first = keys.length;
  while (
    first && !(typeof keys[first - 1] === "string" && /^(0|[1-9]\d*)$/.test(keys[first - 1]))
  ) {
    first--;
  }
  return keys.slice(first);
}

class Printer {
  indent = 0;
  #ancestors = [];
  #references = [];
  #lastOpenedDepth = 0;

  constructor(options) {
    this.options = options;
  }

  show(value) {
    if (typeof value === "string") return showString(value, this.options, this.indent);
    if (!isObject(value)) return showScalar(value);
    const kind = kindOf(value);
    if (kind === "Proxy") lacks("the printed form of a proxy");
    if (typeof value[CUSTOM] === "function" && value.constructor?.prototype !== value) {
      const shown = this.#custom(value);
      if (shown !== undefined) return shown;
    }
    if (!this.#ancestors.includes(value)) return this.#object(value, kind);
    if (!this.#references.includes(value)) this.#references.push(value);
    return `[Circular *${this.#references.indexOf(value) + 1}]`;
  }

  child(value) {
    this.indent += 2;
    const shown = this.show(value);
    this.indent -= 2;
    return shown;
  }

  member(object, key) {
    const member = Object.getOwnPropertyDescriptor(object, key) ?? { value: object[key] };
    if (isTrap(member.get)) member.get();
    if (member.get) return member.set ? "[Getter/Setter]" : "[Getter]";
    return member.set ? "[Setter]" : this.child(member.value);
  }

  #custom(value) {
    const depth = this.options.depth - this.#ancestors.length;
    const options = { ...FIXED, ...this.options, stylize: unstyled };
    const result = value[CUSTOM](depth, options, inspect);
    if (result === value) return undefined;
    if (typeof result !== "string") return this.show(result);
    return result.replaceAll("\n", `\n${" ".repeat(this.indent)}`);
  }

  #object(value, kind) {
    const names = { name: className(value), tag: tagOf(value) };
    const shapeOf = SHAPES[kind === "Object" && value instanceof Error ? "Error" : kind];
    if (!shapeOf) lacks(`the printed form of ${names.tag || names.name}`);
    const isIndexed = kind === "Array" || kind === "TypedArray";
    const keys = isIndexed ? keysBeyondElements(value) : enumerableKeys(value);
    const shape = shapeOf(value, names, this, keys);
    const { base = "", prefix = "", items, isList, hiddenKeys = [] } = shape;
    const [open, close] = isList ? [`${prefix}[`, "]"] : [`${prefix}{`, "}"];
    if (!items && !keys.length && !hiddenKeys.length) return base || open + close;

    const depth = this.#ancestors.length;
    if (depth > this.options.depth) {
      if (kind === "RegExp") return base;
      const name = title(names, kind).trimEnd();
      return names.name === null ? name : `[${name}]`;
    }
    this.#ancestors.push(value);
    this.#lastOpenedDepth = depth;
    let entries = items?.(this) ?? [];
    const properties = [
      ...keys.map((key) => `${showKey(key)}: ${this.member(value, key)}`),
      ...hiddenKeys.map((key) => `[${key}]: ${this.member(value, key)}`),
    ];
    this.#ancestors.pop();
    if (this.options.sorted && isList) properties.sort();
    entries = entries.concat(properties);
    if (this.options.sorted && !isList) entries.sort();

    const reference = this.#references.indexOf(value) + 1;
    const marked = reference ? `<ref *${reference}> ${base}`.trimEnd() : base;
    const height = this.#lastOpenedDepth - depth;
    const parts = { base: marked, open, close, entries, height, list: isList && value };
    return layOut(parts, this.options, this.indent);
  }
}

export function inspect(value, options, ...positional) {
  if (options === undefined && !positional.length) return new Printer(DEFAULTS).show(value);
  if (isObject(options) && !positional.length) return new Printer(optionsFrom(options)).show(value);
  const [depth = DEFAULTS.depth, colors = false] = positional;
  return inspect(value, { showHidden: options ?? false, depth, colors });
}

inspect.custom = CUSTOM;
