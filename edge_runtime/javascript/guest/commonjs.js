// require, and the modules that it loads.
import { withLoopsAwaited } from "./async_loops.js";
import { conformInstances } from "./conformance.js";
import { evaluateScript, lacks, move, perform, unsupported } from "./engine.js";
import { compile, registerOriginal, registerScript } from "./errors.js";
import { fileURLToPath } from "./file_urls.js";
import { nativeParse } from "./json_parsing.js";
import { dirname, resolve } from "./path.js";
import { positionsIn } from "./source_positions.js";
import surface from "./surface.js";
import { javaScriptOf } from "./typescript.js";

const HEAD = "(function (exports, require, module, __filename, __dirname) {";
const nodeModules = new Set(surface.modules);
const cache = Object.create(null);
let main;

/** What the edge offers, by names such as "node:fs". */
export const builtins = new Map();

class Module {
  id;
  path;
  exports = {};
  filename;
  loaded = false;
  parent;

  constructor(filename, parent) {
    this.id = this.filename = filename;
    this.path = dirname(filename);
    this.parent = parent;
  }
}
conformInstances(Module.prototype, "module");

/** The key in `builtins` that a specifier names, or undefined if it names a file. */
export function builtinNamed(specifier) {
  if (typeof specifier !== "string") unsupported("require");
  const name = specifier.startsWith("node:") ? specifier : `node:${specifier}`;
  if (builtins.has(name)) return name;
  if (/^(\/|\.\.?(\/|$))/.test(specifier)) return undefined;
  const isNodes = name === specifier || nodeModules.has(specifier);
  return move(
    `imports ${specifier}, ${
      isNodes ? "which the edge lacks" : "a package, which the edge does not look for"
    }`,
  );
}

export function findFile(specifier, directory, exact) {
  const path = resolve(directory, specifier) + (/(^|\/)\.{0,2}$/.test(specifier) ? "/" : "");
  return perform("resolve_module", [path, exact]) ??
    move(`imports ${specifier}, which is not there`);
}

export function asJavaScript(source) {
  if (!source.isTypeScript) return source;
  const text = javaScriptOf(source.text, source.path);
  registerOriginal(source.path, source.text, positionsIn(source.text, text));
  return { ...source, text };
}

export function loadSource(path) {
  const source = perform("load_module", [path]);
  return source.failure ? move(`imports ${path}, which it cannot read`) : asJavaScript(source);
}

/** A file's text as the engine needs it. */
export function runnable(text) {
  return withLoopsAwaited(
    text[0] === "#" && text[1] === "!" ? `//${text.slice(2)}` : text,
  );
}

export function cannotParse(error) {
  const place = /\n {4}at (.*)/.exec(error.stack)?.[1] ?? "";
  return move(`has syntax that the edge cannot parse (${error.message}) ${place}`.trimEnd());
}

/** The module's function, or undefined if its syntax says that it may be an ES module. */
export function compileCommonJs({ path, format, text }) {
  registerScript(path, text, HEAD);
  const script = `${HEAD}${runnable(text)}\n})`;
  try {
    return compile(() => evaluateScript(script, path));
  } catch (error) {
    return format === "commonjs" ? cannotParse(error) : undefined;
  }
}

const requirePrototype = Object.create(Function.prototype);
conformInstances(requirePrototype, "require");

function requireFor(module) {
  function require(specifier) {
    const name = builtinNamed(specifier);
    return name ? builtins.get(name) : requireFile(findFile(specifier, module.path, false), module);
  }
  require.resolve = (specifier, options) => {
    if (options !== undefined) unsupported("require.resolve");
    return builtinNamed(specifier) ? specifier : findFile(specifier, module.path, false);
  };
  require.main = main;
  require.cache = cache;
  return Object.setPrototypeOf(require, requirePrototype);
}

function run(module, body, require = requireFor(module)) {
  cache[module.filename] = module;
  try {
    body.call(module.exports, module.exports, require, module, module.filename, module.path);
    module.loaded = true;
  } finally {
    if (!module.loaded) delete cache[module.filename];
  }
  return module.exports;
}

function bodyOf(source) {
  if (source.format === "json") {
    return (_exports, _require, module) => {
      module.exports = nativeParse(source.text); // a fault moves: Node's message names the file
    };
  }
  const body = source.format === "module" ? undefined : compileCommonJs(source);
  return body ?? lacks(`require for ${source.path}, which is not CommonJS`);
}

export function requireFile(path, parent) {
  return path in cache
    ? cache[path].exports
    : run(new Module(path, parent), bodyOf(loadSource(path)));
}

function prepareMain(path) {
  const module = new Module(path, null);
  module.id = ".";
  return { module, require: Object.assign(requireFor(module), { main: module }) };
}

const usualMain = prepareMain("/workspace/main.js"); // made once, rather than in every job

/** Gives the module's exports. */
export function runCommonJsMain(path, body) {
  const { module, require } = path === usualMain.module.filename ? usualMain : prepareMain(path);
  main = module;
  return run(module, body, require);
}

export function createRequire(location) {
  const isPath = typeof location === "string" && location.startsWith("/");
  const path = isPath ? location : fileURLToPath(location);
  return path.endsWith("/") ? unsupported("createRequire") : requireFor(new Module(path));
}
