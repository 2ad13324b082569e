// Headers.
import { isObject } from "./classes.js";
import { unsupported } from "./engine.js";
import {
  byteString,
  INSPECT,
  makeIterable,
  pairsFrom,
  requireArguments,
  showAs,
} from "./web_idl.js";

export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

/** The fields behind a Headers, in the order and spelling in which they are sent. */
export class HeaderList {
  isImmutable = false;
  #fields = new Map();
  #sorted;

  append(name, value) {
    const field = this.#fields.get(name.toLowerCase());
    if (field) field.values.push(value);
    else this.set(name, value);
    this.#sorted = undefined;
  }

  set(name, value) {
    this.#fields.set(name.toLowerCase(), { name, values: [value] });
    this.#sorted = undefined;
  }

  setDefault(key, value) {
    if (!this.#fields.has(key)) this.set(key, value);
  }

  delete(key) {
    this.#fields.delete(key);
    this.#sorted = undefined;
  }

  get(key) {
    return this.#fields.get(key)?.values.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  cookies() {
    return [...(this.#fields.get("set-cookie")?.values ?? [])];
  }

  pairs() {
    return Array.from(this.#fields, ([key, { name }]) => [name, this.get(key)]);
  }

  sorted() {
    return this.#sorted ??= [...this.#fields.keys()].sort().flatMap((key) =>
      (key === "set-cookie" ? this.cookies() : [this.get(key)]).map((value) => [key, value])
    );
  }

  copy() {
    const copy = new HeaderList();
    for (const { name, values } of this.#fields.values()) {
      for (const value of values) copy.append(name, value);
    }
    return copy;
  }
}

function checkedName(method, given) {
  const name = byteString(given);
  if (TOKEN.test(name)) return name;
  throw new TypeError(`Headers.${method}: "${name}" is an invalid header name.`);
}

function checkedField(method, name, given) {
  const value = byteString(given).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  const field = [checkedName(method, name), value];
  if (!/[\0\n\r]/.test(value)) return field;
  throw new TypeError(`Headers.${method}: "${value}" is an invalid header value.`);
}

export let listOf;
export let headersOver;

export class Headers {
  #list = new HeaderList();

  static {
    makeIterable(this, (headers) => headers.#list.sorted());
    listOf = (headers) => headers.#list;
    headersOver = (list) => {
      const headers = new Headers();
      headers.#list = list;
      return headers;
    };
  }

  constructor(init = undefined) {
    if (init === undefined) return;
    if (!isObject(init)) unsupported("Headers");
    if (#list in init) {
      this.#list = init.#list.copy();
      return;
    }
    for (const [name, value] of pairsFrom(init, byteString, "Headers")) {
      this.#list.append(...checkedField("append", name, value));
    }
  }

  #writable() {
    if (this.#list.isImmutable) throw new TypeError("immutable");
    return this.#list;
  }

  append(name, value) {
    requireArguments(arguments, 2, "Headers.append");
    const field = checkedField("append", name, value);
    this.#writable().append(...field);
  }

  set(name, value) {
    requireArguments(arguments, 2, "Headers.set");
    const field = checkedField("set", name, value);
    this.#writable().set(...field);
  }

  delete(name) {
    requireArguments(arguments, 1, "Headers.delete");
    const key = checkedName("delete", name).toLowerCase();
    this.#writable().delete(key);
  }

  get(name) {
    requireArguments(arguments, 1, "Headers.get");
    return this.#list.get(checkedName("get", name).toLowerCase());
  }

  has(name) {
    requireArguments(arguments, 1, "Headers.has");
    return this.#list.get(checkedName("has", name).toLowerCase()) !== null;
  }

  getSetCookie() {
    return this.#list.cookies();
  }

  [INSPECT](_depth, options) {
    return showAs("Headers", Object.fromEntries(this.#list.pairs()), options);
  }
}
