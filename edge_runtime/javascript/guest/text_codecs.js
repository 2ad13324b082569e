// TextEncoder, TextDecoder, atob and btoa.
import { kindOf } from "./classes.js";
import { decodeStrictUtf8, encodeUtf8, lacks, unsupported } from "./engine.js";
import { pieceDecoder } from "./input_streams.js";

const { atob: nativeAtob, btoa: nativeBtoa } = globalThis;
const NOTHING = new Uint8Array(0);

function orMove(name, convert, text) {
  try {
    return convert(text);
  } catch {
    return lacks(`Node's error from ${name}`);
  }
}

export const atob = (text) => orMove("atob", nativeAtob, text ?? unsupported("atob"));
export const btoa = (text) => orMove("btoa", nativeBtoa, text ?? unsupported("btoa"));

export class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return encodeUtf8(`${text}`);
  }
}

function bytesOf(source) {
  if (kindOf(source) === "ArrayBuffer") return new Uint8Array(source);
  if (!ArrayBuffer.isView(source)) unsupported("TextDecoder.decode");
  return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
}

export class TextDecoder {
  #fatal;
  #ignoreBOM;
  #decodePiece = pieceDecoder();
  #atStart = true;

  constructor(label = "utf-8", options = {}) {
    if (!/^utf-?8$/i.test(label)) lacks(`the encoding ${label}`);
    this.#fatal = Boolean(options?.fatal);
    this.#ignoreBOM = Boolean(options?.ignoreBOM);
  }

  get encoding() {
    return "utf-8";
  }

  get fatal() {
    return this.#fatal;
  }

  get ignoreBOM() {
    return this.#ignoreBOM;
  }

  decode(source = NOTHING, options = {}) {
    const [bytes, continues] = [bytesOf(source), options?.stream];
    if (this.#fatal && decodeStrictUtf8(bytes) === undefined) {
      lacks("Node's error from TextDecoder");
    }
    let text = bytes.length ? this.#decodePiece(bytes) : "";
    if (!continues) text += this.#decodePiece(NOTHING);
    const hasMark = this.#atStart && !this.#ignoreBOM && text.startsWith("\ufeff");
    this.#atStart = !continues || (this.#atStart && !text);
    return hasMark ? text.slice(1) : text;
  }
}
