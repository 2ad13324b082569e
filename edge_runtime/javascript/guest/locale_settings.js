// The edge knows one locale, American English, and some of its options. Any other moves the job.
import { lacks, perform } from "./engine.js";

const ENGLISH = /^(?:C|POSIX|en_US)(?:\.|$)/;
let isDefaultEnglish;

export function requireEnglish(locale, call) {
  if (locale === "en-US" || locale === "en") return;
  if (isDefaultEnglish === undefined) {
    const { LC_ALL, LC_MESSAGES, LANG } = perform("environment");
    isDefaultEnglish = ENGLISH.test(LC_ALL ?? LC_MESSAGES ?? LANG ?? "C");
  }
  const isDefault = locale === undefined || locale === "default";
  if (!isDefault || !isDefaultEnglish) {
    lacks(`${call} in a locale other than en-US`);
  }
}

/** The options, if `known` lists each one's value. */
export function knownOptions(options, known, call) {
  if (options === undefined) return {};
  if (options?.constructor !== Object) lacks(`${call} with such options`);
  for (const name in options) {
    const isKnown = Object.hasOwn(known, name) &&
      known[name].includes(options[name]);
    if (!isKnown && options[name] !== undefined) {
      lacks(`this value of ${name} in ${call}`);
    }
  }
  return options;
}
