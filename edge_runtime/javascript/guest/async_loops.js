// The engine leaves a `for await` loop without awaiting its iterator's `return()`, and calls that
// even when the values have run out. So each loop is put inside a `try` that mends both.
import { isObject, kindOf } from "./classes.js";
import { evaluateScript, lacks } from "./engine.js";
import { tokensOf } from "./script_tokens.js";

const BEFORE = "{ const $edge$loop = new $edge$Loop(true); try { ";
const AFTER = " } catch (error) { $edge$loop.hasThrown = true; throw error; } finally {" +
  " if ($edge$loop.isClosing) try { await $edge$loop.closing; }" +
  " catch (error) { if (!$edge$loop.hasThrown) throw error; } } }";
const LOOP = /\bfor\s+await\b/g;
const BEFORE_NAME = ["(", "const", "let", "var"];

async function closeSynchronous(iterator) {
  if (iterator.return) await iterator.return().value;
}

class Loop {
  hasThrown = false;
  isClosing = false;
  closing;

  constructor(isAwaited) {
    this.isAwaited = isAwaited;
  }

  /** The same values, from an iterator that leaves what its `return()` gives in `closing`. */
  over(iterable) {
    const isAsync = Boolean(iterable?.[Symbol.asyncIterator]);
    const key = isAsync ? Symbol.asyncIterator : Symbol.iterator;
    if (typeof iterable?.[key] !== "function") return iterable;
    const iterator = iterable[key]();
    if (!isObject(iterator) || typeof iterator.next !== "function") {
      return { [key]: () => iterator };
    }
    const advance = iterator.next.bind(iterator);
    let isDone = false;
    const note = (result) => (isDone = result?.done);
    const next = () => {
      isDone = true; // unless a value comes
      const result = advance();
      if (kindOf(result) === "Promise") result.then(note, () => {});
      else note(result);
      return result;
    };
    const close = () => {
      if (isDone || (isAsync && !iterator.return)) return {};
      if (isAsync && !this.isAwaited) {
        lacks("an early exit from a `for await` without braces");
      }
      this.closing = isAsync ? iterator.return() : closeSynchronous(iterator);
      this.isClosing = true;
      return {};
    };
    return { [key]: () => ({ next, return: close }) };
  }
}

// A lexical global, which is no property of `globalThis`.
evaluateScript(
  "let $edge$Loop; (Loop) => { $edge$Loop = Loop; }",
  "./async_loops.js",
)(Loop);

/** The index of the first token after `open` that has this text and lies in no further brackets. */
function indexAfter(tokens, open, wanted) {
  let parentheses = 0;
  for (let index = open + 1; index < tokens.length; index++) {
    const { text, depth } = tokens[index];
    if (text === wanted && !parentheses && depth === tokens[open].depth) {
      return index;
    }
    if (text === "(") parentheses++;
    if (text === ")") parentheses--;
  }
  return lacks("a `for await` loop of this form");
}

function firstLabel(tokens, index) {
  const isLabelled = tokens[index - 1]?.text === ":" &&
    /^[a-z_$]/i.test(tokens[index - 2].text) &&
    tokens[index - 2].text !== "default" &&
    !["case", "."].includes(tokens[index - 3]?.text);
  return isLabelled ? firstLabel(tokens, index - 2) : index;
}

/** Where the body after the token `close` ends, if that is plain without a parser. */
function bodyEnd(script, tokens, close) {
  const { text: first, start, depth } = tokens[close + 1] ?? {};
  if (first === "{") {
    return tokens[indexAfter(tokens, close + 1, "}")].start + 1;
  }
  let parentheses = 0;
  for (let index = close + 1; index < tokens.length; index++) {
    const token = tokens[index];
    if (token.text === "(") parentheses++;
    if (token.text === ")") parentheses--;
    if (parentheses) continue;
    if (token.text === "{" || script.slice(start, token.start).includes("\n")) {
      break;
    }
    if (token.depth < depth) return token.start;
    if (token.text !== ";") continue;
    return first === "do" || tokens[index + 1]?.text === "else" ? undefined : token.start + 1;
  }
  return undefined;
}

/** Pairs of a position and what to insert there, for the loop whose `for` is at `index`. */
function insertionsFor(script, tokens, index) {
  let of = indexAfter(tokens, index + 2, "of");
  if (BEFORE_NAME.includes(tokens[of - 1].text)) {
    of = indexAfter(tokens, of, "of");
  }
  const close = indexAfter(tokens, index + 2, ")");
  const over = (loop) => [[tokens[of].start + 2, ` ${loop}.over(`], [tokens[close].start, ")"]];
  const end = bodyEnd(script, tokens, close);
  if (end === undefined) return over("new $edge$Loop(false)");
  return [
    [tokens[firstLabel(tokens, index)].start, BEFORE],
    ...over("$edge$loop"),
    [end, AFTER],
  ];
}

export function withLoopsAwaited(script) {
  const last = script.includes("await") && [...script.matchAll(LOOP)].at(-1);
  if (!last) return script;
  const tokens = tokensOf(script, last.index + 1);
  const isLoop = (index) =>
    tokens[index].text === "for" && tokens[index + 1]?.text === "await" &&
    tokens[index + 2]?.text === "(";
  const insertions = tokens.flatMap((_, at) => isLoop(at) ? insertionsFor(script, tokens, at) : []);
  let [text, copied] = ["", 0];
  for (const [position, inserted] of insertions.sort(([a], [b]) => a - b)) {
    text += script.slice(copied, position) + inserted;
    copied = position;
  }
  return text + script.slice(copied);
}
