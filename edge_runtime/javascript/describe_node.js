// Run by Node in the default image: prints what it has, so that the edge can trap what it lacks.
// Each member is its type, after "+" if it is enumerable.
const fs = require("node:fs");
const util = require("node:util");

const OFFERED_MODULES = `assert assert/strict buffer console crypto events fs fs/promises module os
  path path/posix perf_hooks process readline readline/promises timers timers/promises url util`;
const OFFERED_CLASSES = `AbortController AbortSignal Buffer Crypto CryptoKey DOMException Event
  EventTarget Headers ReadableStream ReadableStreamDefaultController ReadableStreamDefaultReader
  Request Response SubtleCrypto TextDecoder TextEncoder URL URLSearchParams`.split(/\s+/);
const LANGUAGE = require("node:vm").runInNewContext("Object.getOwnPropertyNames(globalThis)");

function nameOf(key) {
  if (typeof key === "string") return key;
  const name = key.description.replace("Symbol.", "");
  return Symbol[name] === key ? `@@${name}` : undefined;
}

function ownMembers(object) {
  const members = Object.create(null);
  for (const key of Reflect.ownKeys(object)) {
    const { enumerable, value, get } = Object.getOwnPropertyDescriptor(object, key);
    if (nameOf(key)) {
      members[nameOf(key)] = (enumerable ? "+" : "") + (get ? "getter" : typeof value);
    }
  }
  return members;
}

function allMembers(object) {
  if (object === Object.prototype || object === Function.prototype) return {};
  return { ...allMembers(Object.getPrototypeOf(object)), ...ownMembers(object) };
}

const members = { globalThis: ownMembers(globalThis) };
for (const name of Object.keys(members.globalThis).filter((each) => /^[A-Z]/.test(each))) {
  const value = globalThis[name];
  if (Object(value) !== value || !(LANGUAGE.includes(name) || OFFERED_CLASSES.includes(name))) {
    continue;
  }
  members[name] = ownMembers(value);
  if (value.prototype) members[`${name}.prototype`] = ownMembers(value.prototype);
}
for (const name of OFFERED_MODULES.split(/\s+/)) {
  members[`node:${name}`] = ownMembers(require(name));
}

const parts = {
  "EventEmitter.prototype": require("node:events").prototype,
  "fs.constants": fs.constants,
  "fs.realpath": fs.realpath,
  "fs.realpathSync": fs.realpathSync,
  "util.inspect": util.inspect,
  "util.types": util.types,
  TypedArray: Object.getPrototypeOf(Uint8Array),
  "TypedArray.prototype": Object.getPrototypeOf(Uint8Array.prototype),
};
for (const [name, part] of Object.entries(parts)) members[name] = ownMembers(part);

const instances = {
  Hash: require("node:crypto").createHash("md5"),
  Hmac: require("node:crypto").createHmac("md5", ""),
  Immediate: setImmediate(() => {}),
  Timeout: setTimeout(() => {}),
  Stats: fs.statSync("/"),
  "fs.ReadStream": fs.createReadStream(__filename),
  module,
  require,
  performance,
  "process.stdin": process.stdin,
  "process.stdout": process.stdout,
  "readline.Interface": require("node:readline").createInterface({ input: process.stdin }),
};
for (const [name, instance] of Object.entries(instances)) members[name] = allMembers(instance);

console.log(
  JSON.stringify({
    executable: process.execPath,
    environment: Object.keys(process.env).sort(),
    modules: require("node:module").builtinModules,
    members,
  }),
);
