// URL. The host does the parsing.
import { perform } from "./engine.js";
import { bindToQuery, URLSearchParams } from "./url_search_params.js";
import { INSPECT, membersOf, requireArguments, showAs, usvString } from "./web_idl.js";

const SETTABLE = "protocol username password host hostname port pathname search".split(" ");
const SHOWN = ["href", "origin", ...SETTABLE, "searchParams", "hash"];

/** A plain object with a URL's parts, or null. */
export const parseUrl = (text, base) =>
  perform("parse_url", [usvString(text), base === undefined ? null : usvString(base)]);

export function invalidUrl(text, base) {
  const details = { code: "ERR_INVALID_URL", input: `${text}` };
  if (base !== undefined) details.base = `${base}`;
  return Object.assign(new TypeError("Invalid URL"), details);
}

export function requireUrl(text, base) {
  const parts = parseUrl(text, base);
  if (!parts) throw invalidUrl(text, base);
  return parts;
}

export class URL {
  #parts;
  #params;
  #newQuery; // written into the parts only when they are read, so that many appends stay linear

  static {
    for (const part of [...SETTABLE, "hash"]) {
      Object.defineProperty(this.prototype, part, {
        configurable: true,
        get() {
          return this.#current()[part];
        },
        set(value) {
          this.#parts = perform("change_url", [this.#current().href, part, usvString(value)]);
          if (part === "search") this.#bindParams();
        },
      });
    }
  }

  static canParse(text, base = undefined) {
    requireArguments(arguments, 1, "URL.canParse");
    return parseUrl(text, base) !== null;
  }

  static parse(text, base = undefined) {
    requireArguments(arguments, 1, "URL.parse");
    return parseUrl(text, base) && new URL(text, base);
  }

  constructor(text, base = undefined) {
    requireArguments(arguments, 1, "URL");
    this.#parts = requireUrl(text, base);
  }

  #current() {
    if (this.#newQuery) {
      this.#parts = perform("change_url", [this.#parts.href, "search", this.#newQuery()]);
      this.#newQuery = undefined;
    }
    return this.#parts;
  }

  #bindParams() {
    this.#newQuery = undefined;
    if (!this.#params) return;
    bindToQuery(this.#params, this.#parts.search, (query) => (this.#newQuery = query));
  }

  get href() {
    return this.#current().href;
  }

  set href(text) {
    this.#parts = requireUrl(text);
    this.#bindParams();
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#bindParams();
    }
    return this.#params;
  }

  toString() {
    return this.#current().href;
  }

  toJSON() {
    return this.#current().href;
  }

  [INSPECT](depth, options) {
    const { name } = this.constructor;
    return depth < 0 ? `${name} {}` : showAs(name, membersOf(this, SHOWN), options);
  }
}
