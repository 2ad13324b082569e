import { decodeUtf8, evaluateScript, lacks, perform, print, setHook } from "./engine.js";

const line = (fd) => (...values) => print(fd, `${values.map(String).join(" ")}\n`);
globalThis.console = { log: line(1), error: line(2) };

function checked(reply) {
  if (reply?.failure) throw Object.assign(new Error(reply.failure), { code: reply.failure });
  return reply;
}
const fs = {
  readFileSync: (path) => decodeUtf8(checked(perform("read_file", [path]))),
  writeFileSync: (path, text) => checked(perform("write_file", [path, 22, 0o666], text)),
  appendFileSync: (path, text) => checked(perform("write_file", [path, 38, 0o666], text)),
};
const require = (name) => (name.replace("node:", "") === "fs" ? fs : lacks(name));

setHook("start", () => {
  const [{ path, text }] = perform("start");
  try {
    evaluateScript(`(function (require) {${text}\n})`, path)(require);
  } catch (error) {
    print(2, `${error}\n${error.stack}`);
    perform("end", [1]);
  }
});
