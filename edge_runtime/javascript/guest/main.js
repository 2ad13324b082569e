// Evaluated once, when the engine is built. Each job starts from that state, at the "start" hook.
import { compileCommonJs, runCommonJsMain } from "./commonjs.js";
import { lacks, promiseState, readMain, runMicrotasks, setHook } from "./engine.js";
import { installImports, runEsModuleMain } from "./es_modules.js";
import { runToTheEnd, uncaught } from "./lifecycle.js";
import { installNodeLibrary } from "./node_library.js";

let completion;

function runProgram() {
  const source = readMain();
  if (source.format === "json") lacks("a JSON file as a program");
  const body = source.format === "module" ? undefined : compileCommonJs(source);
  if (body) {
    runCommonJsMain(source.path, body);
    return;
  }
  completion = runEsModuleMain(source);
  completion.catch((error) => uncaught(error, "unhandledRejection"));
  runMicrotasks(); // Node runs a module from a microtask, so these come before the first tick
}

const isUnsettled = () => completion !== undefined && promiseState(completion) === "pending";

installNodeLibrary();
setHook("start", () => runToTheEnd(runProgram, isUnsettled));
await null; // the built-in modules import from ours, which must have finished loading
await installImports();
