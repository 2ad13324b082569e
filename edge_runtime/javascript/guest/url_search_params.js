// URLSearchParams.
import { isObject } from "./classes.js";
import { encodingNamed } from "./encodings.js";
import { decodeStrictUtf8, decodeUtf8, lacks } from "./engine.js";
import { inspect } from "./inspect.js";
import { INSPECT, makeIterable, pairsFrom, requireArguments, usvString } from "./web_idl.js";

const hex = encodingNamed("hex");

export function percentDecode(text, onBroken) {
  return text.replace(/(?:%[\da-f]{2})+/gi, (escapes) => {
    const bytes = hex.encode(escapes.replaceAll("%", ""));
    return decodeStrictUtf8(bytes) ?? onBroken(bytes);
  });
}

function decode(text) {
  const onBroken = (bytes) =>
    /[^\0-\x7f]/.test(text) ? lacks("Node's reading of a broken query") : decodeUtf8(bytes);
  return percentDecode(text.replaceAll("+", " "), onBroken);
}

const encode = (text) =>
  encodeURIComponent(text).replace(
    /%20|[!'()~]/g,
    (found) => (found === "%20" ? "+" : `%${found.charCodeAt(0).toString(16).toUpperCase()}`),
  );

function parse(query) {
  return query.replace(/^\?/, "").split("&").filter(Boolean).map((field) => {
    const at = field.indexOf("=");
    return (at < 0 ? [field, ""] : [field.slice(0, at), field.slice(at + 1)]).map(decode);
  });
}

const serialize = (pairs) => pairs.map((pair) => pair.map(encode).join("=")).join("&");

/** For a URL: `(params, query, onChange)` sets the pairs, and who hears of changes to them. */
export let bindToQuery;

export class URLSearchParams {
  #pairs;
  #onChange;

  static {
    makeIterable(this, (params) => params.#pairs);
    bindToQuery = (params, query, onChange) => {
      params.#pairs = parse(query);
      params.#onChange = onChange;
    };
  }

  constructor(init = "") {
    if (init === null) lacks("null as a query");
    this.#pairs = isObject(init)
      ? pairsFrom(init, usvString, "URLSearchParams")
      : parse(usvString(init));
  }

  #changed() {
    this.#onChange?.(() => serialize(this.#pairs));
  }

  #matcher(given) {
    requireArguments(given, 1, "URLSearchParams");
    const name = usvString(given[0]);
    const value = given[1] === undefined ? undefined : usvString(given[1]);
    return (pair) => pair[0] === name && (value === undefined || pair[1] === value);
  }

  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    requireArguments(arguments, 2, "URLSearchParams.append");
    this.#pairs.push([usvString(name), usvString(value)]);
    this.#changed();
  }

  set(name, value) {
    requireArguments(arguments, 2, "URLSearchParams.set");
    const pair = [usvString(name), usvString(value)];
    const first = this.#pairs.findIndex(([other]) => other === pair[0]);
    this.#pairs = this.#pairs.filter(([other]) => other !== pair[0]);
    this.#pairs.splice(first < 0 ? this.#pairs.length : first, 0, pair);
    this.#changed();
  }

  delete(...given) {
    const matches = this.#matcher(given);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#changed();
  }

  get(...given) {
    return this.#pairs.find(this.#matcher(given.slice(0, 1)))?.[1] ?? null;
  }

  getAll(...given) {
    return this.#pairs.filter(this.#matcher(given.slice(0, 1))).map((pair) => pair[1]);
  }

  has(...given) {
    return this.#pairs.some(this.#matcher(given));
  }

  sort() {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
    this.#changed();
  }

  toString() {
    return serialize(this.#pairs);
  }

  [INSPECT](depth, options) {
    if (depth < 0) return "[Object]";
    const { name } = this.constructor;
    const shown = this.#pairs.map((pair) =>
      pair.map((each) => inspect(each, options)).join(" => ")
    );
    const line = shown.join(", ");
    if (line.length > options.breakLength) return `${name} {\n  ${shown.join(",\n  ")} }`;
    return line ? `${name} { ${line} }` : `${name} {}`;
  }
}
