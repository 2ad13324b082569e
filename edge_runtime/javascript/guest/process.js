// The members of `process` that describe the job.
import { define } from "./conformance.js";
import { lacks, perform, unsupported } from "./engine.js";
import { systemCall, workingDirectory } from "./fs_calls.js";
import { process } from "./lifecycle.js";
import { stderr, stdin, stdout } from "./stdio.js";
import surface from "./surface.js";
import { nextTick } from "./tasks.js";
import { now } from "./timers.js";

const USER_ID = 1000;
const PROXY = /^(https?|no|node_use_env)_proxy$/i;
const { executable, environment: fromImage } = surface;
let variables;

// A container has more variables than the job's own, and only a container knows their values.
function known(name) {
  variables ??= perform("environment");
  const containersOwn = fromImage.includes(name) || (typeof name === "string" && PROXY.test(name));
  if (!Object.hasOwn(variables, name) && containersOwn) lacks(`process.env.${name}`);
  return variables;
}

const env = new Proxy(
  {},
  {
    get: (_, name) => known(name)[name],
    has: (_, name) => name in known(name),
    getOwnPropertyDescriptor: (_, name) => Object.getOwnPropertyDescriptor(known(name), name),
    deleteProperty: (_, name) => delete known(name)[name],
    set(_, name, value) {
      if (["TZ", "FORCE_COLOR", ""].includes(name)) lacks(`a change to process.env.${name}`);
      variables ??= perform("environment");
      variables[name] = `${value}`;
      return true;
    },
    defineProperty: () => lacks("a property defined on process.env"),
    ownKeys: () => lacks("the whole environment of a container"),
  },
);

function hrtime(since = [0, 0]) {
  if (!Array.isArray(since) || since.length !== 2) unsupported("process.hrtime");
  const nanoseconds = Math.round(now() * 1e6) - since[0] * 1e9 - since[1];
  return [Math.floor(nanoseconds / 1e9), nanoseconds % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(now() * 1e6));

Object.assign(process, {
  execArgv: [],
  platform: "linux",
  env,
  stdin,
  stdout,
  stderr,
  nextTick,
  hrtime,
  uptime: () => now() / 1000,
  getuid: () => USER_ID,
  geteuid: () => USER_ID,
  getgid: () => USER_ID,
  getegid: () => USER_ID,
  cwd: () => workingDirectory.path,
  chdir(path) {
    const details = { syscall: "chdir", path: workingDirectory.path, dest: path };
    workingDirectory.path = systemCall("chdir", [path], details);
  },
});
Object.defineProperty(process, Symbol.toStringTag, { value: "process", writable: true });
Object.defineProperty(process, "argv", {
  get() {
    process.argv = [executable, ...perform("arguments")];
    return process.argv;
  },
  set: (argv) => define(process, "argv", argv, true),
  configurable: true,
});

export { process };
