// import, static and dynamic. The engine links the modules; this finds them and gives their text.
import {
  builtinNamed,
  builtins,
  cannotParse,
  compileCommonJs,
  findFile,
  loadSource,
  requireFile,
  runnable,
} from "./commonjs.js";
import { isTrap } from "./conformance.js";
import { evaluateModule, lacks, move, setHook } from "./engine.js";
import { compile, compiled, registerScript, sourceText } from "./errors.js";
import { fileURLToPath, urlOf } from "./file_urls.js";
import { dirname } from "./path.js";
import surface from "./surface.js";

// The text that we give the engine imports these from here.
export { builtins, requireFile };
const SELF = "./es_modules.js";
const FROM_SELF = "edge:es_modules";
const PREFIX = "$edge$enter(import.meta,";
const SUFFIX = `\nimport { enter as $edge$enter } from "${FROM_SELF}";`;
const DEFAULT_IMPORT = /\bimport\s*([\w$]+\s+from\s*)?$/;
const AS_JSON = /^\s*with\s*\{\s*type\s*:\s*["']json["']\s*\}/;

const sources = new Map();
let mainUrl;

/** The first thing that each of a program's modules does. */
export function enter(meta, url) {
  compiled();
  const filename = fileURLToPath(url);
  meta.dirname = dirname(filename);
  meta.filename = filename;
  meta.main = url === mainUrl;
  meta.resolve = () => lacks("import.meta.resolve");
  meta.url = url;
}

function moduleText(url, { path, text }) {
  const prefix = `${PREFIX}"${url}");`;
  registerScript(url, text, prefix, path);
  return prefix + runnable(text) + SUFFIX;
}

// Node finds a CommonJS module's named exports by a reading of its text that we do not repeat, and
// the engine does not pass an import's attributes on. So only the plainest statements may stay.
function requirePlainImport(importer, specifier, isJson) {
  const pieces = sourceText(importer).split(new RegExp(`["'\`]${RegExp.escape(specifier)}["'\`]`));
  const uses = pieces
    .slice(1)
    .map((after, index) => [pieces[index].slice(-200), after])
    .filter(([before]) => !/require\S*\($|\)\($/i.test(before));
  const isPlain = uses.length > 0 &&
    uses.every(([before, after]) => DEFAULT_IMPORT.test(before) && AS_JSON.test(after) === isJson);
  if (!isPlain) {
    move(`imports ${specifier}, which is not an ES module, in a way that the edge cannot`);
  }
}

function resolveImport(importer, specifier) {
  if (specifier === FROM_SELF) return SELF;
  if (importer === SELF) return mainUrl;
  const builtin = builtinNamed(specifier);
  if (builtin) return builtin;
  if (!/^(file:\/)?\//.test(importer) || /[%?#\\]/.test(specifier)) {
    lacks(`an import of ${specifier} from here`);
  }
  const path = findFile(specifier, dirname(importer.replace("file://", "")), true);
  const url = urlOf(path);
  if (url === mainUrl) return url;
  if (!sources.has(url)) {
    const source = loadSource(path);
    const isModule = source.format === "module" ||
      (source.format !== "json" && !compileCommonJs(source));
    sources.set(url, { ...source, isModule });
  }
  const { isModule, format } = sources.get(url);
  if (!isModule) requirePlainImport(importer, specifier, format === "json");
  return url;
}

function loadImport(url) {
  if (builtins.has(url)) return builtinText(url);
  const source = sources.get(url);
  if (source.isModule) return moduleText(url, source);
  return `import { requireFile, enter } from "${FROM_SELF}";
    enter({}, "${url}");
    export default requireFile("${source.path}");`;
}

/** The promise of the module's completion. */
export function runEsModuleMain(source) {
  mainUrl = urlOf(source.path);
  try {
    return compile(() => evaluateModule(moduleText(mainUrl, source), mainUrl));
  } catch (error) {
    return cannotParse(error);
  }
}

/** The promise of the main module's namespace. */
export const importMain = () => import(mainUrl);

// An import cannot be a getter, so a member that we lack is a proxy that moves the job when used.
export function exported(name, key) {
  const module = builtins.get(name);
  const { get } = Object.getOwnPropertyDescriptor(module, key);
  if (!isTrap(get)) return module[key];
  const target = surface.members[name][key] === "+function" ? function () {}.bind(null) : {};
  return new Proxy(target, new Proxy({}, { get }));
}

function builtinText(name) {
  const exports = Object.entries(surface.members[name])
    .filter(([key, kind]) => kind.startsWith("+") && /^[\w$]+$/.test(key))
    .map(([key], index) =>
      `const _${index} = exported("${name}", "${key}"); export { _${index} as ${key} };`
    );
  return `import { builtins, exported } from "${FROM_SELF}";
    export default builtins.get("${name}");
    ${exports.join("")}`;
}

/** Call this last while building: our own modules cannot be imported afterwards. */
export function installImports() {
  setHook("resolve", resolveImport);
  setHook("load", loadImport);
  const sameInEveryJob = [...builtins.keys()].filter((name) => name !== "node:process");
  return Promise.all(sameInEveryJob.map((name) => evaluateModule(builtinText(name), name)));
}
