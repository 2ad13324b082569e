// Engines agree on a sort only if its comparator is consistent, and many are not.
import { install } from "./conformance.js";
import { move } from "./engine.js";

// Below this length V8 extends the first run by binary insertion, which we follow call for call.
const SHORT = 64;

const TypedArrayPrototype = Object.getPrototypeOf(Uint8Array.prototype);
const { sort } = Array.prototype;
const { sort: sortTyped } = TypedArrayPrototype;

function sortShort(items, compare) {
  const count = items.length;
  if (count < 2) return items;
  const descends = +compare(items[1], items[0]) < 0;
  let sorted = 2;
  while (sorted < count && +compare(items[sorted], items[sorted - 1]) < 0 === descends) sorted++;
  for (let low = 0, high = sorted - 1; descends && low < high; low++, high--) {
    [items[low], items[high]] = [items[high], items[low]];
  }
  for (; sorted < count; sorted++) {
    const item = items[sorted];
    let low = 0;
    let high = sorted;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (+compare(item, items[middle]) < 0) high = middle;
      else low = middle + 1;
    }
    for (let index = sorted; index > low; index--) items[index] = items[index - 1];
    items[low] = item;
  }
  return items;
}

function requireConsistent(items, compare) {
  for (let index = 1; index < items.length; index++) {
    const before = items[index - 1];
    const after = items[index];
    if (before === after || after === undefined) continue;
    const forward = +compare(before, after);
    const backward = +compare(after, before);
    if (!(forward < 0 ? backward > 0 : forward === 0 && backward === 0)) {
      move("sorts with an inconsistent comparator, whose result depends on the engine");
    }
  }
  return items;
}

function sortArray(array, compare) {
  if (typeof compare !== "function") return sort.call(array, compare);
  if (!Array.isArray(array) || array.length >= SHORT || array.includes(undefined)) {
    return requireConsistent(sort.call(array, compare), compare);
  }
  if (Object.isFrozen(array)) return sort.call(array, compare);
  const sorted = sortShort([...array], compare);
  for (let index = 0; index < sorted.length; index++) array[index] = sorted[index];
  return array;
}

function sortTypedArray(array, compare) {
  sortTyped.call(array, compare);
  return compare ? requireConsistent(array, compare) : array;
}

export function installSorting() {
  install(Array.prototype, {
    sort(compare) {
      return sortArray(this, compare);
    },
    toSorted(compare) {
      return sortArray(Array.prototype.toSpliced.call(this), compare);
    },
  });
  install(TypedArrayPrototype, {
    sort(compare) {
      return sortTypedArray(this, compare);
    },
    toSorted(compare) {
      return sortTypedArray(this.toReversed().reverse(), compare);
    },
  });
}
