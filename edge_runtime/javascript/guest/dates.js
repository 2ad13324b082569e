// Dates as V8 writes and reads them. Both lanes keep UTC.
import { isObject, kindOf } from "./classes.js";
import { define, install } from "./conformance.js";
import { lacks } from "./engine.js";
import { MONTHS, WEEKDAYS } from "./locale_dates.js";

const NativeDate = Date;
const { prototype, now, parse, UTC } = NativeDate;
const { toString: nativeText, toTimeString, toUTCString } = prototype;
const ZONE = " (Coordinated Universal Time)";
const DAY = /\d{4}(?:-(?:0[1-9]|1[0-2])(?:-(?:0[1-9]|[12]\d|3[01]))?)?/.source;
const TIME = /(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?/.source;
const OFFSET = /(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)?/.source;
const STANDARD = new RegExp(`^${DAY}(?:T${TIME}${OFFSET})?$`);
const NO_SUCH_DAY = /^[1-9]\d{3}-(?:(?:1[3-9]|[2-9]\d)-\d\d|\d\d-(?:3[2-9]|[4-9]\d))$/;

const namesIn = (names) => names.flatMap((name) => [name, name.slice(0, 3)]).join("|");
const WEEKDAY = `(?:(?:${namesIn(WEEKDAYS)}),? )?`;
const MONTH_NAME = `(?<month>${namesIn(MONTHS)})`;
const MONTH_NUMBER = "(?<month>0?[1-9]|1[0-2])";
const DAY_NUMBER = "(?<day>0?[1-9]|[12]\\d|3[01])";
const YEAR = "(?<year>[1-9]\\d{3})";
const CLOCK = "(?:,? (?<hour>[01]?\\d|2[0-3]):(?<minute>[0-5]\\d)" +
  "(?::(?<second>[0-5]\\d)(?:\\.(?<milli>\\d{3})\\d{0,6})?)?" +
  "(?:Z|(?: (?<half>[AP]M))?(?: UTC| GMT)?))?";
const EVERYDAY_FORMATS = [
  `${WEEKDAY}${MONTH_NAME} ${DAY_NUMBER},? ${YEAR}`,
  `${WEEKDAY}${DAY_NUMBER} ${MONTH_NAME},? ${YEAR}`,
  `${MONTH_NUMBER}/${DAY_NUMBER}/${YEAR}`,
  `${YEAR}[-/]${MONTH_NUMBER}[-/]${DAY_NUMBER}`,
].map((format) => new RegExp(`^${format}${CLOCK}$`));

const withZone = (text) => (text === "Invalid Date" ? text : text + ZONE);

function parseEveryday(text) {
  const fields = EVERYDAY_FORMATS.find((format) => format.test(text))?.exec(text).groups;
  if (!fields) return undefined;
  const { year, month, day, hour = 0, minute = 0, second = 0, milli = 0, half } = fields;
  if (half && hour > 12) return Number.NaN;
  const monthIndex = month > 0 ? month - 1 : MONTHS.findIndex((name) => name.startsWith(month));
  const hours = half ? (hour % 12) + (half === "PM" ? 12 : 0) : hour;
  return UTC(year, monthIndex, day, hours, minute, second, milli);
}

// Beyond the standard's formats and the everyday ones, each engine guesses in its own way.
function parseDate(text) {
  if (STANDARD.test(text)) return parse(text);
  if (!/\d/.test(text) || NO_SUCH_DAY.test(text)) return Number.NaN;
  const everyday = parseEveryday(text);
  if (everyday !== undefined) return everyday;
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
