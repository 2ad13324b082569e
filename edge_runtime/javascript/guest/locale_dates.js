// Dates and times in American English.
import { install } from "./conformance.js";
import { unsupported } from "./engine.js";
import { knownOptions, requireEnglish } from "./locale_settings.js";

export const MONTHS =
  "January February March April May June July August September October November December"
    .split(" ");
export const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

const IN_UTC = { timeZone: ["UTC"] };
const DAY_OPTIONS = {
  ...IN_UTC,
  weekday: ["long", "short"],
  year: ["numeric"],
  month: ["long", "short", "numeric", "2-digit"],
  day: ["numeric", "2-digit"],
};
const WHOLE_DAY = { year: "numeric", month: "numeric", day: "numeric" };

const padded = (number) => `${number}`.padStart(2, "0");
const numeral = (number, form) => form && (form === "2-digit" ? padded(number) : `${number}`);
const named = (name, form) => form && (form === "long" ? name : name.slice(0, 3));
const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);
const namesAField = ({ weekday, year, month, day }) => Boolean(weekday ?? year ?? month ?? day);

function dayText(date, options, call) {
  const { weekday, year, month, day } = namesAField(options) ? options : WHOLE_DAY;
  // Fields that skip one between them have patterns of their own.
  if (
    (year && day && !month) ||
    (weekday && (year || month || day) && !(month && day))
  ) {
    unsupported(call);
  }
  const yearText = numeral(date.getUTCFullYear(), year);
  const dayOfMonth = numeral(date.getUTCDate(), day);
  const text = month === "long" || month === "short"
    ? joined(
      day ? ", " : " ",
      joined(" ", named(MONTHS[date.getUTCMonth()], month), dayOfMonth),
      yearText,
    )
    : joined("/", numeral(date.getUTCMonth() + 1, month), dayOfMonth, yearText);
  return joined(", ", named(WEEKDAYS[date.getUTCDay()], weekday), text);
}

function timeText(date) {
  const hour = date.getUTCHours();
  const rest = `${padded(date.getUTCMinutes())}:${padded(date.getUTCSeconds())}`;
  return `${hour % 12 || 12}:${rest} ${hour < 12 ? "AM" : "PM"}`;
}

function dayAndTimeText(date, options, call) {
  return joined(", ", dayText(date, options, call), !namesAField(options) && timeText(date));
}

export function installLocaleDates() {
  const writers = [
    ["toLocaleDateString", DAY_OPTIONS, dayText],
    ["toLocaleTimeString", IN_UTC, timeText],
    ["toLocaleString", DAY_OPTIONS, dayAndTimeText],
  ];
  for (const [call, known, write] of writers) {
    install(Date.prototype, {
      [call](locale, options) {
        if (Number.isNaN(this.getTime())) return "Invalid Date";
        if (this.getUTCFullYear() < 1) unsupported(call);
        requireEnglish(locale, call);
        return write(this, knownOptions(options, known, call), call);
      },
    });
  }
}
