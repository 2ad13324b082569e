// process.stdin, stdout and stderr, which are pipes.
import { bytesFrom, toBuffer } from "./buffer.js";
import { encodingNamed } from "./encodings.js";
import { decodeUtf8, lacks, perform, print, unsupported } from "./engine.js";
import { later } from "./event_loop.js";
import { EventEmitter, iterateEvents } from "./events.js";
import { nextTick } from "./tasks.js";

const CHUNK_BYTES = 65536;
const INPUT_EVENTS = ["data", "end", "close", "error"];

export class OutputStream extends EventEmitter {
  writable = true;

  constructor(fd) {
    super();
    this.fd = fd;
  }

  write(chunk, encoding, callback) {
    if (typeof chunk === "string" && encoding === undefined) print(this.fd, chunk);
    else print(this.fd, bytesFrom(chunk, typeof encoding === "function" ? undefined : encoding));
    const done = typeof encoding === "function" ? encoding : callback;
    if (done) nextTick(done, null);
    return true;
  }
}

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

export class InputStream extends EventEmitter {
  fd = 0;
  #decode;
  #flowing;
  #reading = false;
  #ended = false;

  setEncoding(encoding) {
    if (encodingNamed(encoding) !== encodingNamed("utf8")) unsupported("stdin.setEncoding");
    this.#decode = pieceDecoder();
    return this;
  }

  on(name, listener) {
    if (!INPUT_EVENTS.includes(name)) lacks(`the ${String(name)} event of process.stdin`);
    super.on(name, listener);
    return name === "data" && this.#flowing === undefined ? this.resume() : this;
  }

  addListener(name, listener) {
    return this.on(name, listener);
  }

  pause() {
    this.#flowing = false;
    return this;
  }

  resume() {
    this.#flowing = true;
    if (!this.#reading && !this.#ended) later(() => this.#read());
    this.#reading = true;
    return this;
  }

  [Symbol.asyncIterator]() {
    if (this.#flowing !== undefined) lacks("two readers of process.stdin");
    return iterateEvents(this, "data", "end", () => this.pause());
  }

  #read() {
    this.#reading = false;
    if (!this.#flowing) return;
    const bytes = perform("read", [0, CHUNK_BYTES, null]);
    this.#ended = bytes.length === 0;
    this.resume();
    const chunk = this.#decode ? this.#decode(bytes) : toBuffer(bytes);
    if (chunk.length) this.emit("data", chunk);
    if (this.#ended) {
      nextTick(() => this.emit("end"));
      later(() => this.emit("close", false));
    }
  }
}

export const stdin = new InputStream();
export const stdout = new OutputStream(1);
export const stderr = new OutputStream(2);
