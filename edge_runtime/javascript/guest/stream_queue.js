// The state of a ReadableStream: its chunks, its waiting reads, and when its source is pulled.
import { codedError } from "./errors.js";

export const ignore = () => {};

export const invalidState = (message) =>
  codedError(TypeError, "ERR_INVALID_STATE", `Invalid state: ${message}`);

export class StreamQueue {
  state = "readable";
  error;
  isClosing = false;
  isDisturbed = false;
  holdsBytes = false;
  /** While a reader has the lock: the resolvers of its `closed` promise. */
  lock;
  reads = [];
  #chunks = [];
  #next = 0;
  #size = 0;
  #source;
  #highWaterMark;
  #isBusy = true; // starting or pulling
  #owesPull = true;

  /** `source` may have `pull()`, `cancel(reason)` and `size(chunk)`. Call `start` next. */
  constructor(source, highWaterMark) {
    this.#source = source;
    this.#highWaterMark = highWaterMark;
  }

  get desiredSize() {
    if (this.state === "readable") return this.#highWaterMark - this.#size;
    return this.state === "closed" ? 0 : null;
  }

  get isOpen() {
    return this.state === "readable" && !this.isClosing;
  }

  start(started) {
    this.#pullAfter(new Promise((resolve) => resolve(started)));
    return this;
  }

  enqueue(chunk) {
    if (this.reads.length) {
      this.reads.shift().resolve({ value: chunk, done: false });
    } else {
      const size = this.#source.size?.(chunk) ?? 1;
      this.#chunks.push({ chunk, size });
      this.#size += size;
    }
    this.#pullIfWanted();
  }

  close() {
    this.isClosing = true;
    if (this.#next === this.#chunks.length) this.#finish();
  }

  fail(error) {
    if (this.state !== "readable") return;
    [this.state, this.error, this.#chunks] = ["errored", error, []];
    this.lock?.reject(error);
    for (const read of this.reads.splice(0)) read.reject(error);
  }

  read() {
    this.isDisturbed = true;
    if (this.state === "errored") return Promise.reject(this.error);
    if (this.state === "closed") return Promise.resolve({ value: undefined, done: true });
    const read = Promise.withResolvers();
    if (this.#next < this.#chunks.length) read.resolve({ value: this.#dequeue(), done: false });
    else this.reads.push(read);
    if (this.isClosing) this.close();
    else this.#pullIfWanted();
    return read.promise;
  }

  async cancel(reason) {
    this.isDisturbed = true;
    if (this.state === "errored") throw this.error;
    if (this.state === "closed") return;
    this.#finish();
    await this.#source.cancel?.(reason);
  }

  acquire() {
    if (this.lock) throw invalidState("ReadableStream is locked");
    this.lock = Promise.withResolvers();
    this.lock.promise.catch(ignore);
    if (this.state === "closed") this.lock.resolve();
    if (this.state === "errored") this.lock.reject(this.error);
    return this.lock.promise;
  }

  release() {
    if (this.state === "readable") this.lock.reject(invalidState("Reader released"));
    for (const read of this.reads.splice(0)) read.reject(invalidState("Releasing reader"));
    this.lock = undefined;
  }

  #dequeue() {
    const { chunk, size } = this.#chunks[this.#next];
    this.#chunks[this.#next++] = undefined;
    this.#size -= size;
    if (this.#next * 2 >= this.#chunks.length) {
      [this.#chunks, this.#next] = [this.#chunks.slice(this.#next), 0];
    }
    return chunk;
  }

  #finish() {
    if (this.state !== "readable") return;
    [this.state, this.#chunks, this.#next] = ["closed", [], 0];
    this.lock?.resolve();
    for (const read of this.reads.splice(0)) read.resolve({ value: undefined, done: true });
  }

  #pullIfWanted() {
    if (!this.isOpen || !(this.reads.length || this.desiredSize > 0)) return;
    this.#owesPull = this.#isBusy;
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.#pullAfter(new Promise((resolve) => resolve(this.#source.pull?.())));
  }

  #pullAfter(promise) {
    promise.then(() => {
      this.#isBusy = false;
      if (this.#owesPull) this.#pullIfWanted();
    }, (error) => this.fail(error));
  }
}

/** Two queues that each get every chunk, the second by way of `copy`. */
export function tee(queue, copy) {
  const reasons = new Map();
  const cancelled = Promise.withResolvers();
  let reading;

  function deliver({ value, done }) {
    reading = undefined;
    for (const [index, branch] of branches.entries()) {
      if (done) branch.close();
      else if (branch.isOpen) branch.enqueue(index ? copy(value) : value);
    }
    if (done) cancelled.resolve();
  }

  const branches = [0, 1].map((index) => {
    const pull = () => (reading ??= queue.read().then(deliver, ignore));
    const cancel = (reason) => {
      reasons.set(index, reason);
      if (reasons.size === 2) cancelled.resolve(queue.cancel([reasons.get(0), reasons.get(1)]));
      return cancelled.promise;
    };
    const branch = new StreamQueue({ pull, cancel }, queue.holdsBytes ? 0 : 1);
    branch.holdsBytes = queue.holdsBytes;
    return branch;
  });
  queue.acquire().catch((error) => {
    for (const branch of branches) branch.fail(error);
    cancelled.resolve();
  });
  return branches.map((branch) => branch.start());
}
