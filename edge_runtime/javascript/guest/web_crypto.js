// The global `crypto`: random values, digests and HMAC.
import { kindOf } from "./classes.js";
import { hideInsides } from "./conformance.js";
import { encodingNamed } from "./encodings.js";
import { lacks, perform, unsupported } from "./engine.js";
import { later } from "./event_loop.js";
import { INSPECT, INTERNAL, joinBytes, membersOf, showAs, viewOf } from "./web_idl.js";

const MAX_RANDOM_VALUES_BYTES = 65536;
const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];
const USAGES = ["sign", "verify"];

export const randomBytes = (count) => (count ? perform("random_bytes", [count]) : new Uint8Array());

/** With a key, an HMAC. */
export const digestOf = (algorithm, pieces, key = undefined) =>
  perform("digest", [algorithm, key?.length ?? null], joinBytes(key ? [key, ...pieces] : pieces));

export const sameBytes = (a, b) =>
  a.length === b.length && a.reduce((differs, byte, index) => differs | (byte ^ b[index]), 0) === 0;

export function randomUUID() {
  const bytes = randomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return encodingNamed("hex").decode(bytes).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function getRandomValues(array) {
  const isIntegers = kindOf(array) === "TypedArray" && !/^Float/.test(array[Symbol.toStringTag]);
  if (!isIntegers || array.byteLength > MAX_RANDOM_VALUES_BYTES) unsupported("getRandomValues");
  viewOf(array).set(randomBytes(array.byteLength));
  return array;
}

const nameOf = (algorithm) => `${algorithm.name ?? algorithm}`.toUpperCase();
const bytesOf = (source) => viewOf(source) ?? unsupported("crypto.subtle");
// Node does this work on another thread, so the answer comes from the event loop.
const fromTheLoop = (value) => new Promise((resolve) => later(() => resolve(value)));

function hashName(algorithm) {
  const name = nameOf(algorithm);
  return HASHES.includes(name) ? name : lacks(`the hash ${name}`);
}

const hash = (name, data, key) =>
  digestOf(name.replace("SHA-", "sha"), [bytesOf(data)], key).slice();

let hmac;

export class CryptoKey {
  #secret;
  #hash;
  #allowed;
  #shown;

  static {
    hmac = (usage, algorithm, key, data) => {
      if (nameOf(algorithm) !== "HMAC" || !key.#allowed.includes(usage)) {
        unsupported(`crypto.subtle.${usage}`);
      }
      return hash(key.#hash, data, key.#secret);
    };
  }

  constructor(key, secret, hashedWith, extractable, usages) {
    if (key !== INTERNAL) unsupported("the constructor of CryptoKey");
    [this.#secret, this.#hash, this.#allowed] = [secret, hashedWith, usages];
    const algorithm = { name: "HMAC", length: secret.length * 8, hash: { name: hashedWith } };
    this.#shown = { extractable, algorithm, usages: [...usages] };
  }

  get type() {
    return "secret";
  }

  get extractable() {
    return this.#shown.extractable;
  }

  get algorithm() {
    return this.#shown.algorithm;
  }

  get usages() {
    return this.#shown.usages;
  }

  [INSPECT](depth, options) {
    if (depth < 0) lacks("the printed form of a deeply nested key");
    return showAs("CryptoKey", membersOf(this, ["type", ...Object.keys(this.#shown)]), options, 1);
  }
}

export class SubtleCrypto {
  constructor(key = undefined) {
    if (key !== INTERNAL) unsupported("the constructor of SubtleCrypto");
  }

  digest(algorithm, data) {
    return fromTheLoop(hash(hashName(algorithm), data).buffer);
  }

  importKey(format, data, algorithm, extractable, usages) {
    if (format !== "raw" || nameOf(algorithm) !== "HMAC") lacks("a key other than a raw HMAC key");
    const secret = bytesOf(data).slice();
    const known = USAGES.filter((usage) => usages.includes(usage));
    if (
      !secret.length || !known.length || known.length !== usages.length || "length" in algorithm
    ) {
      unsupported("crypto.subtle.importKey");
    }
    const hashedWith = hashName(algorithm.hash);
    return Promise.resolve(new CryptoKey(INTERNAL, secret, hashedWith, !!extractable, known));
  }

  sign(algorithm, key, data) {
    return fromTheLoop(hmac("sign", algorithm, key, data).buffer);
  }

  verify(algorithm, key, signature, data) {
    return fromTheLoop(sameBytes(hmac("verify", algorithm, key, data), bytesOf(signature)));
  }
}

const subtle = new SubtleCrypto(INTERNAL);

export class Crypto {
  constructor(key = undefined) {
    if (key !== INTERNAL) unsupported("the constructor of Crypto");
  }

  get subtle() {
    return subtle;
  }

  getRandomValues(array) {
    return this instanceof Crypto ? getRandomValues(array) : unsupported("getRandomValues");
  }

  randomUUID() {
    return this instanceof Crypto ? randomUUID() : unsupported("randomUUID");
  }
}

for (const { name, prototype } of [Crypto, SubtleCrypto]) hideInsides(prototype, name);

export const crypto = new Crypto(INTERNAL);
