// Response.
import { addBodyMembers, bodyFrom } from "./body.js";
import { unsupported } from "./engine.js";
import { Headers, listOf } from "./headers.js";
import { absoluteUrl } from "./request.js";
import { byteString, dictionary, INSPECT, membersOf, requireArguments, showAs } from "./web_idl.js";

export const REDIRECTS = [301, 302, 303, 307, 308];
export const WITHOUT_BODY = [101, 204, 205, 304];

const SHOWN = "status statusText headers body bodyUsed ok redirected type url".split(" ");
const { stringify } = JSON;

function stateFrom(options, body) {
  const { status: given = 200, statusText = "", headers } = dictionary(options, "Response");
  const status = given & 0xffff;
  if (status < 200 || status > 599) {
    throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
  }
  if (/[^\t -~\x80-\xff]/.test(byteString(statusText))) throw new TypeError("Invalid statusText");
  const state = { status, statusText: `${statusText}`, headers: new Headers(headers), body };
  if (body && WITHOUT_BODY.includes(status)) {
    throw new TypeError(`Response constructor: Invalid response status code ${status}`);
  }
  if (body?.type) listOf(state.headers).setDefault("content-type", body.type);
  return Object.assign(state, { type: "default", url: "", redirected: false });
}

/** A response with these members in place of the defaults, and headers that cannot change. */
export let sealedResponse;

export class Response {
  #state;

  static {
    addBodyMembers(this, (response) => response.#state.body);
    for (const name of ["type", "url", "redirected", "status", "statusText", "headers"]) {
      Object.defineProperty(this.prototype, name, {
        configurable: true,
        get() {
          return this.#state[name];
        },
      });
    }
    sealedResponse = (members) => {
      const response = new Response();
      listOf(Object.assign(response.#state, members).headers).isImmutable = true;
      return response;
    };
  }

  static error() {
    return sealedResponse({ type: "error", status: 0 });
  }

  static json(data, options = undefined) {
    requireArguments(arguments, 1, "Response.json");
    const text = stringify(data);
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    const response = new Response();
    const body = Object.assign(bodyFrom(text), { type: "application/json" });
    response.#state = stateFrom(options, body);
    return response;
  }

  static redirect(url, status = 302) {
    requireArguments(arguments, 1, "Response.redirect");
    if (!Number.isInteger(status)) unsupported("Response.redirect");
    const location = absoluteUrl(`${url}`).href;
    if (!REDIRECTS.includes(status)) throw new RangeError(`Invalid status code ${status}`);
    return sealedResponse({ status, headers: new Headers({ location }) });
  }

  constructor(body = null, options = undefined) {
    this.#state = stateFrom(options, body === null ? null : bodyFrom(body));
  }

  get ok() {
    return this.#state.status >= 200 && this.#state.status <= 299;
  }

  clone() {
    const { headers, body } = this.#state;
    if (body?.isUnusable) throw new TypeError("Response.clone: Body has already been consumed.");
    const copy = new Response();
    copy.#state = { ...this.#state, headers: new Headers(headers), body: body?.clone() ?? null };
    listOf(copy.#state.headers).isImmutable = listOf(headers).isImmutable;
    return copy;
  }

  [INSPECT](_depth, options) {
    return showAs("Response", membersOf(this, SHOWN), options);
  }
}
