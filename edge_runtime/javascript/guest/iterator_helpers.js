// When the engine closes an iterator helper, it fails if the iterator beneath has no `return`.
import { isObject } from "./classes.js";
import { install } from "./conformance.js";

function closable(iterator) {
  if (typeof iterator?.next !== "function" || iterator.return) return iterator;
  return { next: iterator.next.bind(iterator), return: () => ({ value: undefined, done: true }) };
}

export function installIteratorHelpers() {
  const { prototype } = Iterator;
  for (const name of ["map", "filter", "take", "drop"]) {
    const helper = prototype[name];
    install(prototype, {
      [name](argument) {
        return helper.call(closable(this), argument);
      },
    });
  }
  const { flatMap } = prototype;
  install(prototype, {
    flatMap(expand) {
      function expandClosably(value, index) {
        const inner = expand(value, index);
        return isObject(inner) ? closable(inner[Symbol.iterator]?.() ?? inner) : inner;
      }
      return flatMap.call(closable(this), typeof expand === "function" ? expandClosably : expand);
    },
  });
}
