// The encodings that Buffer and fs know by name. Each has `encode(text)` and `decode(bytes)`.
import { decodeUtf8, encodeUtf8, lacks } from "./engine.js";

const { atob, btoa } = globalThis;
const PIECE = 8192;
const HEX_PAIRS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

function unitsOf(text, Type) {
  const units = new Type(text.length);
  for (let index = 0; index < text.length; index++) units[index] = text.charCodeAt(index);
  return units;
}

function textOf(units) {
  let text = "";
  for (let start = 0; start < units.length; start += PIECE) {
    text += String.fromCharCode.apply(null, units.subarray(start, start + PIECE));
  }
  return text;
}

const latin1 = { encode: (text) => unitsOf(text, Uint8Array), decode: textOf };

function fromBase64(text) {
  const digits = text.replace(/[\t\n\r ]/g, "").replace(/=+$/, "");
  if (/[^\w+/-]/.test(digits)) lacks("Node's reading of broken base64");
  const whole = digits.length % 4 === 1 ? digits.slice(0, -1) : digits;
  return latin1.encode(atob(whole.replaceAll("-", "+").replaceAll("_", "/")));
}

function fromHex(text) {
  if (/[^\0-\xff]/.test(text)) lacks("Node's reading of broken hexadecimal");
  const broken = text.search(/[^\da-f]/i);
  const bytes = new Uint8Array((broken < 0 ? text.length : broken) >> 1);
  return bytes.map((_, index) => Number.parseInt(text.slice(2 * index, 2 * index + 2), 16));
}

const utf8 = { encode: encodeUtf8, decode: decodeUtf8 };
const utf16 = {
  encode: (text) => new Uint8Array(unitsOf(text, Uint16Array).buffer),
  decode: (bytes) => textOf(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
};

const ENCODINGS = {
  __proto__: null,
  utf8,
  "utf-8": utf8,
  utf16le: utf16,
  "utf-16le": utf16,
  ucs2: utf16,
  "ucs-2": utf16,
  latin1,
  binary: latin1,
  ascii: { encode: latin1.encode, decode: (bytes) => textOf(bytes.map((byte) => byte & 0x7f)) },
  hex: {
    encode: fromHex,
    decode: (bytes) => Array.from(bytes, (byte) => HEX_PAIRS[byte]).join(""),
  },
  base64: { encode: fromBase64, decode: (bytes) => btoa(textOf(bytes)) },
  base64url: {
    encode: fromBase64,
    decode: (bytes) =>
      btoa(textOf(bytes)).replaceAll("=", "").replaceAll("+", "-").replaceAll("/", "_"),
  },
};

export const isEncoding = (name) => typeof name === "string" && name.toLowerCase() in ENCODINGS;

export function encodingNamed(name = "utf8") {
  return isEncoding(name) ? ENCODINGS[name.toLowerCase()] : lacks(`the encoding ${String(name)}`);
}
