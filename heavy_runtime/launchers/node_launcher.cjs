// Preloaded, this lets `node /workspace/main.js` (or .ts) run a job's code, which is no such file.
// Node itself still chooses between CommonJS and ES module, and no frame of ours is on the stack
// when the code runs. Workers and forks inherit the preload, so they find the program too.
const { Buffer } = require("node:buffer");
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const vm = require("node:vm");

const IS_TYPESCRIPT = fs.existsSync("/.twolane-job/main.ts");
const NAME = IS_TYPESCRIPT ? "main.ts" : "main.js";
const SOURCE = `/.twolane-job/${NAME}`;
const MAIN = `/workspace/${NAME}`;
const MAIN_URL = `file://${MAIN}`;
const written = fs.readFileSync(SOURCE, "utf8");
const source = IS_TYPESCRIPT ? transformed(written) : written;

// Node would do this itself, but would then look on the disk for the line to show above an error.
function transformed(text) {
  let code;
  try {
    const options = { mode: "transform", sourceMap: true, sourceUrl: MAIN_URL };
    code = Module.stripTypeScriptTypes(text, options);
  } catch {
    return undefined;
  }
  const mapStart = code.lastIndexOf(",") + 1; // the code ends in its map, as a data URL
  const map = JSON.parse(Buffer.from(code.slice(mapStart), "base64"));
  const withText = Buffer.from(JSON.stringify({ ...map, sourcesContent: [text] }));
  return code.slice(0, mapStart) + withText.toString("base64");
}

function namesMain(request, directory) {
  return /^\.{0,2}\//.test(request) && path.resolve(directory, request) === MAIN;
}

// Answers the loader's one call about MAIN, after which the program sees the real `fs`.
function answerOnce(name, answer) {
  const real = fs[name];
  fs[name] = (file, ...rest) => {
    if (file !== MAIN) return real(file, ...rest);
    fs[name] = real;
    return answer;
  };
}

function findMain() {
  const findPath = Module._findPath;
  Module._findPath = (request, paths, ...rest) => {
    const directory = paths?.[0] ?? "/";
    if (namesMain(request, directory)) return MAIN;
    const found = findPath(request, paths, ...rest);
    return !found && namesMain(`${request}.js`, directory) ? MAIN : found;
  };
  answerOnce("realpathSync", MAIN);
}

function compilesAsCommonJs() {
  try {
    vm.compileFunction(source, ["exports", "require", "module", "__filename", "__dirname"]);
    return true;
  } catch {
    return false;
  }
}

function outOfTrace(step) {
  try {
    return step();
  } catch (error) {
    const lines = String(error.stack).split("\n");
    error.stack = lines.filter((line) => !line.includes(__filename)).join("\n");
    throw error;
  }
}

function loadMainThroughHooks() {
  const hooks = Module.registerHooks({
    resolve(specifier, context, nextResolve) {
      const url = /^(\.{0,2}\/|file:)/.test(specifier) && URL.parse(specifier, context.parentURL);
      if (url?.href === MAIN_URL) return { url: MAIN_URL, shortCircuit: true };
      return outOfTrace(() => nextResolve(specifier, context));
    },
    load(url, context, nextLoad) {
      if (url !== MAIN_URL) return outOfTrace(() => nextLoad(url, context));
      if (source === undefined) { // Node fails at it in turn, and says why
        return { format: "module-typescript", source: written, shortCircuit: true };
      }
      if ([...context.conditions].includes("import")) {
        return { format: "module", source, shortCircuit: true };
      }
      // Node tries CommonJS first, and comes back to import the code if that does not compile.
      const compiles = compilesAsCommonJs();
      if (compiles) hooks.deregister();
      // Left to choose the format of TypeScript, Node would transform it a second time.
      const bySyntax = compiles ? "commonjs" : "module";
      const format = IS_TYPESCRIPT
        ? context.format?.replace(/-?typescript$/, "") || bySyntax
        : context.format;
      return { format, source, shortCircuit: true };
    },
  });
}

findMain();
if (Module.registerHooks) loadMainThroughHooks();
else answerOnce("readFileSync", source ?? written); // before Node 22.15, and so for CommonJS only
