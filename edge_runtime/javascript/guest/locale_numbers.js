// Numbers in American English.
import { install } from "./conformance.js";
import { unsupported } from "./engine.js";
import { knownOptions, requireEnglish } from "./locale_settings.js";

const SYMBOLS = { USD: "$", EUR: "€", GBP: "£" };
const COUNTS = [...Array(21).keys()];
const KNOWN = {
  style: ["decimal", "percent", "currency"],
  currency: Object.keys(SYMBOLS),
  useGrouping: [true, false],
  minimumIntegerDigits: COUNTS.slice(1),
  minimumFractionDigits: COUNTS,
  maximumFractionDigits: COUNTS,
};
const USUAL_PLACES = { decimal: [0, 3], percent: [0, 0], currency: [2, 2] };

/** The digits of `size` times ten to the `power`. A half in its shortest form rounds up. */
function scaledDigits(size, power) {
  if (typeof size === "bigint") return `${size * 10n ** BigInt(power)}`;
  const [mantissa, exponent] = size.toExponential().split("e");
  const digits = mantissa.replace(".", "");
  const shift = Number(exponent) + power - (digits.length - 1);
  const unit = 10n ** BigInt(Math.abs(shift));
  return `${shift < 0 ? (BigInt(digits) + unit / 2n) / unit : BigInt(digits) * unit}`;
}

function numberText(value, locale, options) {
  const call = "toLocaleString";
  requireEnglish(locale, call);
  const {
    style = "decimal",
    currency,
    useGrouping = true,
    minimumIntegerDigits = 1,
    ...asked
  } = knownOptions(options, KNOWN, call);
  const [usualLeast, usualMost] = USUAL_PLACES[style];
  const most = asked.maximumFractionDigits ??
    Math.max(usualMost, asked.minimumFractionDigits ?? 0);
  const least = asked.minimumFractionDigits ?? Math.min(usualLeast, most);
  if (least > most || (style === "currency" && !currency)) unsupported(call);
  const prefix = style === "currency" ? SYMBOLS[currency] : "";
  const suffix = style === "percent" ? "%" : "";

  function unsigned(size) {
    if (Number.isNaN(size)) return "NaN";
    if (size === Infinity) return "∞";
    const digits = scaledDigits(size, most + (suffix ? 2 : 0))
      .padStart(most + minimumIntegerDigits, "0");
    const whole = digits.slice(0, digits.length - most);
    const fraction = digits.slice(whole.length).replace(/0+$/, "").padEnd(least, "0");
    const grouped = useGrouping ? whole.replace(/\B(?=(?:\d{3})+$)/g, ",") : whole;
    return fraction ? `${grouped}.${fraction}` : grouped;
  }

  const isNegative = value < 0 || Object.is(value, -0);
  return (isNegative ? "-" : "") + prefix +
    unsigned(isNegative ? -value : value) + suffix;
}

export function installLocaleNumbers() {
  for (const { prototype } of [Number, BigInt]) {
    const { valueOf } = prototype;
    install(prototype, {
      toLocaleString(locale, options) {
        return numberText(valueOf.call(this), locale, options);
      },
    });
  }
}
