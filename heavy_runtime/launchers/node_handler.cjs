// Preloaded, this calls the program's handler once Node itself has run the main module.
const { Buffer } = require("node:buffer");
const { existsSync, readFileSync, unlinkSync, writeFileSync } = require("node:fs");
const process = require("node:process");
const { pathToFileURL } = require("node:url");
const { inspect, types } = require("node:util");

const CALL = "/.twolane-job/call.json";
const VALUE = "/.twolane-job/value.json";

function report(error) {
  const text = `${types.isNativeError(error) ? "" : "Uncaught "}${inspect(error, { depth: 5 })}`;
  const ourFrame = new RegExp(`\\n +at [^\\n]*${__dirname}/[^\\n{]*[^\\n{ ]`, "g");
  process.stderr.write(`${text.replace(ourFrame, "")}\n`);
}

async function callWhenLoaded(mainUrl, call) {
  const { callHandler, defaultOf } = process.features.require_module
    ? require("./handler.mjs")
    : await import("./handler.mjs");
  await new Promise((resolve) => process.nextTick(resolve)); // Node runs the main module meanwhile
  const lane = { process, Buffer, report, deliver: (json) => writeFileSync(VALUE, json) };
  const commonJs = process.mainModule;
  if (commonJs) {
    if (commonJs.loaded) await callHandler(defaultOf(commonJs.exports), call, lane);
    return;
  }
  // This joins the import that Node has begun, and Node reports its failure.
  const namespace = await import(mainUrl).catch(() => undefined);
  if (namespace) await callHandler(namespace.default, call, lane);
}

if (existsSync(CALL)) {
  const call = JSON.parse(readFileSync(CALL, "utf8"));
  unlinkSync(CALL); // workers and forks inherit the preload, and must not call the handler again
  // The job ends by `process.exit`, which would drop output that still waits for room in a pipe.
  for (const stream of [process.stdout, process.stderr]) stream._handle?.setBlocking(true);
  callWhenLoaded(pathToFileURL(process.argv[1]).href, call);
}
