// The fs module in its three styles: synchronous, with callbacks and with promises.
import { lacks, unsupported } from "./engine.js";
import { later, performInBackground } from "./event_loop.js";
import { fileURLToPath } from "./file_urls.js";
import { Dirent, Stats } from "./fs_entries.js";
import { onlySynchronous, planReading, synchronous } from "./fs_sync.js";
import { FileStream } from "./input_streams.js";
import { requireCallback } from "./tasks.js";
import { URL } from "./url.js";

const constants = { __proto__: null, F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1, COPYFILE_EXCL: 1 };

/** The first argument may be a URL in place of a path. */
function withPath(args) {
  if (args[0] instanceof URL) args[0] = fileURLToPath(args[0]);
  return args;
}

function settle(work, succeed, fail) {
  let result;
  try {
    result = work();
  } catch (error) {
    fail(error);
    return;
  }
  succeed(result);
}

function start(name, args, succeed, fail) {
  // Where Node's asynchronous functions differ from their synchronous twins.
  if (name === "readdir" && args[1]?.recursive) lacks("an asynchronous recursive listing");
  if (args[1]?.throwIfNoEntry === false) lacks("throwIfNoEntry in an asynchronous call");
  if (name === "readFile") {
    const [request, finish] = planReading(...args);
    performInBackground(
      "read_file",
      request,
      "",
      (reply) => settle(() => finish(reply), succeed, fail),
    );
  } else {
    // Only the news waits, since a program may change its arguments or exit in the meantime.
    const report = (outcome) => (value) => later(() => outcome(value));
    settle(() => synchronous[name](...args), report(succeed), report(fail));
  }
}

function withCallback(name, args) {
  const callback = requireCallback(args.pop(), `fs.${name}`);
  const succeed = (result) => (result === undefined ? callback(null) : callback(null, result));
  start(name, args, succeed, (error) => {
    error.stack = `Error: ${error.message}`;
    callback(error);
  });
}

function openForStream(path) {
  try {
    return onlySynchronous.open(...withPath([path, "r"]));
  } catch {
    return lacks("a stream of a file that cannot be opened");
  }
}

function createReadStream(path, options = {}) {
  const { encoding, ...others } = typeof options === "string" ? { encoding: options } : options;
  if (Object.keys(others).length) unsupported("fs.createReadStream");
  const stream = new FileStream(openForStream(path));
  return encoding ? stream.setEncoding(encoding) : stream;
}

const withName = (name, method) => Object.defineProperty(method, "name", { value: name });

export const fsPromises = { constants };
export const fs = { constants, promises: fsPromises, Stats, Dirent, createReadStream };

for (const [name, method] of Object.entries({ ...synchronous, ...onlySynchronous })) {
  fs[`${name}Sync`] = withName(`${name}Sync`, (...args) => method(...withPath(args)));
}
for (const name of Object.keys(synchronous)) {
  fs[name] = withName(name, (...args) => withCallback(name, withPath(args)));
  fsPromises[name] = withName(name, (...args) => {
    return new Promise((resolve, reject) => start(name, withPath(args), resolve, reject));
  });
}
