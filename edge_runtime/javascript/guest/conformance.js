// Gives our objects exactly the members that Node's have. Those that we lack move the job.
import { lacks } from "./engine.js";
import surface from "./surface.js";

const opaque = new WeakMap();
const stateful = new WeakSet();
const traps = new WeakSet();

const keyFor = (name) => (name.startsWith("@@") ? Symbol[name.slice(2)] : name);

export const isTrap = (getter) => traps.has(getter);

export function setTrap(object, key, label, enumerable = false) {
  const get = () => lacks(label);
  // A program may have a global of its own by any name. Any other assignment is a setting.
  const set = object === globalThis ? (value) => define(object, key, value, true) : get;
  traps.add(get);
  Object.defineProperty(object, key, { get, set, enumerable, configurable: true });
}

export function define(object, key, value, enumerable = false) {
  Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true });
}

/** Add methods and accessors that are not enumerable, as built-in ones are not. */
export function install(object, members) {
  for (const key of Reflect.ownKeys(members)) {
    const member = Object.getOwnPropertyDescriptor(members, key);
    Object.defineProperty(object, key, { ...member, enumerable: false });
  }
}

/** For an object whose own members the surface lists under `owner`. */
export function conform(object, owner) {
  const members = surface.members[owner];
  const prefix = owner === "globalThis" ? "" : `${owner.replace("node:", "")}.`;
  for (const name of Object.getOwnPropertyNames(object)) {
    if (!Object.hasOwn(members, name)) Reflect.deleteProperty(object, name);
  }
  for (const [name, kind] of Object.entries(members)) {
    const key = keyFor(name);
    const enumerable = kind.startsWith("+");
    if (!key) continue;
    if (Object.hasOwn(object, key)) Reflect.defineProperty(object, key, { enumerable });
    else setTrap(object, key, prefix + name, enumerable);
  }
  return object;
}

/** For a prototype, where the surface lists all that a sample instance has or inherits. */
export function conformInstances(prototype, owner) {
  for (const name of Object.keys(surface.members[owner])) {
    const key = keyFor(name);
    if (key && !(key in prototype)) setTrap(prototype, key, `${owner}.${name}`);
  }
  hideInsides(prototype, owner);
}

/** Printing this object, or one that inherits from it, would show Node's own workings. */
export function hideInsides(object, label) {
  opaque.set(object, label);
}

/** What inherits from this prototype is more than its properties, to a comparison or a copy. */
export function markAsHavingState(prototype) {
  stateful.add(prototype);
}

export function hasHiddenState(object) {
  for (let owner = object; owner; owner = Object.getPrototypeOf(owner)) {
    if (stateful.has(owner) || opaque.has(owner)) return true;
  }
  return false;
}

export function requireShowable(object) {
  if (opaque.has(object)) lacks(`the insides of ${opaque.get(object)}`);
}
