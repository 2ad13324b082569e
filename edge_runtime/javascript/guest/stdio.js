// process.stdin, stdout and stderr, which are pipes.
import { bytesFrom } from "./buffer.js";
import { print } from "./engine.js";
import { EventEmitter } from "./events.js";
import { InputStream } from "./input_streams.js";
import { nextTick } from "./tasks.js";

export class OutputStream extends EventEmitter {
  writable = true;

  constructor(fd) {
    super();
    this.fd = fd;
  }

  write(chunk, encoding, callback) {
    if (typeof chunk === "string" && encoding === undefined) print(this.fd, chunk);
    else print(this.fd, bytesFrom(chunk, typeof encoding === "function" ? undefined : encoding));
    const done = typeof encoding === "function" ? encoding : callback;
    if (done) nextTick(done, null);
    return true;
  }
}

export const stdin = new InputStream();
export const stdout = new OutputStream(1);
export const stderr = new OutputStream(2);
