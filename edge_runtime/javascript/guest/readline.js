// readline, over a file, or standard input that is not a terminal.
import { lacks, unsupported } from "./engine.js";
import { EventEmitter, iterateEvents } from "./events.js";
import { DescriptorStream, pieceDecoder } from "./input_streams.js";
import { stderr, stdout } from "./stdio.js";
import { requireCallback } from "./tasks.js";

const OPTIONS = ["input", "output", "terminal", "crlfDelay", "prompt"];
const LINE_END = /\r\n|[\n\r\u2028\u2029]/;

export class Interface extends EventEmitter {
  terminal = false;
  input;
  output;
  #prompt;
  #answer;
  #partial = "";
  #afterReturn = false;
  #closed = false;
  #lines;
  #decode = pieceDecoder();

  constructor(options) {
    super();
    const { input, output, terminal, prompt = "> " } = options;
    const isKnown = Object.keys(options).every((name) => OPTIONS.includes(name));
    const isStandardOutput = !output || output === stdout || output === stderr;
    if (!isKnown || terminal || !(input instanceof DescriptorStream) || !isStandardOutput) {
      unsupported("readline.createInterface");
    }
    this.input = input;
    this.output = output;
    this.#prompt = prompt;
    input.on("data", this.#onData).on("end", this.#onEnd).resume();
  }

  #onData = (chunk) => {
    let text = typeof chunk === "string" ? chunk : this.#decode(chunk);
    if (this.#afterReturn && text.startsWith("\n")) text = text.slice(1);
    this.#afterReturn = text.endsWith("\r");
    const lines = text.split(LINE_END);
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop();
    for (const line of lines) {
      const answer = this.#answer;
      this.#answer = undefined;
      if (answer) answer(line);
      else this.emit("line", line);
    }
  };

  #onEnd = () => {
    if (this.#partial) this.emit("line", this.#partial);
    this.close();
  };

  #show(text) {
    if (this.#closed || this.#answer) lacks("a prompt on a closed or waiting readline interface");
    this.output?.write(text);
  }

  setPrompt(prompt) {
    this.#prompt = prompt;
  }

  prompt() {
    this.#show(this.#prompt);
  }

  question(query, callback) {
    this.#show(query);
    this.#answer = requireCallback(callback, "readline's question");
  }

  close() {
    if (this.#closed) return;
    this.#closed = true;
    this.input.pause().off("data", this.#onData).off("end", this.#onEnd);
    this.emit("close");
  }

  [Symbol.asyncIterator]() {
    this.#lines ??= iterateEvents(this, "line", "close");
    return this.#lines;
  }
}

class PromisingInterface extends Interface {
  question(query, options) {
    if (options !== undefined) unsupported("readline's question");
    return new Promise((resolve) => super.question(query, resolve));
  }
}

function creator(Type) {
  return function createInterface(first, output, ...others) {
    if (others.length) unsupported("readline.createInterface");
    return new Type(first instanceof DescriptorStream ? { input: first, output } : first);
  };
}

export const readlinePromises = { createInterface: creator(PromisingInterface) };
export const readline = { createInterface: creator(Interface), promises: readlinePromises };
