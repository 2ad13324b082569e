// Streams that read a descriptor: process.stdin, and what fs.createReadStream gives.
import { toBuffer } from "./buffer.js";
import { encodingNamed } from "./encodings.js";
import { decodeUtf8, lacks, perform, unsupported } from "./engine.js";
import { later } from "./event_loop.js";
import { EventEmitter, iterateEvents } from "./events.js";
import { nextTick } from "./tasks.js";

const CHUNK_BYTES = 65536;
const EVENTS = ["data", "readable", "end", "close", "error"];

/** How many bytes at the end are the start of a character that has yet to arrive. */
function unfinishedBytes(bytes) {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const byte = bytes[bytes.length - count];
    if (byte < 0x80) break;
    if (byte >= 0xc0) return count < Math.clz32(~byte << 24) ? count : 0;
  }
  return 0;
}

/** Decodes UTF-8 that comes in pieces. An empty piece ends it. */
export function pieceDecoder() {
  let held = [];
  return (piece) => {
    const bytes = held.length ? new Uint8Array([...held, ...piece]) : piece;
    const end = bytes.length - (piece.length ? unfinishedBytes(bytes) : 0);
    held = bytes.subarray(end);
    return decodeUtf8(bytes.subarray(0, end));
  };
}

export class DescriptorStream extends EventEmitter {
  #fd;
  #decode;
  #flowing;
  #reading = false;
  #ended = false;
  #isPulled = false; // by `read`, rather than pushed as "data"
  #unread = null;

  constructor(fd) {
    super();
    this.#fd = fd;
  }

  setEncoding(name) {
    const encoding = encodingNamed(name);
    if (encoding === encodingNamed("utf8")) this.#decode = pieceDecoder();
    else if (["ascii", "latin1"].includes(name)) {
      this.#decode = (piece) => toBuffer(piece).toString(name);
    } else unsupported("setEncoding");
    return this;
  }

  on(name, listener) {
    if (!EVENTS.includes(name)) lacks(`the ${String(name)} event of a stream`);
    if (name === "readable" || (name === "data" && this.#isPulled)) {
      this.#requireNoReader();
      this.#isPulled = true;
    }
    super.on(name, listener);
    const starts = (name === "data" || name === "readable") && this.#flowing === undefined;
    return starts ? this.resume() : this;
  }

  addListener(name, listener) {
    return this.on(name, listener);
  }

  pause() {
    if (this.#isPulled) unsupported("pause");
    this.#flowing = false;
    return this;
  }

  resume() {
    this.#flowing = true;
    if (!this.#reading && !this.#ended) later(() => this.#readPiece());
    this.#reading = true;
    return this;
  }

  read(size) {
    if (!this.#isPulled || size !== undefined) unsupported("a stream's read");
    const chunk = this.#unread;
    this.#unread = null;
    return chunk;
  }

  [Symbol.asyncIterator]() {
    this.#requireNoReader();
    return iterateEvents(this, "data", "end", () => this.pause());
  }

  #requireNoReader() {
    if (this.#flowing !== undefined) lacks("two readers of one stream");
  }

  #offer(chunk) {
    if (chunk.length) this.#unread = chunk;
    if (!this.emit("readable") || this.#unread !== null) lacks("a stream that holds unread data");
  }

  #readPiece() {
    this.#reading = false;
    if (!this.#flowing) return;
    const bytes = perform("read", [this.#fd, CHUNK_BYTES, null]);
    if (bytes.failure) lacks("a stream that fails");
    this.#ended = bytes.length === 0;
    this.resume();
    const chunk = this.#decode ? this.#decode(bytes) : toBuffer(bytes);
    if (this.#isPulled) this.#offer(chunk);
    else if (chunk.length) this.emit("data", chunk);
    if (this.#ended) {
      nextTick(() => this.emit("end"));
      later(() => this.#close());
    }
  }

  #close() {
    if (this.#fd === 0) return this.emit("close", false); // a socket says whether it failed
    perform("close", [this.#fd]);
    return this.emit("close");
  }
}

export class InputStream extends DescriptorStream {
  fd = 0;

  constructor() {
    super(0);
  }
}

export class FileStream extends DescriptorStream {}
