// Puts Node's globals and built-in modules in place, and traps all the rest of them.
import { installArithmetic } from "./arithmetic.js";
import { assert, strict } from "./assert.js";
import { Buffer } from "./buffer.js";
import { builtins, createRequire } from "./commonjs.js";
import { conform, conformInstances, hideInsides, install } from "./conformance.js";
import { console } from "./console.js";
import { installDates } from "./dates.js";
import { installErrors } from "./errors.js";
import { EventEmitter } from "./events.js";
import { fileURLToPath, pathToFileURL } from "./file_urls.js";
import { fs, fsPromises } from "./fs.js";
import { FileStream, InputStream } from "./input_streams.js";
import { installIteratorHelpers } from "./iterator_helpers.js";
import { installJsonParsing } from "./json_parsing.js";
import { installLocales } from "./locales.js";
import { Hash, Hmac, nodeCrypto } from "./node_crypto.js";
import { path } from "./path.js";
import { process } from "./process.js";
import { Interface, readline, readlinePromises } from "./readline.js";
import { installSorting } from "./sorting.js";
import { OutputStream } from "./stdio.js";
import surface from "./surface.js";
import { queueMicrotask } from "./tasks.js";
import { atob, btoa, TextDecoder, TextEncoder } from "./text_codecs.js";
import * as scheduling from "./timers.js";
import { URL } from "./url.js";
import { URLSearchParams } from "./url_search_params.js";
import { util } from "./util.js";
import { WEB_GLOBALS } from "./web_library.js";

const { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate } =
  scheduling;
const timers = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval,
  clearImmediate,
};

class Performance {
  now() {
    return scheduling.now();
  }
}
const performance = new Performance();

const GLOBALS = {
  ...timers,
  ...WEB_GLOBALS,
  global: globalThis,
  console,
  process,
  performance,
  queueMicrotask,
  Buffer,
  TextEncoder,
  TextDecoder,
  atob,
  btoa,
};

// describe_node.js names the same modules, parts and instances.
const MODULES = {
  assert,
  "assert/strict": strict,
  buffer: { Buffer, atob, btoa },
  console,
  crypto: nodeCrypto,
  events: EventEmitter,
  fs,
  "fs/promises": fsPromises,
  module: { createRequire },
  os: { EOL: "\n", platform: () => "linux", tmpdir },
  path,
  "path/posix": path,
  perf_hooks: { performance },
  process,
  readline,
  "readline/promises": readlinePromises,
  timers: { ...timers, promises: scheduling.timerPromises },
  "timers/promises": scheduling.timerPromises,
  url: { fileURLToPath, pathToFileURL, URL, URLSearchParams },
  util,
};

const PARTS = {
  "EventEmitter.prototype": EventEmitter.prototype,
  "fs.constants": fs.constants,
  "fs.realpath": fs.realpath,
  "fs.realpathSync": fs.realpathSync,
  "util.inspect": util.inspect,
  "util.types": util.types,
  TypedArray: Object.getPrototypeOf(Uint8Array),
  "TypedArray.prototype": Object.getPrototypeOf(Uint8Array.prototype),
};

const INSTANCES = {
  Hash,
  Hmac,
  Immediate: scheduling.Immediate,
  Timeout: scheduling.Timeout,
  Stats: fs.Stats,
  "fs.ReadStream": FileStream,
  performance: Performance,
  "process.stdin": InputStream,
  "process.stdout": OutputStream,
  "readline.Interface": Interface,
};

function tmpdir() {
  const { TMPDIR, TMP, TEMP } = process.env;
  return (TMPDIR || TMP || TEMP || "/tmp").replace(/(?<=.)\/$/, "");
}

function conformGlobals() {
  // The engine has these, but they do not behave as V8's do.
  for (const name of ["WeakRef", "FinalizationRegistry"]) delete globalThis[name];
  for (const name of ["caller", "arguments"]) delete Function.prototype[name];
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    if (!/^[A-Z]/.test(name) || !Object.hasOwn(surface.members, name)) continue;
    const { prototype } = conform(globalThis[name], name);
    if (prototype) conform(prototype, `${name}.prototype`);
  }
  conform(globalThis, "globalThis");
}

export function installNodeLibrary() {
  installArithmetic();
  installIteratorHelpers();
  installJsonParsing();
  installSorting();
  installLocales();
  installDates();
  installErrors();
  install(globalThis, GLOBALS);
  for (const [name, module] of Object.entries(MODULES)) {
    builtins.set(`node:${name}`, conform(module, `node:${name}`));
    if (typeof module === "object") hideInsides(module, name);
  }
  for (const [name, part] of Object.entries(PARTS)) conform(part, name);
  for (const [name, Class] of Object.entries(INSTANCES)) conformInstances(Class.prototype, name);
  for (const Class of [TextEncoder, TextDecoder]) hideInsides(Class.prototype, Class.name);
  hideInsides(globalThis, "globalThis");
  conformGlobals();
}
