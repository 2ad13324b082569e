// The body of a Request or a Response.
import { decodeUtf8, encodeUtf8, lacks } from "./engine.js";
import { parse } from "./json_parsing.js";
import { queueOf, ReadableStream, streamOver } from "./readable_stream.js";
import { StreamQueue } from "./stream_queue.js";
import { URLSearchParams } from "./url_search_params.js";
import { joinBytes, viewOf } from "./web_idl.js";

export class Body {
  /** `bytes` are known unless the body was given as a stream. */
  constructor(stream, bytes = undefined, type = undefined) {
    this.stream = stream;
    this.bytes = bytes;
    this.type = type;
  }

  get isUsed() {
    return queueOf(this.stream).isDisturbed;
  }

  get isUnusable() {
    return this.isUsed || this.stream.locked;
  }

  clone() {
    const [kept, given] = this.stream.tee();
    this.stream = kept;
    return new Body(given, this.bytes, this.type);
  }

  /** A body with this one's content, which leaves this one used. */
  transfer() {
    const body = new Body(ReadableStream.from(this.stream), this.bytes, this.type);
    queueOf(this.stream).isDisturbed = true;
    return body;
  }

  async readAll() {
    const queue = queueOf(this.stream);
    const pieces = [];
    queue.acquire();
    for (let read = await queue.read(); !read.done; read = await queue.read()) {
      if (!(read.value instanceof Uint8Array)) throw new TypeError("Received non-Uint8Array chunk");
      pieces.push(read.value);
    }
    return joinBytes(pieces);
  }
}

function bodyOfBytes(bytes, type) {
  const pull = () => {
    if (bytes.length) queue.enqueue(bytes.slice());
    queue.close();
  };
  const queue = new StreamQueue({ pull }, 0);
  queue.holdsBytes = true;
  return new Body(streamOver(queue.start()), bytes, type);
}

export function bodyFrom(init) {
  if (init instanceof ReadableStream) {
    const body = new Body(init);
    if (!body.isUnusable) return body;
    throw new TypeError("Response body object should not be disturbed or locked");
  }
  if (init instanceof URLSearchParams) {
    return bodyOfBytes(encodeUtf8(`${init}`), "application/x-www-form-urlencoded;charset=UTF-8");
  }
  if (init[Symbol.asyncIterator]) lacks("an async iterable as a body");
  const view = viewOf(init);
  if (view) return bodyOfBytes(view.slice());
  return bodyOfBytes(encodeUtf8(`${init}`), "text/plain;charset=UTF-8");
}

function textOf(bytes) {
  const text = decodeUtf8(bytes);
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

const jsonOf = (bytes) => parse(textOf(bytes));

/** `bodyOf` gives an instance's Body, or null. */
export function addBodyMembers(Class, bodyOf) {
  async function consume(owner, convert) {
    const body = bodyOf(owner);
    if (body?.isUnusable) throw new TypeError("Body is unusable: Body has already been read");
    return convert(body ? await body.readAll() : new Uint8Array(0));
  }
  const members = {
    get body() {
      return bodyOf(this)?.stream ?? null;
    },
    get bodyUsed() {
      return bodyOf(this)?.isUsed ?? false;
    },
    arrayBuffer() {
      return consume(this, (bytes) => bytes.buffer);
    },
    bytes() {
      return consume(this, (bytes) => bytes);
    },
    json() {
      return consume(this, jsonOf);
    },
    text() {
      return consume(this, textOf);
    },
  };
  Object.defineProperties(Class.prototype, Object.getOwnPropertyDescriptors(members));
}
