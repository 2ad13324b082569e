// Evaluated once, when the engine is built. Each job starts from that state, at the "start" hook.
import { Buffer } from "./buffer.js";
import { asJavaScript, compileCommonJs, runCommonJsMain } from "./commonjs.js";
import {
  decodeUtf8,
  lacks,
  perform,
  promiseState,
  readMain,
  runMicrotasks,
  setHook,
} from "./engine.js";
import { importMain, installImports, runEsModuleMain } from "./es_modules.js";
import { callHandler, defaultOf } from "./handler.js";
import { process, report, runToTheEnd, uncaught } from "./lifecycle.js";
import { installNodeLibrary } from "./node_library.js";

let completion;

const { parse } = JSON;

function runHandler(exported) {
  const deliver = (json) => perform("deliver_value", [], json);
  const call = parse(decodeUtf8(perform("read_call")));
  return callHandler(exported, call, { process, Buffer, report, deliver });
}

function runProgram() {
  const source = asJavaScript(readMain());
  if (source.format === "json") lacks("a JSON file as a program");
  const body = source.format === "module" ? undefined : compileCommonJs(source);
  if (body) {
    const exports = runCommonJsMain(source.path, body);
    if (source.callsHandler) runHandler(defaultOf(exports));
    return;
  }
  completion = runEsModuleMain(source);
  completion.then(
    source.callsHandler ? async () => runHandler((await importMain()).default) : undefined,
    (error) => uncaught(error, "unhandledRejection"),
  );
  runMicrotasks(); // Node runs a module from a microtask, so these come before the first tick
}

const isUnsettled = () => completion !== undefined && promiseState(completion) === "pending";

installNodeLibrary();
setHook("start", () => runToTheEnd(runProgram, isUnsettled));
await null; // the built-in modules import from ours, which must have finished loading
await installImports();
