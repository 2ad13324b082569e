// Stack traces in V8's form, and the errors that the engine itself raises.
import { kindOf } from "./classes.js";
import { define, install } from "./conformance.js";
import { lacks, move, perform, setHook } from "./engine.js";

// The engine's wording, and V8's.
const TRANSLATIONS = [
  [
    /^cannot read property '(?!Symbol\.)([\w$ -]{1,40})' of (null|undefined)$/,
    "Cannot read properties of $2 (reading '$1')",
  ],
  [
    /^cannot set property '([\w$]{1,40})' of (null|undefined)$/,
    "Cannot set properties of $2 (setting '$1')",
  ],
  [/^([\w$]{1,40}) is not defined$/, "$1 is not defined"],
  [/^(?!this )([\w$]{1,40}) is not initialized$/, "Cannot access '$1' before initialization"],
  [/^invalid array length$/, "Invalid array length"],
  [/^Date value is NaN$/, "Invalid time value"],
  [/^empty array$/, "Reduce of empty array with no initial value"],
  [
    /^BigInt are forbidden in JSON.stringify$/,
    "Do not know how to serialize a BigInt",
  ],
  [/^BigInt division by zero$/, "Division by zero"],
  [/^(expecting hex digit|malformed UTF-8)$/, "URI malformed"],
  [
    /^cannot convert symbol to string$/,
    "Cannot convert a Symbol value to a string",
  ],
  [/^toString\(\) radix argument must be between 2 and 36$/, "$&"],
  [
    /^iterator does not have a throw method$/,
    "The iterator does not provide a 'throw' method.",
  ],
  [
    /^this is not initialized$/,
    "Must call super constructor in derived class before accessing 'this' or returning from " +
    "derived constructor",
  ],
];
const LIMITS = /call stack|stack overflow|out of memory|too (many|large|long|big)/;
// Our files whose failures are the program's own in Node too.
const FAITHFUL = ["./handler.js", "./json_parsing.js"];
const MAX_FRAMES = 10;

const scripts = new Map();
const originals = new Map();
const engineMessages = new WeakMap();
let lastSites;
let compiling = false;

/** Note a program's file, which the engine is given with `prefix` in front. */
export function registerScript(name, text, prefix, path = name) {
  scripts.set(name, { text, path, shift: prefix.length });
}

/** Note that a file runs transformed. `locate(line, column)` finds a place in its own `text`. */
export function registerOriginal(path, text, locate) {
  originals.set(path, { text, locate });
}

const originalOf = (file) => originals.get(scripts.get(file)?.path);

export const sourceText = (name) => scripts.get(name).text;

/** While `evaluate` compiles, the engine's errors are for us rather than for the program. */
export function compile(evaluate) {
  const before = compiling;
  compiling = true;
  try {
    return evaluate();
  } finally {
    compiling &&= before;
  }
}

/** The engine has begun to run what it was compiling. */
export function compiled() {
  compiling = false;
}

const isOurs = (frame) => frame.file?.startsWith("./");

function frameOf(site) {
  const [file, line] = [site.getFileName(), site.getLineNumber()];
  const shift = line === 1 ? (scripts.get(file)?.shift ?? 0) : 0;
  const column = Math.max(1, site.getColumnNumber() - shift);
  return { file: site.isNative() ? undefined : file, name: site.getFunctionName(), line, column };
}

function isConstructorOf(error, name) {
  for (
    let Class = error.constructor;
    Class?.prototype instanceof Error;
    Class = Object.getPrototypeOf(Class)
  ) {
    if (Class.name === name) return true;
  }
  return false;
}

function heading(error) {
  if (engineMessages.has(error)) return `${error.name}: ${engineMessages.get(error)}`;
  return Error.prototype.toString.call(error);
}

function trace(error, frames) {
  while (frames.length > 1 && isConstructorOf(error, frames[0].name)) frames.shift();
  const lines = frames
    .filter((frame) => frame.file && !isOurs(frame))
    .slice(0, MAX_FRAMES)
    .map(({ file, name, line, column }) => {
      const original = originalOf(file)?.locate(line, column) ?? { line, column };
      const place = `${file}:${original.line}:${original.column}`;
      return `\n    at ${name && !name.startsWith("<") ? `${name} (${place})` : place}`;
    });
  return heading(error) + lines.join("");
}

function requireProgramsFault(error, frames) {
  if (compiling) return;
  // V8 may well accept a pattern or an evaluated string that this engine does not.
  if (
    error.name === "SyntaxError" &&
    !frames.some(({ file, name }) => !file && name === "parse")
  ) {
    move(`has syntax that the edge cannot parse (${engineMessages.get(error)})`);
  }
  // An error in our own code means that the program gave it something that it does not expect.
  const culprit = frames.find((frame) => frame.file) ?? {};
  if (isOurs(culprit) && !FAITHFUL.includes(culprit.file)) {
    move(
      `calls a built-in function in a way that the edge does not support (${heading(error)})`,
    );
  }
}

// As in V8, the text is made when it is first read, so it has a name that a constructor has set.
function attachStack(error, sites) {
  let stack;
  let isMade = false;
  const set = (text) => {
    stack = text;
    isMade = true;
  };
  const get = () => {
    if (!isMade) set(trace(error, sites.map(frameOf)));
    return stack;
  };
  Object.defineProperty(error, "stack", { get, set, enumerable: false, configurable: true });
}

function prepareStackTrace(error, sites) {
  lastSites = sites;
  // The engine also asks about whatever else is thrown, and adds no stack where there is one.
  if (kindOf(error) !== "Error" || Object.hasOwn(error, "stack")) return "";
  attachStack(error, sites);
  if (engineMessages.has(error)) requireProgramsFault(error, sites.map(frameOf));
  return "";
}

// Reading it moves the job. For one that cannot move, the engine's wording is better than an end.
function guardMessage(error, message) {
  Object.defineProperty(error, "message", {
    get: () => (perform("is_bound_to_edge") ? message : lacks(`V8's wording of "${message}"`)),
    set: (text) => define(error, "message", text),
    enumerable: false,
    configurable: true,
  });
}

// The engine traces an error's stack either just before this or some time after.
function onEngineError(error) {
  const { name, message } = error;
  if (name === "InternalError" || LIMITS.test(message)) {
    move(`passes a limit of the edge's interpreter (${message})`);
  }
  if (name === "SyntaxError" && /\bexport '/.test(message) && !compiling) {
    move(`has modules that the edge cannot link (${message})`);
  }
  const translation = TRANSLATIONS.find(([pattern]) => pattern.test(message));
  engineMessages.set(error, translation ? message.replace(...translation) : message);
  if (translation) define(error, "message", engineMessages.get(error));
  else if (!compiling) guardMessage(error, message);
  if (Object.hasOwn(error, "stack")) {
    requireProgramsFault(error, lastSites.map(frameOf));
  }
}

/** The line that an error points at, as Node shows it above an uncaught one. */
export function excerpt(error) {
  const [, file, line, column] = /\n {4}at (?:[^\n]* \()?([^\n]+):(\d+):(\d+)/.exec(error.stack) ??
    [];
  const text = (originalOf(file) ?? scripts.get(file))?.text.split("\n")[line - 1];
  if (text === undefined || text.length > 1000) return "";
  return `${file}:${line}\n${text}\n${text.slice(0, column - 1).replace(/[^\t]/g, " ")}^\n\n`;
}

/** An error of Node's own, whose stack names its code. */
export function codedError(Type, code, message) {
  const error = new Type(message);
  error.stack = error.stack.replace(Type.name, `${Type.name} [${code}]`);
  error.code = code;
  return error;
}

const { any: nativeAny } = Promise;

// The engine's own, but rejecting with V8's message.
function any(Class, promises) {
  function Worded(executor) {
    return new Class((resolve, reject) =>
      executor(resolve, (error) => {
        if (error instanceof AggregateError && !error.message) {
          define(error, "message", "All promises were rejected");
        }
        reject(error);
      })
    );
  }
  Worded.resolve = (value) => Class.resolve(value);
  return nativeAny.call(Worded, promises);
}

export function installErrors() {
  Error.prepareStackTrace = prepareStackTrace;
  delete Error.prepareStackTrace; // the engine keeps it
  const { captureStackTrace } = Error;
  install(Error, {
    captureStackTrace(target, above) {
      captureStackTrace(target, above);
      attachStack(target, lastSites);
    },
  });
  install(Promise, {
    any(promises) {
      return any(this, promises);
    },
  });
  setHook("engineError", onEngineError);
}
