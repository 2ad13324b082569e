// JSON.parse with V8's messages. The engine parses; a text that it refuses is read again here.
import { install } from "./conformance.js";

export const { parse: nativeParse } = JSON;

const SPACE = /[ \t\n\r]*/y;
const DIGITS = /\d*/y;
const HEX_DIGITS = /[\da-fA-F]{0,4}/y;
const PLAIN_CHARACTERS = /[ !#-[\]-\uffff]*/y;
const WORDS = { t: "true", f: "false", n: "null" };
const STRINGIFIED_BY_MISTAKE = ["undefined", "NaN", "Infinity", "[object Object]"];
const CONTEXT = 10;

/** Each method passes over one part of the text, or throws the SyntaxError that V8 would. */
class Checker {
  position = 0;

  constructor(text) {
    this.text = text;
  }

  get next() {
    return this.text[this.position];
  }

  pass(pattern) {
    pattern.lastIndex = this.position;
    const { length } = pattern.exec(this.text)[0];
    this.position += length;
    return length;
  }

  take(characters) {
    const isThere = this.next !== undefined && characters.includes(this.next);
    if (isThere) this.position++;
    return isThere;
  }

  takeAfterSpace(character) {
    this.pass(SPACE);
    return this.take(character);
  }

  fail(problem, where = "in JSON") {
    const lines = this.text.slice(0, this.position).split(/\r\n?|\n/);
    const place = `(line ${lines.length} column ${lines.at(-1).length + 1})`;
    throw new SyntaxError(`${problem} ${where} at position ${this.position} ${place}`);
  }

  unexpected() {
    const { text, position, next } = this;
    if (next === undefined) {
      throw new SyntaxError("Unexpected end of JSON input");
    }
    if (next === '"') this.fail("Unexpected string");
    if (/[-\d]/.test(next)) this.fail("Unexpected number");
    if (STRINGIFIED_BY_MISTAKE.includes(text)) {
      throw new SyntaxError(`"${text}" is not valid JSON`);
    }
    const isLong = text.length > 2 * CONTEXT;
    const cutsStart = isLong && position >= CONTEXT;
    const cutsEnd = isLong && position < text.length - CONTEXT;
    const part = text.slice(
      cutsStart ? position - CONTEXT : 0,
      cutsEnd ? position + CONTEXT : undefined,
    );
    const shown = `${cutsStart ? "..." : ""}"${part}"${cutsEnd ? "..." : ""}`;
    throw new SyntaxError(`Unexpected token '${next}', ${shown} is not valid JSON`);
  }

  restOfString() {
    for (
      this.pass(PLAIN_CHARACTERS);
      !this.take('"');
      this.pass(PLAIN_CHARACTERS)
    ) {
      if (this.next === undefined) this.fail("Unterminated string");
      if (!this.take("\\")) {
        this.fail("Bad control character in string literal");
      }
      if (this.next === undefined || this.next > "\xff") this.unexpected();
      if (this.take("u")) {
        if (this.pass(HEX_DIGITS) < 4) this.fail("Bad Unicode escape");
      } else if (!this.take('"\\/bfnrt')) this.fail("Bad escaped character");
    }
  }

  number() {
    this.take("-");
    if (this.take("0")) {
      if (/\d/.test(this.next)) this.unexpected();
    } else if (!this.pass(DIGITS)) this.fail("No number after minus sign");
    if (this.take(".") && !this.pass(DIGITS)) {
      this.fail("Unterminated fractional number");
    }
    if (!this.take("eE")) return;
    this.take("+-");
    if (!this.pass(DIGITS)) this.fail("Exponent part is missing a number");
  }

  restOfObject() {
    if (this.takeAfterSpace("}")) return;
    let expected = "property name or '}'";
    do {
      if (!this.takeAfterSpace('"')) this.fail(`Expected ${expected}`);
      this.restOfString();
      if (!this.takeAfterSpace(":")) {
        this.fail("Expected ':' after property name");
      }
      this.value();
      expected = "double-quoted property name";
    } while (this.takeAfterSpace(","));
    if (!this.take("}")) this.fail("Expected ',' or '}' after property value");
  }

  restOfArray() {
    if (this.takeAfterSpace("]")) return;
    do this.value(); while (this.takeAfterSpace(","));
    if (!this.take("]")) this.fail("Expected ',' or ']' after array element");
  }

  value() {
    if (this.takeAfterSpace('"')) return this.restOfString();
    if (this.take("{")) return this.restOfObject();
    if (this.take("[")) return this.restOfArray();
    if (/[-\d]/.test(this.next)) return this.number();
    for (const letter of WORDS[this.next] ?? this.unexpected()) {
      if (!this.take(letter)) this.unexpected();
    }
  }

  whole() {
    this.value();
    this.pass(SPACE);
    if (this.next !== undefined) {
      this.fail("Unexpected non-whitespace character", "after JSON");
    }
  }
}

export function parse(source, reviver) {
  const text = `${source}`;
  try {
    return nativeParse(text, reviver);
  } catch (error) {
    new Checker(text).whole();
    throw error; // the reviver's
  }
}

export function installJsonParsing() {
  install(JSON, { parse });
}
