// How `inspect` writes primitives and keys, and how wide text is on a terminal.
import { lacks } from "./engine.js";

const ESCAPES = { "\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r", "\\": "\\\\" };
const SPECIAL = /[\p{Cc}\p{Cs}\\]/gu;
const PLAIN = /^[ !#-&(-[\]-~]*$/;
const ASCII = /^[ -~]*$/;
const NARROW = /[ -~\xa0-\xac\xae-\u02ff\u0370-\u0482\u2010-\u2027\u20ac\u2190-\u22ff\u2713\u2717]/;
const WIDE = /[\u3041-\u3096\u30a1-\u30ff\u4e00-\u9fff\uac00-\ud7a3\p{Emoji_Presentation}]/u;
const MIN_SPLIT_LENGTH = 16;

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function escapeCharacter(character) {
  const code = character.charCodeAt(0);
  if (code > 0xff) return `\\u${code.toString(16)}`;
  return ESCAPES[character] ?? `\\x${code.toString(16).toUpperCase().padStart(2, "0")}`;
}

export function quote(text) {
  if (PLAIN.test(text)) return `'${text}'`;
  const escaped = text.replace(SPECIAL, escapeCharacter);
  if (!text.includes("'")) return `'${escaped}'`;
  if (!text.includes('"')) return `"${escaped}"`;
  if (!text.includes("`") && !/\$\{/.test(text)) return `\`${escaped}\``;
  return `'${escaped.replaceAll("'", "\\'")}'`;
}

export function showKey(key) {
  if (typeof key === "symbol") return key.toString().replace(SPECIAL, escapeCharacter);
  if (key === "__proto__") return "['__proto__']";
  return /^[a-zA-Z_]\w*$/.test(key) ? key : quote(key);
}

export function showScalar(value) {
  if (typeof value === "bigint") return `${value}n`;
  return Object.is(value, -0) ? "-0" : String(value);
}

export function showString(whole, { maxStringLength, breakLength }, indent) {
  const text = whole.slice(0, maxStringLength);
  const omitted = whole.length - text.length;
  const tail = omitted ? `... ${plural(omitted, "more character")}` : "";
  if (text.length <= MIN_SPLIT_LENGTH || text.length <= breakLength - indent - 4) {
    return quote(text) + tail;
  }
  const lines = text.match(/[^\n]*\n|[^\n]+/g);
  return lines.map(quote).join(` +\n${" ".repeat(indent + 2)}`) + tail;
}

export function widthOf(text) {
  if (ASCII.test(text)) return text.length;
  let width = 0;
  for (const character of text) {
    if (WIDE.test(character)) width += 2;
    else if (NARROW.test(character)) width += 1;
    else if (character !== "\n") lacks(`the printed width of ${quote(character)}`);
  }
  return width;
}
