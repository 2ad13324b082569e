// Where the engine's arithmetic is wrong, or rounds in another way than V8's.
import { install } from "./conformance.js";

const { asUintN: nativeAsUintN } = BigInt;
const { abs, max, sqrt } = Math;

// The engine's result is negative when the top bit is set and the width fills whole words.
function asUintN(bits, value) {
  const result = nativeAsUintN(bits, value);
  return result < 0n ? result & ((1n << BigInt(Math.trunc(bits))) - 1n) : result;
}

// Scaled by the longest side, and added with Kahan's compensation.
function hypot(...sides) {
  const lengths = sides.map((side) => abs(side));
  if (lengths.includes(Infinity)) return Infinity;
  const longest = max(0, ...lengths);
  if (!longest) return longest;
  let [sum, excess] = [0, 0];
  for (const length of lengths) {
    const term = (length / longest) * (length / longest) - excess;
    const total = sum + term;
    excess = total - sum - term;
    sum = total;
  }
  return sqrt(sum) * longest;
}

export function installArithmetic() {
  install(BigInt, { asUintN });
  install(Math, { hypot });
}
