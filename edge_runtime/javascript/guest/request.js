// Request.
import { AbortSignal } from "./abort.js";
import { addBodyMembers, bodyFrom } from "./body.js";
import { lacks, unsupported } from "./engine.js";
import { Headers, listOf, TOKEN } from "./headers.js";
import { invalidUrl, parseUrl } from "./url.js";
import { byteString, dictionary, INSPECT, membersOf, requireArguments, showAs } from "./web_idl.js";

// The values that each setting may have at the edge. The first is its default.
const SETTINGS = {
  destination: [""],
  referrer: ["about:client"],
  referrerPolicy: [""],
  mode: ["cors"],
  credentials: ["same-origin", "omit", "include"],
  cache: ["default", "no-store", "reload", "no-cache", "force-cache"],
  redirect: ["follow", "manual", "error"],
  integrity: [""],
  keepalive: [false, true],
  isReloadNavigation: [false],
  isHistoryNavigation: [false],
  duplex: ["half"],
};
const SHOWN = ["method", "url", "headers", ...Object.keys(SETTINGS).slice(0, -1), "signal"];

export function absoluteUrl(text) {
  const url = parseUrl(text);
  if (url) return url;
  throw new TypeError(`Failed to parse URL from ${text}`, { cause: invalidUrl(text) });
}

function targetOf(text) {
  const url = absoluteUrl(text);
  if (!url.username && !url.password) return url;
  throw new TypeError(
    `Request cannot be constructed from a URL that includes credentials: ${text}`,
  );
}

function methodFrom(given) {
  const method = byteString(given);
  if (!TOKEN.test(method)) throw new TypeError(`'${method}' is not a valid HTTP method.`);
  if (/^(connect|trace|track)$/i.test(method)) {
    throw new TypeError(`'${method}' HTTP method is unsupported.`);
  }
  return /^(delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

function settingsFrom(init, inherited) {
  const settings = { ...inherited };
  for (const name in SETTINGS) {
    if (init[name] === undefined) continue;
    if (!SETTINGS[name].includes(init[name])) lacks(`this value of a request's ${name}`);
    settings[name] = init[name];
  }
  for (const name of ["dispatcher", "window", "priority"]) {
    if (init[name] !== undefined) lacks(`a request's ${name}`);
  }
  return settings;
}

function bodyFor({ method, headers, settings }, init, inherited) {
  const given = init.body ?? null;
  if ((given !== null || inherited) && (method === "GET" || method === "HEAD")) {
    throw new TypeError("Request with GET/HEAD method cannot have body.");
  }
  if (given === null) {
    if (!inherited?.isUnusable) return inherited?.transfer() ?? null;
    throw new TypeError(
      "Cannot construct a Request with a Request object that has already been used.",
    );
  }
  const body = bodyFrom(given);
  if (body.type) listOf(headers).setDefault("content-type", body.type);
  if (!body.bytes && settings.keepalive) unsupported("Request");
  if (!body.bytes && !init.duplex) {
    throw new TypeError("RequestInit: duplex option is required when sending a body.");
  }
  return body;
}

/** A request's `url` (in parts), `method`, `headers`, `body` and the `signal` that it follows. */
export let stateOfRequest;

export class Request {
  #state;
  #signal;

  static {
    stateOfRequest = (request) => request.#state;
    addBodyMembers(this, (request) => request.#state.body);
    for (const [name, [fallback]] of Object.entries(SETTINGS)) {
      Object.defineProperty(this.prototype, name, {
        configurable: true,
        get() {
          return this.#state.settings[name] ?? fallback;
        },
      });
    }
  }

  constructor(input, options = undefined) {
    requireArguments(arguments, 1, "Request");
    const init = dictionary(options, "Request");
    const parent = input instanceof Request ? input.#state : { url: targetOf(`${input}`) };
    const { method = parent.method ?? "GET", headers = parent.headers, signal = parent.signal } =
      init;
    if (signal !== undefined && signal !== null && !(signal instanceof AbortSignal)) {
      unsupported("Request");
    }
    this.#state = {
      url: parent.url,
      settings: settingsFrom(init, parent.settings),
      method: methodFrom(method),
      headers: new Headers(headers),
      signal,
    };
    this.#state.body = bodyFor(this.#state, init, parent.body);
  }

  get method() {
    return this.#state.method;
  }

  get url() {
    return this.#state.url.href;
  }

  get headers() {
    return this.#state.headers;
  }

  get signal() {
    return this.#signal ??= AbortSignal.any(this.#state.signal ? [this.#state.signal] : []);
  }

  clone() {
    const { url, headers, body } = this.#state;
    if (body?.isUnusable) throw new TypeError("unusable");
    const copy = new Request(url.href);
    copy.#state = { ...this.#state, headers: new Headers(headers), body: body?.clone() ?? null };
    return copy;
  }

  [INSPECT](_depth, options) {
    return showAs("Request", membersOf(this, SHOWN), options);
  }
}
