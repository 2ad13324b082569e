// The engine has no locale data. What depends on it moves the job, apart from common English.
import { install, setTrap } from "./conformance.js";
import { lacks } from "./engine.js";
import { installLocaleDates } from "./locale_dates.js";
import { installLocaleNumbers } from "./locale_numbers.js";
import { knownOptions, requireEnglish } from "./locale_settings.js";

// Unicode's default order for the part of ASCII that has one. Case only breaks ties.
const ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
const ORDERED = /^[\t-\r -~]*$/;
const ranks = new Uint8Array(128);
for (const [rank, character] of [...ORDER].entries()) {
  ranks[character.charCodeAt(0)] = rank;
  ranks[character.toUpperCase().charCodeAt(0)] = rank;
}

const COLLATION_OPTIONS = {
  numeric: [true, false],
  sensitivity: ["base", "accent", "case", "variant"],
};

const sign = (a, b) => (a < b ? -1 : Number(a > b));
const isDigit = (code) => code >= 48 && code <= 57;

function numberAt(text, index) {
  let end = index;
  while (isDigit(text.charCodeAt(end))) end++;
  return [BigInt(text.slice(index, end)), end];
}

function collate(left, right, { numeric, sensitivity }) {
  let inLeft = 0;
  let inRight = 0;
  let byCase = 0;
  while (inLeft < left.length && inRight < right.length) {
    let a = left.charCodeAt(inLeft++);
    let b = right.charCodeAt(inRight++);
    if (numeric && isDigit(a) && isDigit(b)) {
      [a, inLeft] = numberAt(left, inLeft - 1);
      [b, inRight] = numberAt(right, inRight - 1);
      if (a !== b) return sign(a, b);
    } else if (ranks[a] !== ranks[b]) return sign(ranks[a], ranks[b]);
    else byCase ||= b - a;
  }
  if (sensitivity === "base" || sensitivity === "accent") byCase = 0;
  return sign(left.length - inLeft, right.length - inRight) || sign(byCase, 0);
}

export function installLocales() {
  const TypedArray = Object.getPrototypeOf(Uint8Array);
  for (
    const { name, prototype } of [Number, BigInt, Date, String, Array, TypedArray]
  ) {
    for (const key of Object.getOwnPropertyNames(prototype)) {
      if (key.startsWith("toLocale")) setTrap(prototype, key, `${name}.prototype.${key}`);
    }
  }
  installLocaleNumbers();
  installLocaleDates();
  install(String.prototype, {
    localeCompare(other, locale, options) {
      const [left, right] = [`${this}`, `${other}`];
      requireEnglish(locale, "localeCompare");
      if (!ORDERED.test(left + right)) {
        lacks("localeCompare beyond plain ASCII");
      }
      return collate(left, right, knownOptions(options, COLLATION_OPTIONS, "localeCompare"));
    },
    toLocaleLowerCase(locale) {
      requireEnglish(locale, "toLocaleLowerCase");
      return `${this}`.toLowerCase();
    },
    toLocaleUpperCase(locale) {
      requireEnglish(locale, "toLocaleUpperCase");
      return `${this}`.toUpperCase();
    },
  });
}
