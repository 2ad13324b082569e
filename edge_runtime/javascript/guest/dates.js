// Dates as V8 writes and reads them. Both lanes keep UTC.
import { isObject, kindOf } from "./classes.js";
import { define, install } from "./conformance.js";
import { lacks } from "./engine.js";

const NativeDate = Date;
const { prototype, now, parse, UTC } = NativeDate;
const { toString: nativeText, toTimeString, toUTCString } = prototype;
const ZONE = " (Coordinated Universal Time)";
const DAY = /\d{4}(?:-(?:0[1-9]|1[0-2])(?:-(?:0[1-9]|[12]\d|3[01]))?)?/.source;
const TIME = /(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?/.source;
const OFFSET = /(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)?/.source;
const STANDARD = new RegExp(`^${DAY}(?:T${TIME}${OFFSET})?$`);
const SPACED = new RegExp(`^[1-9]\\d{3}-\\d\\d-\\d\\d ${TIME}$`);

const withZone = (text) => (text === "Invalid Date" ? text : text + ZONE);

// Beyond the standard's formats, each engine guesses in its own way.
function parseDate(text) {
  const standard = SPACED.test(text) ? text.replace(" ", "T") : text;
  if (STANDARD.test(standard)) return parse(standard);
  if (!/\d/.test(text)) return Number.NaN;
  const date = new NativeDate(text.replace(ZONE, ""));
  const isOwnFormat = text === toUTCString.call(date) || text === nativeText.call(date) + ZONE;
  if (!isOwnFormat || date.getFullYear() < 1000) lacks(`V8's reading of the date "${text}"`);
  return date.getTime();
}

function timeFrom(value) {
  if (typeof value === "string") return parseDate(value);
  if (isObject(value) && kindOf(value) !== "Date") lacks("a date made from an object");
  return value;
}

function WrappedDate(...parts) {
  if (!new.target) return withZone(nativeText.call(new NativeDate()));
  return Reflect.construct(
    NativeDate,
    parts.length === 1 ? [timeFrom(parts[0])] : parts,
    new.target,
  );
}

export function installDates() {
  Object.defineProperties(WrappedDate, {
    name: { value: "Date" },
    length: { value: NativeDate.length },
    prototype: { value: prototype, writable: false },
  });
  install(WrappedDate, { now, UTC, parse: (text) => parseDate(`${text}`) });
  install(prototype, {
    constructor: WrappedDate,
    toString() {
      return withZone(nativeText.call(this));
    },
    toTimeString() {
      return withZone(toTimeString.call(this));
    },
  });
  define(globalThis, "Date", WrappedDate);
}
