// ReadableStream, with its default reader and controller.
import { lacks, promiseState, unsupported } from "./engine.js";
import { ignore, invalidState, StreamQueue, tee } from "./stream_queue.js";
import { dictionary, INSPECT, INTERNAL, setTag, showAs } from "./web_idl.js";

const ASYNC_ITERATOR = Object.getPrototypeOf(
  Object.getPrototypeOf(async function* () {}).prototype,
);

export let queueOf;
export const streamOver = (queue) => new ReadableStream(INTERNAL, queue);

export class ReadableStreamDefaultController {
  #queue;

  constructor(key = undefined, queue = undefined) {
    if (key !== INTERNAL) unsupported("the constructor of a stream's controller");
    this.#queue = queue;
  }

  #open() {
    if (!this.#queue.isOpen) throw invalidState("Controller is already closed");
    return this.#queue;
  }

  get desiredSize() {
    return this.#queue.desiredSize;
  }

  enqueue(chunk = undefined) {
    this.#open().enqueue(chunk);
  }

  close() {
    this.#open().close();
  }

  error(error = undefined) {
    this.#queue.fail(error);
  }

  [INSPECT]() {
    return "ReadableStreamDefaultController {}";
  }
}

export class ReadableStreamDefaultReader {
  #stream;
  #closed;

  constructor(stream) {
    this.#closed = queueOf(stream).acquire();
    this.#stream = stream;
  }

  #detached() {
    return Promise.reject(invalidState("The reader is not attached to a stream"));
  }

  get closed() {
    return this.#closed;
  }

  read() {
    return this.#stream ? queueOf(this.#stream).read() : this.#detached();
  }

  cancel(reason = undefined) {
    return this.#stream ? queueOf(this.#stream).cancel(reason) : this.#detached();
  }

  releaseLock() {
    if (!this.#stream) return;
    const queue = queueOf(this.#stream);
    if (queue.state !== "readable") {
      this.#closed = Promise.reject(invalidState("Reader released"));
      this.#closed.catch(ignore);
    }
    queue.release();
    this.#stream = undefined;
  }

  [INSPECT](depth, options) {
    if (depth < 0) return undefined;
    const readRequests = this.#stream ? queueOf(this.#stream).reads.length : 0;
    const shown = { stream: this.#stream, readRequests, close: this.#closed };
    return showAs("ReadableStreamDefaultReader", shown, options, 1);
  }
}

class StreamIterator {
  #queue;
  #preventCancel;
  #last;

  constructor(queue, preventCancel) {
    queue.acquire();
    this.#queue = queue;
    this.#preventCancel = preventCancel;
  }

  // At once if it can be, since the engine does not await `return` when a loop breaks.
  #inTurn(step) {
    const isBusy = this.#last && promiseState(this.#last) === "pending";
    return this.#last = isBusy ? this.#last.then(step, step) : step();
  }

  #release() {
    this.#queue.release();
    this.#queue = undefined;
  }

  next() {
    return this.#inTurn(async () => {
      let result;
      try {
        result = await this.#queue?.read();
      } finally {
        if (this.#queue && (!result || result.done)) this.#release();
      }
      return result?.done === false ? result : { done: true, value: undefined };
    });
  }

  return(value) {
    return this.#inTurn(async () => {
      const cancelled = this.#preventCancel ? undefined : this.#queue?.cancel(value);
      if (this.#queue) this.#release();
      await cancelled;
      return { done: true, value };
    });
  }

  [INSPECT]() {
    return lacks("the printed form of a stream's iterator");
  }
}
Object.setPrototypeOf(StreamIterator.prototype, ASYNC_ITERATOR);
setTag(StreamIterator.prototype, "ReadableStream AsyncIterator");

const isAmount = (value) => typeof value === "number" && value >= 0;

function measure(size, chunk) {
  try {
    const amount = size(chunk);
    if (isAmount(amount) && amount < Infinity) return amount;
  } catch {
    // Node would fail the stream, with an error of its own.
  }
  return lacks("a stream whose chunks cannot be measured");
}

export class ReadableStream {
  #queue;

  static {
    queueOf = (stream) => stream.#queue;
  }

  static from(iterable) {
    const iterator = (iterable[Symbol.asyncIterator] ?? iterable[Symbol.iterator]).call(iterable);
    const pull = async () => {
      const { value, done } = await iterator.next();
      const chunk = await value;
      if (done) queue.close();
      else if (queue.isOpen) queue.enqueue(chunk);
    };
    const queue = new StreamQueue({ pull, cancel: (reason) => iterator.return?.(reason) }, 0);
    return streamOver(queue.start());
  }

  constructor(source = {}, strategy = undefined) {
    if (source === INTERNAL) {
      this.#queue = strategy;
      return;
    }
    const { start, pull, cancel, type } = source;
    const { highWaterMark = 1, size } = dictionary(strategy, "ReadableStream");
    if (type !== undefined) lacks("a ReadableStream with a type");
    const isCallback = (each) => each === undefined || typeof each === "function";
    if (![start, pull, cancel, size].every(isCallback) || !isAmount(highWaterMark)) {
      unsupported("ReadableStream");
    }
    this.#queue = new StreamQueue({
      pull: () => pull?.call(source, controller),
      cancel: (reason) => cancel?.call(source, reason),
      size: size && ((chunk) => measure(size, chunk)),
    }, highWaterMark);
    const controller = new ReadableStreamDefaultController(INTERNAL, this.#queue);
    this.#queue.start(start?.call(source, controller));
  }

  get locked() {
    return this.#queue.lock !== undefined;
  }

  cancel(reason = undefined) {
    if (this.#queue.lock) return Promise.reject(invalidState("ReadableStream is locked"));
    return this.#queue.cancel(reason);
  }

  getReader(options = undefined) {
    if (dictionary(options, "getReader").mode !== undefined) lacks("a reader with a mode");
    return new ReadableStreamDefaultReader(this);
  }

  tee() {
    const copy = (chunk) => (this.#queue.holdsBytes ? chunk.slice() : chunk);
    return tee(this.#queue, copy).map(streamOver);
  }

  values(options = undefined) {
    return new StreamIterator(this.#queue, dictionary(options, "values").preventCancel);
  }

  [INSPECT](depth, options) {
    if (depth < 0) return undefined; // which Node prints too
    const { state, holdsBytes: supportsBYOB } = this.#queue;
    return showAs("ReadableStream", { locked: this.locked, state, supportsBYOB }, options, 1);
  }
}
ReadableStream.prototype[Symbol.asyncIterator] = ReadableStream.prototype.values;
