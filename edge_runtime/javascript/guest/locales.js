// The engine has no locale data, so what depends on it moves the job.
import { install, setTrap } from "./conformance.js";
import { lacks } from "./engine.js";

// Unicode's default order for the part of ASCII that has one. Case only breaks ties.
const ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
const ORDERED = /^[\t-\r -~]*$/;
const ranks = new Uint8Array(128);
for (const [rank, character] of [...ORDER].entries()) {
  ranks[character.charCodeAt(0)] = rank;
  ranks[character.toUpperCase().charCodeAt(0)] = rank;
}

function collate(left, right) {
  const shared = Math.min(left.length, right.length);
  let byCase = 0;
  for (let index = 0; index < shared; index++) {
    const a = left.charCodeAt(index);
    const b = right.charCodeAt(index);
    if (ranks[a] !== ranks[b]) return ranks[a] < ranks[b] ? -1 : 1;
    byCase ||= b - a;
  }
  return Math.sign(left.length - right.length || byCase);
}

export function installLocales() {
  const TypedArray = Object.getPrototypeOf(Uint8Array);
  for (const { name, prototype } of [Number, BigInt, Date, String, Array, TypedArray]) {
    for (const key of Object.getOwnPropertyNames(prototype)) {
      if (key.startsWith("toLocale")) setTrap(prototype, key, `${name}.prototype.${key}`);
    }
  }
  install(String.prototype, {
    localeCompare(other, ...settings) {
      const [left, right] = [`${this}`, `${other}`];
      const plain = settings.every((setting) => setting === undefined);
      if (!plain || !ORDERED.test(left + right)) lacks("localeCompare beyond plain ASCII");
      return collate(left, right);
    },
  });
}
