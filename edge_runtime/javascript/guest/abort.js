// AbortController and AbortSignal.
import { DOMException } from "./dom_exception.js";
import { unsupported } from "./engine.js";
import { EventTarget, trustedEvent } from "./event_target.js";
import { setTimeout } from "./timers.js";
import { INSPECT, INTERNAL, showAs } from "./web_idl.js";

const aborted = () => new DOMException("This operation was aborted", "AbortError");

let abort;

export class AbortSignal extends EventTarget {
  #aborted = false;
  #reason;
  #handler;
  #sources; // of a signal made by `any`
  #dependents = [];

  static {
    abort = (signal, reason) => {
      if (signal.#aborted) return;
      const affected = [signal, ...signal.#dependents.filter((each) => !each.#aborted)];
      for (const each of affected) [each.#aborted, each.#reason] = [true, reason];
      for (const each of affected) each.dispatchEvent(trustedEvent("abort"));
    };
  }

  static abort(reason = aborted()) {
    const signal = new AbortSignal(INTERNAL);
    abort(signal, reason);
    return signal;
  }

  static timeout(delay) {
    if (!Number.isInteger(delay) || delay < 0) unsupported("AbortSignal.timeout");
    const signal = new AbortSignal(INTERNAL);
    const message = "The operation was aborted due to timeout";
    setTimeout(() => abort(signal, new DOMException(message, "TimeoutError")), delay).unref();
    return signal;
  }

  static any(given) {
    const signals = [...given];
    const [first] = signals.filter((each) => each.#aborted);
    if (first) return AbortSignal.abort(first.#reason);
    const signal = new AbortSignal(INTERNAL);
    signal.#sources = [...new Set(signals.flatMap((each) => each.#sources ?? [each]))];
    for (const source of signal.#sources) source.#dependents.push(signal);
    return signal;
  }

  constructor(key = undefined) {
    super();
    if (key !== INTERNAL) unsupported("the constructor of AbortSignal");
  }

  get aborted() {
    return this.#aborted;
  }

  get reason() {
    return this.#reason;
  }

  get onabort() {
    return this.#handler ?? null;
  }

  set onabort(handler) {
    if (this.#handler === undefined) {
      this.addEventListener("abort", (event) => this.#handler?.call(this, event));
    }
    this.#handler = handler ?? null;
  }

  throwIfAborted() {
    if (this.#aborted) throw this.#reason;
  }

  [INSPECT](depth, options) {
    if (depth < 0) return "[AbortSignal]";
    return showAs("AbortSignal", { aborted: this.#aborted }, options, 1);
  }
}

export class AbortController {
  #signal = new AbortSignal(INTERNAL);

  get signal() {
    return this.#signal;
  }

  abort(reason = aborted()) {
    abort(this.#signal, reason);
  }

  [INSPECT](depth, options) {
    if (depth < 0) return "AbortController {}";
    return showAs("AbortController", { signal: this.#signal }, options, 1);
  }
}
