// The crypto module.
import { bytesFrom, toBuffer } from "./buffer.js";
import { lacks, unsupported } from "./engine.js";
import { codedError } from "./errors.js";
import * as web from "./web_crypto.js";
import { viewOf } from "./web_idl.js";

const ALGORITHMS = /^(md5|sha-?(1|224|256|384|512)|sha3-(256|384|512))$/i;
const RANDOM_INT_RANGE = 2 ** 48;

function algorithmNamed(name) {
  if (typeof name !== "string" || !ALGORITHMS.test(name)) lacks(`the hash ${name}`);
  return name.toLowerCase().replace("sha-", "sha");
}

function copyOf(data, encoding) {
  if (typeof data === "string") return bytesFrom(data, encoding);
  return ArrayBuffer.isView(data) ? viewOf(data).slice() : unsupported("a hash");
}

// The host keeps no state for a hash: it gets all of the input at the end.
class Digester {
  #algorithm;
  #key;
  #pieces = [];

  constructor(algorithm, key) {
    this.#algorithm = algorithmNamed(algorithm);
    this.#key = key;
  }

  #unfinished() {
    if (this.#pieces) return this.#pieces;
    if (this.#key) unsupported("an HMAC");
    throw codedError(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
  }

  update(data, encoding) {
    this.#unfinished().push(copyOf(data, encoding));
    return this;
  }

  digest(encoding) {
    const digest = toBuffer(web.digestOf(this.#algorithm, this.#unfinished(), this.#key));
    this.#pieces = undefined;
    return encoding === undefined ? digest : digest.toString(encoding);
  }
}

export class Hash extends Digester {}
export class Hmac extends Digester {}

function randomInt(...bounds) {
  const [min, max] = bounds.length === 1 ? [0, ...bounds] : bounds;
  const range = max - min;
  const areValid = bounds.length <= 2 && bounds.every(Number.isSafeInteger);
  if (!areValid || !(range > 0 && range < RANDOM_INT_RANGE)) unsupported("crypto.randomInt");
  const unbiased = RANDOM_INT_RANGE - (RANDOM_INT_RANGE % range);
  while (true) {
    const drawn = web.randomBytes(6).reduce((number, byte) => number * 256 + byte, 0);
    if (drawn < unbiased) return min + (drawn % range);
  }
}

function timingSafeEqual(first, second) {
  const [a, b] = [first, second].map((each) => viewOf(each) ?? unsupported("timingSafeEqual"));
  if (a.length === b.length) return web.sameBytes(a, b);
  const error = new RangeError("Input buffers must have the same byte length");
  throw Object.assign(error, { code: "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH" });
}

export const nodeCrypto = {
  createHash: (algorithm, options) =>
    options === undefined ? new Hash(algorithm) : unsupported("crypto.createHash"),
  createHmac: (algorithm, key, options) =>
    options === undefined ? new Hmac(algorithm, copyOf(key)) : unsupported("crypto.createHmac"),
  randomBytes: (count, callback) =>
    callback === undefined && Number.isInteger(count)
      ? toBuffer(web.randomBytes(count))
      : unsupported("crypto.randomBytes"),
  randomUUID: (options) =>
    options === undefined ? web.randomUUID() : unsupported("crypto.randomUUID"),
  randomInt,
  timingSafeEqual,
  getRandomValues: web.getRandomValues,
  subtle: web.crypto.subtle,
  webcrypto: web.crypto,
};
