// What the Web's classes share: how they take arguments, iterate and print.
import { isObject, kindOf } from "./classes.js";
import { unsupported } from "./engine.js";
import { inspect } from "./inspect.js";

export const INSPECT = inspect.custom;
/** Given to a constructor that programs may not call, or not in this way. */
export const INTERNAL = Symbol("internal");

const NO_OPTIONS = Object.freeze({ __proto__: null });

export const usvString = (value) => `${value}`.toWellFormed();

export function byteString(value) {
  const text = `${value}`;
  return /[^\0-\xff]/.test(text) ? unsupported("a Web API with text beyond Latin-1") : text;
}

export function dictionary(value, caller) {
  if (value === undefined || value === null) return NO_OPTIONS;
  return isObject(value) ? value : unsupported(caller);
}

export function requireArguments(given, count, caller) {
  if (given.length < count) unsupported(caller);
}

/** A view of an ArrayBuffer's or a view's bytes, or undefined for anything else. */
export function viewOf(source) {
  if (kindOf(source) === "ArrayBuffer") return new Uint8Array(source);
  if (!ArrayBuffer.isView(source)) return undefined;
  return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
}

export function joinBytes(pieces) {
  const joined = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let offset = 0;
  for (const piece of pieces) {
    joined.set(piece, offset);
    offset += piece.length;
  }
  return joined;
}

/** The pairs of a sequence of pairs, or of a record. */
export function pairsFrom(init, convert, caller) {
  if (init[Symbol.iterator] === undefined) {
    if (Object.getOwnPropertySymbols(init).length) unsupported(caller);
    return Object.entries(init).map((pair) => pair.map(convert));
  }
  return Array.from(init, (pair) => {
    const items = isObject(pair) ? [...pair] : [];
    return items.length === 2 ? items.map(convert) : unsupported(caller);
  });
}

export function setTag(object, value) {
  Object.defineProperty(object, Symbol.toStringTag, { value, configurable: true });
}

/** Adds `entries`, `keys`, `values` and `forEach`, which see changes made along the way. */
export function makeIterable(Class, pairsOf) {
  class PairIterator extends Iterator {
    #owner;
    #pick;
    #index = 0;

    constructor(owner, pick) {
      super();
      this.#owner = owner;
      this.#pick = pick;
    }

    next() {
      const pair = pairsOf(this.#owner)[this.#index];
      if (!pair) return { value: undefined, done: true };
      this.#index++;
      return { value: this.#pick(pair), done: false };
    }

    [INSPECT]() {
      return unsupported(`console.log with an iterator of ${Class.name}`);
    }
  }
  setTag(PairIterator.prototype, `${Class.name} Iterator`);
  Object.assign(Class.prototype, {
    entries() {
      return new PairIterator(this, ([name, value]) => [name, value]);
    },
    keys() {
      return new PairIterator(this, (pair) => pair[0]);
    },
    values() {
      return new PairIterator(this, (pair) => pair[1]);
    },
    forEach(callback, receiver = undefined) {
      for (const [name, value] of new PairIterator(this, (pair) => pair)) {
        callback.call(receiver, value, name, this);
      }
    },
  });
  Class.prototype[Symbol.iterator] = Class.prototype.entries;
}

export const membersOf = (object, names) =>
  Object.fromEntries(names.map((name) => [name, object[name]]));

export const showAs = (name, members, options, levelsUsed = 0) =>
  `${name} ${inspect(members, { ...options, depth: options.depth - levelsUsed })}`;
