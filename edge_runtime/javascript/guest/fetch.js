// fetch: the headers that Node adds, redirects and aborting.
import { Body } from "./body.js";
import { lacks } from "./engine.js";
import { Exchange } from "./exchanges.js";
import { HeaderList, headersOver, listOf } from "./headers.js";
import { causeOf } from "./network_errors.js";
import { streamOver } from "./readable_stream.js";
import { Request, stateOfRequest } from "./request.js";
import { REDIRECTS, sealedResponse, WITHOUT_BODY } from "./response.js";
import { invalidUrl, parseUrl } from "./url.js";
import { requireArguments } from "./web_idl.js";

const MAX_REDIRECTS = 20;
const DEFAULT_PORTS = { "http:": 80, "https:": 443 };
// The Fetch standard's list of ports that belong to other protocols.
const BAD_PORTS = new Set(
  `1 7 9 11 13 15 17 19 20 21 22 23 25 37 42 43 53 69 77 79 87 95 101 102 103
  104 109 110 111 113 115 117 119 123 135 137 139 143 161 179 389 427 465 512 513 514 515 526 530
  531 532 540 548 554 556 563 587 601 636 989 990 993 995 1719 1720 1723 2049 3659 4045 4190 5060
  5061 6000 6566 6665 6666 6667 6668 6669 6679 6697 10080`.split(/\s+/),
);
const REJECTED_BY_NODE = ["transfer-encoding", "keep-alive", "upgrade", "expect"];
const CONDITIONS = "if-modified-since if-none-match if-unmodified-since if-match if-range".split(
  " ",
);
const CREDENTIALS = ["authorization", "proxy-authorization", "cookie"];
const ABOUT_THE_BODY = ["encoding", "language", "location", "type", "length"];
const EXPECTING_A_BODY = ["POST", "PUT", "PATCH", "QUERY", "PROPFIND", "PROPPATCH"];

const failed = (cause) => new TypeError("fetch failed", { cause });
const withoutFragment = ({ href }) => href.split("#", 1)[0];

function addDefaults(list, cache) {
  list.setDefault("accept", "*/*");
  list.setDefault("accept-language", "*");
  list.set("sec-fetch-mode", "cors");
  list.setDefault("user-agent", "node");
  const isConditional = cache === "default" && CONDITIONS.some((key) => list.get(key) !== null);
  if (cache === "no-cache") list.setDefault("cache-control", "max-age=0");
  if (cache === "no-store" || cache === "reload" || isConditional) {
    list.setDefault("pragma", "no-cache");
    list.setDefault("cache-control", "no-cache");
  }
  if (list.get("range") !== null) list.append("accept-encoding", "identity");
  list.setDefault("accept-encoding", "gzip, deflate");
}

class Fetch {
  #request;
  #url;
  #method;
  #headers;
  #content; // undefined without a body
  #isStreamed = false;
  #redirects = 0;
  #leftOrigin = false;
  #exchange;
  #body;

  constructor(request) {
    const { url, method, headers } = stateOfRequest(request);
    [this.#request, this.#url, this.#method] = [request, url, method];
    this.#headers = listOf(headers).copy();
  }

  abort(reason) {
    this.#exchange?.close();
    this.#body?.fail(reason);
  }

  async run() {
    const { body, signal } = stateOfRequest(this.#request);
    if (body) {
      this.#isStreamed = !body.bytes;
      this.#content = body.bytes ?? (await body.readAll().catch((cause) => {
        throw failed(cause);
      }));
    }
    while (true) {
      signal?.throwIfAborted();
      const hop = this.#nextHop();
      this.#exchange = new Exchange();
      const head = await this.#exchange.send(hop, this.#content ?? "");
      signal?.throwIfAborted();
      if (head.fault) throw failed(causeOf(head, hop));
      const list = new HeaderList();
      for (const [name, value] of head.headers) list.append(name, value);
      if (!this.#isRedirected(head.status, list.get("location"))) {
        return this.#response(hop, head, list);
      }
      this.#exchange.close();
      this.#follow(head.status, list.get("location"));
    }
  }

  #nextHop() {
    const { protocol, host, hostname, port, origin } = this.#url;
    if (/^(data|blob|file|about):/.test(protocol)) lacks(`fetch of a ${protocol} URL`);
    if (!DEFAULT_PORTS[protocol]) throw failed(new Error("unknown scheme"));
    if (BAD_PORTS.has(port)) throw failed(new Error("bad port"));
    if (port === "0") lacks("fetch from port 0");
    return {
      method: this.#method,
      scheme: protocol.slice(0, -1),
      host: hostname.replace(/^\[|\]$/g, ""),
      port: Number(port || DEFAULT_PORTS[protocol]),
      target: withoutFragment(this.#url).slice(origin.length),
      headers: [["host", host], ...this.#wireHeaders()],
    };
  }

  #wireHeaders() {
    const list = this.#headers.copy();
    const length = `${this.#content?.length ?? 0}`;
    const connection = list.get("connection")?.toLowerCase() ??
      (this.#method === "HEAD" ? "close" : "keep-alive");
    const isChunked = this.#isStreamed && list.get("content-length") === null;
    if (
      REJECTED_BY_NODE.some((key) => list.get(key) !== null) ||
      (list.get("content-length") ?? length) !== length || !/^(close|keep-alive)$/.test(connection)
    ) {
      lacks("a header that frames a request");
    }
    for (const key of ["host", "connection", "content-length"]) list.delete(key);
    addDefaults(list, this.#request.cache);
    if (length !== "0" && isChunked) list.set("transfer-encoding", "chunked");
    else if (length !== "0" || EXPECTING_A_BODY.includes(this.#method)) {
      list.set("content-length", length);
    }
    return [["connection", connection], ...list.pairs()];
  }

  #isRedirected(status, location) {
    const { redirect } = this.#request;
    if (!REDIRECTS.includes(status) || redirect === "manual") return false;
    return redirect === "error" || location !== null;
  }

  #follow(status, location) {
    if (this.#request.redirect === "error") throw failed(new Error("unexpected redirect"));
    const escaped = location.replace(/[\x80-\xff]/g, escape); // these are the bytes of UTF-8
    const url = parseUrl(escaped, this.#url.href);
    if (!url) throw failed(invalidUrl(location, this.#url.href));
    if (!DEFAULT_PORTS[url.protocol]) {
      throw failed(new Error("URL scheme must be a HTTP(S) scheme"));
    }
    if (this.#redirects++ === MAX_REDIRECTS) throw failed(new Error("redirect count exceeded"));
    if (url.username || url.password) {
      throw failed(new Error('cross origin not allowed for request mode "cors"'));
    }
    if (status !== 303 && this.#isStreamed) throw failed(new Error());
    const becomesGet = status === 303
      ? this.#method !== "HEAD" && this.#method !== "GET"
      : status < 303 && this.#method === "POST";
    if (becomesGet) {
      [this.#method, this.#content, this.#isStreamed] = ["GET", undefined, false];
      for (const aspect of ABOUT_THE_BODY) this.#headers.delete(`content-${aspect}`);
    }
    if (url.origin !== this.#url.origin) {
      this.#leftOrigin = true;
      for (const key of CREDENTIALS) this.#headers.delete(key);
    }
    this.#url = url;
  }

  #response(hop, { status, reason }, list) {
    const terminated = (failure) => new TypeError("terminated", { cause: causeOf(failure, hop) });
    this.#body = this.#exchange.receiveBody(terminated);
    const hasBody = this.#method !== "HEAD" && !WITHOUT_BODY.includes(status);
    return sealedResponse({
      status,
      statusText: reason,
      headers: headersOver(list),
      body: hasBody ? new Body(streamOver(this.#body)) : null,
      type: this.#leftOrigin ? "cors" : "basic",
      url: withoutFragment(this.#url),
      redirected: this.#redirects > 0,
    });
  }
}

export function fetch(input, options = undefined) {
  requireArguments(arguments, 1, "fetch");
  return new Promise((resolve, reject) => {
    const request = new Request(input, options);
    const running = new Fetch(request);
    if (stateOfRequest(request).signal) {
      const { signal } = request;
      signal.addEventListener("abort", () => {
        reject(signal.reason);
        running.abort(signal.reason);
      });
    }
    running.run().then(resolve, reject);
  });
}
