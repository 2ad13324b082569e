// What stat and readdir return.
import { define } from "./conformance.js";

const TYPE_BITS = 0o170000;
const TYPES = {
  isFile: 0o100000,
  isDirectory: 0o040000,
  isSymbolicLink: 0o120000,
  isFIFO: 0o010000,
  isCharacterDevice: 0o020000,
  isBlockDevice: 0o060000,
  isSocket: 0o140000,
};
const DIRENT_TYPE = Symbol("type");
const DIRENT_TYPES = Object.values(TYPES); // Node numbers them from 1, in this order

export class Stats {
  mode;
  uid = 1000;
  gid = 1000;
  ino;
  size;
  atimeMs;
  mtimeMs;

  constructor(fields) {
    [this.mode, this.size, this.ino, this.atimeMs, this.mtimeMs] = fields;
  }

  get atime() {
    return new Date(Math.round(this.atimeMs));
  }

  get mtime() {
    return new Date(Math.round(this.mtimeMs));
  }
}

export class Dirent {
  constructor(name, mode, parentPath) {
    this.name = name;
    this.parentPath = parentPath;
    this[DIRENT_TYPE] = DIRENT_TYPES.indexOf(mode & TYPE_BITS) + 1;
  }
}

for (const [name, bits] of Object.entries(TYPES)) {
  define(Stats.prototype, name, function () {
    return (this.mode & TYPE_BITS) === bits;
  });
  define(Dirent.prototype, name, function () {
    return DIRENT_TYPES[this[DIRENT_TYPE] - 1] === bits;
  });
}
