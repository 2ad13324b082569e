// The synchronous functions of fs, by their names without "Sync".
import { bytesFrom, toBuffer } from "./buffer.js";
import { encodingNamed } from "./encodings.js";
import { decodeUtf8, lacks, perform, unsupported } from "./engine.js";
import { checked, systemCall, systemError } from "./fs_calls.js";
import { Dirent, Stats } from "./fs_entries.js";
import { join, resolve } from "./path.js";

const [READ, WRITE, CREATE, EXCLUSIVE, TRUNCATE, APPEND] = [1, 2, 4, 8, 16, 32];
const BY_LETTER = { r: READ, w: WRITE | CREATE | TRUNCATE, a: WRITE | CREATE | APPEND };
const NAME_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

function flagsFor(flag) {
  const [, letter, exclusive, both] = /^(?!rx)([rwa])(x?)(\+?)$/.exec(flag) ??
    lacks(`the flag ${flag}`);
  return BY_LETTER[letter] | (exclusive && EXCLUSIVE) | (both && READ | WRITE);
}

const named = (path) => (typeof path === "string" ? path : lacks("a path that is not a string"));
const numbered = (fd) => (typeof fd === "number" ? fd : unsupported("fs"));
const fileOf = (file) => (typeof file === "number" ? file : named(file));
const positionOf = (position) => (position === -1 ? null : (position ?? null));

/** The options over their defaults. Any that we do not know moves the job. */
function optionsOf(given, defaults) {
  if (given === undefined || given === null) return defaults;
  if (typeof given !== "string" && typeof given !== "object") unsupported("fs");
  const options = { ...defaults };
  for (
    const [name, value] of Object.entries(typeof given === "string" ? { encoding: given } : given)
  ) {
    if (value === undefined || value === null) continue;
    if (!Object.hasOwn(defaults, name)) lacks(`the option ${name} of fs`);
    if (typeof defaults[name] === "boolean" && typeof value !== "boolean") unsupported("fs");
    options[name] = value;
  }
  return options;
}

function requireUtf8(encoding) {
  if (encodingNamed(encoding) !== encodingNamed("utf8")) lacks(`file names in ${encoding}`);
}

const onPath = (name, syscall, path, ...rest) =>
  systemCall(name, [named(path), ...rest], { syscall, path });

const onPaths = (name, syscall, path, dest, ...rest) =>
  systemCall(name, [named(path), named(dest), ...rest], { syscall, path, dest });

/** The arguments of the host's `read_file`, and what turns its reply into the result. */
export function planReading(file, given) {
  const { encoding, flag } = optionsOf(given, { encoding: null, flag: "r" });
  if (flag !== "r") unsupported("fs.readFile");
  const decode = encoding ? encodingNamed(encoding).decode : toBuffer;
  const finish = (reply) => {
    const isOpen = typeof file === "number" || reply.failure === "EISDIR";
    if (isOpen && reply.failure === "EBADF") unsupported("fs.readFile");
    return decode(checked(reply, isOpen ? { syscall: "read" } : { syscall: "open", path: file }));
  };
  return [[fileOf(file)], finish];
}

function writeWhole(file, data, given, defaultFlag) {
  const defaults = { encoding: "utf8", mode: 0o666, flag: defaultFlag, flush: false };
  const { encoding, mode, flag } = optionsOf(given, defaults);
  const content = typeof data === "string" && encoding === "utf8"
    ? data
    : bytesFrom(data, encoding);
  const reply = perform("write_file", [fileOf(file), flagsFor(flag), mode], content);
  const isOpen = typeof file === "number" || reply?.failure === "EBADF";
  checked(reply, isOpen ? { syscall: "write" } : { syscall: "open", path: file });
}

function statPath(syscall, path, given) {
  const { throwIfNoEntry, bigint } = optionsOf(given, { throwIfNoEntry: true, bigint: false });
  if (bigint) lacks("the option bigint of fs");
  const reply = perform("stat", [named(path), syscall === "stat"]);
  if (!throwIfNoEntry && ["ENOENT", "ENOTDIR"].includes(reply.failure)) return undefined;
  return new Stats(checked(reply, { syscall, path }));
}

const direntsIn = (path) =>
  onPath("list_directory", "scandir", path).map(([name, mode]) => new Dirent(name, mode, path));

// Returns the first directory that it made.
function makeWithParents(path, mode, requested) {
  let failure = perform("mkdir", [path, mode])?.failure;
  let first;
  if (failure === "ENOENT" && path.lastIndexOf("/") > 0) {
    first = makeWithParents(path.slice(0, path.lastIndexOf("/")), mode, requested);
    failure = perform("mkdir", [path, mode])?.failure;
  }
  if (!failure) return first ?? path;
  if (failure === "EEXIST" && statPath("stat", path).isDirectory()) return first;
  throw systemError(failure, { syscall: "mkdir", path: requested });
}

function removeTree(path, isDirectory) {
  const require = (reply) => (reply?.failure ? lacks("Node's error from fs.rm") : reply);
  if (isDirectory) {
    for (const [name, mode] of require(perform("list_directory", [path]))) {
      removeTree(`${path}/${name}`, new Dirent(name, mode).isDirectory());
    }
  }
  require(perform(isDirectory ? "rmdir" : "unlink", [path]));
}

function spanOf(buffer, offset = 0, length = buffer.length - offset) {
  const fits = Number.isInteger(offset) && Number.isInteger(length) && offset >= 0 && length >= 0;
  if (!(buffer instanceof Uint8Array && fits && offset + length <= buffer.length)) {
    unsupported("fs");
  }
  return buffer.subarray(offset, offset + length);
}

export const synchronous = {
  readFile(file, options) {
    const [args, finish] = planReading(file, options);
    return finish(perform("read_file", args));
  },
  writeFile: (file, data, options) => writeWhole(file, data, options, "w"),
  appendFile: (file, data, options) => writeWhole(file, data, options, "a"),
  copyFile(source, target, mode = 0) {
    if (mode !== 0 && mode !== 1) unsupported("fs.copyFile");
    onPaths("copy_file", "copyfile", source, target, flagsFor(mode ? "wx" : "w"));
  },
  truncate(path, size = 0) {
    onPath("truncate", "open", path, size);
  },
  stat: (path, options) => statPath("stat", path, options),
  lstat: (path, options) => statPath("lstat", path, options),
  access(path, mode = 0) {
    onPath("access", "access", path, mode >= 0 && mode <= 7 ? mode : unsupported("fs.access"));
  },
  chmod(path, mode) {
    onPath(
      "chmod",
      "chmod",
      path,
      typeof mode === "string" && /^[0-7]+$/.test(mode) ? Number.parseInt(mode, 8) : mode,
    );
  },
  readdir(path, given) {
    const defaults = { encoding: "utf8", withFileTypes: false, recursive: false };
    const { encoding, withFileTypes, recursive } = optionsOf(given, defaults);
    requireUtf8(encoding);
    const found = direntsIn(path).map((entry) => [entry, entry.name]);
    for (const [entry, relative] of recursive ? found : []) {
      if (entry.isSymbolicLink()) lacks("a recursive listing through a link");
      if (!entry.isDirectory()) continue;
      for (const child of direntsIn(join(path, relative))) {
        found.push([child, `${relative}/${child.name}`]);
      }
    }
    return found.map(([entry, relative]) => (withFileTypes ? entry : relative));
  },
  mkdir(path, given) {
    const options = typeof given === "number" ? { mode: given } : given;
    const { recursive, mode } = optionsOf(options, { recursive: false, mode: 0o777 });
    if (recursive) return makeWithParents(named(path), mode, path);
    onPath("mkdir", "mkdir", path, mode);
    return undefined;
  },
  mkdtemp(prefix, options) {
    requireUtf8(optionsOf(options, { encoding: "utf8" }).encoding);
    const letter = () => NAME_LETTERS[Math.floor(Math.random() * NAME_LETTERS.length)];
    const path = named(prefix) + Array.from({ length: 6 }, letter).join("");
    return perform("mkdir", [path, 0o700])?.failure ? lacks("Node's error from fs.mkdtemp") : path;
  },
  rmdir(path, options) {
    optionsOf(options, {});
    onPath("rmdir", "rmdir", path);
  },
  rm(path, given) {
    const { recursive, force } = optionsOf(given, { recursive: false, force: false });
    const reply = perform("stat", [named(path), false]);
    if (force && reply.failure === "ENOENT") return;
    const isDirectory = new Stats(checked(reply, { syscall: "lstat", path })).isDirectory();
    if (isDirectory && !recursive) lacks("Node's error from fs.rm");
    removeTree(path, isDirectory);
  },
  unlink(path) {
    onPath("unlink", "unlink", path);
  },
  rename(source, target) {
    onPaths("rename", "rename", source, target);
  },
  symlink(target, path, type) {
    if (!["dir", "file", "junction"].includes(type ?? "file")) unsupported("fs.symlink");
    onPaths("symlink", "symlink", target, path);
  },
  readlink(path, options) {
    requireUtf8(optionsOf(options, { encoding: "utf8" }).encoding);
    return decodeUtf8(onPath("readlink", "readlink", path));
  },
  realpath(path, options) {
    requireUtf8(optionsOf(options, { encoding: "utf8" }).encoding);
    const reply = named(path).includes("..") ? undefined : perform("realpath", [resolve(path)]);
    return typeof reply === "string" ? reply : lacks("this use of fs.realpath");
  },
};

// These have no asynchronous twins here.
export const onlySynchronous = {
  exists: (path) => !perform("access", [named(path), 0])?.failure,
  open: (path, flag = "r", mode = 0o666) => onPath("open_file", "open", path, flagsFor(flag), mode),
  close(fd) {
    systemCall("close", [fd], { syscall: "close" });
  },
  fstat(fd, options) {
    optionsOf(options, {});
    return new Stats(systemCall("stat", [numbered(fd), true], { syscall: "fstat" }));
  },
  ftruncate(fd, size = 0) {
    systemCall("truncate", [numbered(fd), size], { syscall: "ftruncate" });
  },
  read(fd, buffer, offset, length, position) {
    const span = spanOf(buffer, offset, length);
    if (!buffer.length || (offset !== undefined && length === undefined)) {
      unsupported("fs.readSync");
    }
    const bytes = systemCall("read", [fd, span.length, positionOf(position)], { syscall: "read" });
    span.set(bytes);
    return bytes.length;
  },
  write(fd, data, ...rest) {
    const isText = typeof data === "string";
    const bytes = isText ? bytesFrom(data, rest[1]) : spanOf(data, rest[0], rest[1]);
    return systemCall("write", [fd, positionOf(rest[isText ? 0 : 2])], { syscall: "write" }, bytes);
  },
};
