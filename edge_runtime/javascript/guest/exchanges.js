// One request and its response on the wire, and how many of them may be open at once.
import { perform } from "./engine.js";
import { performOnNetwork } from "./event_loop.js";
import { StreamQueue } from "./stream_queue.js";

const MAX_OPEN = 32; // as the host allows
// A short body that nobody reads must still give its connection back.
const READ_AHEAD_BYTES = 64 << 10;

const open = new Set();
const queued = [];
let lastNumber = 0;

function admit() {
  while (queued.length && open.size < MAX_OPEN) {
    const { exchange, begin } = queued.shift();
    open.add(exchange);
    begin();
  }
  // Requests must not wait for ever behind long bodies that nobody reads.
  if (queued.length) {
    for (const exchange of open) exchange.readOn();
  }
}

export class Exchange {
  #number = ++lastNumber;
  #isBusy = false;
  #isClosed = false;
  #body;
  #onFailure;
  #unasked = 0;

  /** Gives the response's head, or a failure, which has a `fault`. Never settles once closed. */
  send(hop, content) {
    return new Promise((resolve) => {
      const begin = () => {
        if (this.#isClosed) open.delete(this);
        else this.#ask("send_request", [hop], content, resolve);
      };
      queued.push({ exchange: this, begin });
      admit();
    });
  }

  /** A queue of the body's bytes. `errorFor` words a failure. */
  receiveBody(errorFor) {
    const pull = () => {
      this.#unasked = 0;
      this.readOn();
    };
    this.#body = new StreamQueue({ pull, cancel: () => this.close() }, 0).start();
    this.#body.holdsBytes = true;
    this.#onFailure = (failure) => this.#body.fail(errorFor(failure));
    this.readOn();
    return this.#body;
  }

  readOn() {
    if (!this.#body || this.#isBusy || this.#isClosed) return;
    if (this.#unasked >= READ_AHEAD_BYTES && !queued.length) return;
    this.#ask("read_response", [], "", (piece) => {
      if (piece.fault) return this.#onFailure(piece);
      if (!piece.length) return this.#body.close();
      this.#unasked += piece.length;
      this.#body.enqueue(piece);
      this.readOn();
    });
  }

  close() {
    if (this.#isClosed) return;
    this.#isClosed = true;
    if (!open.has(this)) return;
    perform("close_exchange", [this.#number]);
    if (!this.#isBusy) this.#leave();
  }

  #ask(name, args, content, onReply) {
    this.#isBusy = true;
    performOnNetwork(name, [this.#number, ...args], content, (reply) => {
      this.#isBusy = false;
      const isWanted = !this.#isClosed;
      if (!isWanted || reply.fault || reply.length === 0) this.#leave();
      if (isWanted) onReply(reply);
    });
  }

  #leave() {
    this.#isClosed = true;
    open.delete(this);
    admit();
  }
}
