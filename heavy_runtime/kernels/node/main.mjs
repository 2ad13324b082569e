// The kernel for JavaScript and TypeScript: take a request, run its code, say how it ended.

import { writeFileSync } from "node:fs";
import modules from "node:module";
import { Socket } from "node:net";
import process from "node:process";
import { createInterface } from "node:readline";
import { inspect, types } from "node:util";
import { evaluate } from "./evaluation.mjs";
import { splitImports } from "./module_syntax.mjs";

const MAX_DISPLAY_BYTES = 8 << 20;
const MOST_ERROR_CHARACTERS = 200_000;
const OWN_FRAME = /\n +at .*(?:\/\.twolane\/|node:|evalmachine|new Promise \().*?( \{)?$/gm;

const [language, requests, events] = process.argv.splice(2);
const { stringify, parse } = JSON;
let count = 0;
let failCell = null; // while one runs

function send(event) {
  writeFileSync(Number(events), `\n${stringify(event)}\n`);
}

async function run(code) {
  const script = language === "typescript"
    ? modules.stripTypeScriptTypes(code, { mode: "transform" })
    : code;
  const { imports, body } = splitImports(script);
  const source = `\n//# sourceURL=cell-${++count}`;
  if (imports) await evaluate(imports);
  return evaluate(body + source);
}

function display(value) {
  const inOnePiece = { breakLength: Infinity, maxStringLength: null };
  const formats = { "text/plain": inspect(value, typeof value === "string" ? inOnePiece : {}) };
  if (Array.isArray(value) || value?.constructor === Object) {
    try {
      formats["application/json"] = parse(stringify(value));
    } catch {
      // It has a cycle or a BigInt, and the text must do.
    }
  }
  let room = MAX_DISPLAY_BYTES;
  for (const [name, each] of Object.entries(formats)) {
    if ((room -= new Blob([stringify(each)]).size) < 0) {
      delete formats[name];
      console.error(`A display's ${name} is left out: the limit is 8 MiB.`);
    }
  }
  if (formats["text/plain"]) send({ display: { formats, is_value: true } });
}

function described(error) {
  const [name, value, traceback] = (
    types.isNativeError(error) || error instanceof Error
      ? [error.name, error.message, inspect(error).replace(OWN_FRAME, "$1")]
      : ["Error", typeof error === "string" ? error : inspect(error), `Uncaught ${inspect(error)}`]
  ).map((each) => String(each).slice(0, MOST_ERROR_CHARACTERS));
  return { name, value, traceback };
}

async function serve({ code, env }) {
  const before = Object.keys(env).map((name) => [name, process.env[name]]);
  Object.assign(process.env, env);
  let error = null;
  try {
    const failed = new Promise((_, reject) => failCell = reject);
    send({ begun: true });
    const value = await Promise.race([failed, run(code)]);
    if (value !== undefined) display(value);
  } catch (thrown) {
    error = described(thrown);
  }
  failCell = null;
  await new Promise(setImmediate); // for a rejection that nothing handles to be reported
  for (const [name, value] of before) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  send({ done: true, error });
}

// Otherwise Node queues what a full pipe refuses, and the end of a cell overtakes its output.
for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true);
globalThis.require = modules.createRequire(`${process.cwd()}/`);
process.on("SIGINT", () => failCell?.(new Error("The code was interrupted.")));
process.on("uncaughtException", (error) => console.error(described(error).traceback));

const input = new Socket({ fd: Number(requests), writable: false });
for await (const line of createInterface({ input })) await serve(parse(line));
