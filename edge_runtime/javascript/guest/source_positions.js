// Finds where a place in transformed code came from. The transformer gives no source map, so the
// two texts are aligned by their tokens. The code that runs is never touched by this guesswork.
import { tokensOf } from "./script_tokens.js";

const RUN_LENGTHS = [4, 2, 1];
const REPRINTED = new Set([";", ",", "(", ")"]); // the transformer adds and drops these freely

/** How many of the first `length` indices pass `test`, given that those come first. */
function countWhile(length, test) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

function comparableTokens(script) {
  const tokens = tokensOf(script).filter((token) => !REPRINTED.has(token.text));
  for (const token of tokens) {
    if (token.text[0] === "'") token.text = `"${token.text.slice(1, -1)}"`;
  }
  return tokens;
}

function runsOf(tokens, length) {
  const runs = new Map();
  for (let index = 0; index + length <= tokens.length; index++) {
    let run = tokens[index].text;
    for (let next = 1; next < length; next++) run += ` ${tokens[index + next].text}`;
    if (runs.has(run)) runs.get(run).push(index);
    else runs.set(run, [index]);
  }
  return runs;
}

/** The longest chain of pairs, rising in both texts, among runs that both hold equally often. */
function anchorsOf(output, source, length) {
  const inSource = runsOf(source, length);
  const partners = new Array(output.length).fill(-1);
  for (const [run, places] of runsOf(output, length)) {
    const others = inSource.get(run);
    if (others?.length !== places.length) continue;
    places.forEach((place, index) => (partners[place] = others[index]));
  }
  const ends = [];
  partners.forEach((from, to) => {
    if (from < 0) return;
    const rank = ends.at(-1)?.from < from
      ? ends.length
      : countWhile(ends.length, (index) => ends[index].from < from);
    ends[rank] = { to, from, previous: ends[rank - 1] };
  });
  const anchors = [];
  for (let anchor = ends.at(-1); anchor; anchor = anchor.previous) anchors.push(anchor);
  return anchors.reverse();
}

/** Give output tokens their `origin`: by long runs first, then by shorter ones in the gaps. */
function align(output, source, [length, ...shorter]) {
  if (!length || !output.length || !source.length) return;
  let [outputDone, sourceDone] = [0, 0];
  for (const { to, from } of anchorsOf(output, source, length)) {
    if (to > outputDone) {
      align(output.slice(outputDone, to), source.slice(sourceDone, from), shorter);
    }
    output[to].origin = source[from].start;
    [outputDone, sourceDone] = [to + 1, from + 1];
  }
  align(output.slice(outputDone), source.slice(sourceDone), shorter);
}

const lineStartsOf = (text) => [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];

/** A function from a line and column of `output` to those of `source`. It aligns at first use. */
export function positionsIn(source, output) {
  let aligned, outputLines, sourceLines;
  return (line, column) => {
    if (!aligned) {
      const tokens = comparableTokens(output);
      align(tokens, comparableTokens(source), RUN_LENGTHS);
      aligned = tokens.filter(({ origin }) => origin !== undefined);
      [outputLines, sourceLines] = [output, source].map(lineStartsOf);
    }
    const lineStart = outputLines[line - 1];
    const count = countWhile(aligned.length, (index) => aligned[index].start < lineStart + column);
    const [before, after] = [aligned[count - 1], aligned[count]];
    const onlyAfterIsOnLine = !(before?.start >= lineStart) && after?.start < outputLines[line];
    const origin = (onlyAfterIsOnLine ? after : before)?.origin ?? 0;
    const sourceLine = countWhile(sourceLines.length, (index) => sourceLines[index] <= origin);
    return { line: sourceLine, column: origin - sourceLines[sourceLine - 1] + 1 };
  };
}
