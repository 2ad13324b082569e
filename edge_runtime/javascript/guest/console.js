// The global console.
import { isObject } from "./classes.js";
import { table } from "./console_table.js";
import { unsupported } from "./engine.js";
import { format } from "./format.js";
import { inspect } from "./inspect.js";
import { stderr, stdout } from "./stdio.js";
import { now } from "./timers.js";

const counts = new Map();
const stopwatches = new Map();
let indentation = "";

// Through the stream's own `write`, which programs replace to capture their output.
function say(stream, text) {
  stream.write(`${indentation ? indentation + text.replaceAll("\n", `\n${indentation}`) : text}\n`);
}

function showElapsed(label, extra) {
  const elapsed = now() - stopwatches.get(label);
  if (!(elapsed < 60000)) unsupported("console.timeEnd");
  const text = elapsed < 1000
    ? `${Number(elapsed.toFixed(3))}ms`
    : `${(elapsed / 1000).toFixed(3)}s`;
  console.log("%s: %s", label, text, ...extra);
}

export const console = {
  [Symbol.toStringTag]: "console",
  log: (...values) => say(stdout, format(...values)),
  info: (...values) => say(stdout, format(...values)),
  debug: (...values) => say(stdout, format(...values)),
  warn: (...values) => say(stderr, format(...values)),
  error: (...values) => say(stderr, format(...values)),
  dir(value, options) {
    const isCustom = isObject(value) && inspect.custom in value;
    say(stdout, isCustom ? unsupported("console.dir") : inspect(value, options));
  },
  table: (data, columns) => console.log(isObject(data) ? table(data, columns) : data),
  assert(condition, ...values) {
    if (condition) return;
    if (typeof values[0] === "string") {
      console.warn(`Assertion failed: ${values[0]}`, ...values.slice(1));
    } else console.warn("Assertion failed", ...values);
  },
  group(...values) {
    if (values.length) console.log(...values);
    indentation += "  ";
  },
  groupCollapsed: (...values) => console.group(...values),
  groupEnd() {
    indentation = indentation.slice(2);
  },
  count(label = "default") {
    counts.set(`${label}`, (counts.get(`${label}`) ?? 0) + 1);
    console.log(`${label}: ${counts.get(`${label}`)}`);
  },
  countReset(label = "default") {
    if (!counts.delete(`${label}`)) unsupported("console.countReset");
  },
  time(label = "default") {
    if (stopwatches.has(`${label}`)) unsupported("console.time");
    stopwatches.set(`${label}`, now());
  },
  timeLog: (label = "default", ...values) => showElapsed(`${label}`, values),
  timeEnd(label = "default") {
    showElapsed(`${label}`, []);
    stopwatches.delete(`${label}`);
  },
  clear() {}, // it does nothing unless the output is a terminal
};
