// Turns TypeScript into JavaScript as Node does, with a transformer whose habits differ: it drops
// imports that are not used as values, and adds `export {}` to what had only types to exchange.
import { decodeUtf8, lacks, perform } from "./engine.js";
import { tokensOf } from "./script_tokens.js";

const KEEPER = "const $edge$imports = [";
const EMPTY_EXPORT = "export {};\n";
const NEEDS_A_LOOK = /\bimport\b|\bexport\s*\{|(?<![\w.])0\d/g;

const isString = (text) => text[0] === '"' || text[0] === "'";

/** The words of a statement after its keyword, up to its specifier or to where one would be. */
function clauseAt(tokens, start) {
  const words = [];
  for (let index = start; index < tokens.length; index++) {
    const { text, depth } = tokens[index];
    if (depth === 0 && isString(text)) return { words, specifier: text };
    if (depth === 0 && (text === ";" || text === "import" || text === "export")) break;
    words.push(text);
    if (depth === 0 && text === "}" && tokens[index + 1]?.text !== "from") break;
  }
  return { words };
}

/** The local names in a clause such as `a, { b as c, type D } from`. */
function valueNames(words) {
  const items = words.slice(0, -1).join(" ").split(/[,{}]/).map((item) => item.trim().split(" "));
  const isType = (item) => item[0] === "type" && item.length % 2 === 0;
  return items.filter((item) => item[0] && !isType(item)).map((item) => item.at(-1));
}

/** The source, with what makes the transformer keep every import that Node would keep. */
function withImportsKept(source) {
  const last = [...source.matchAll(NEEDS_A_LOOK)].at(-1);
  const tokens = last ? tokensOf(source, last.index) : [];
  const names = [];
  let [text, copied, hasExportList] = ["", 0, false];
  tokens.forEach(({ text: word, start, depth }, index) => {
    const before = tokens[index - 1]?.text;
    if (word[0] === "0" && /^0\d/.test(word) && !/[-+.]/.test(source[start - 1] ?? "")) {
      lacks("an octal number in TypeScript");
    }
    if (depth > 0 || before === "." || (word !== "import" && word !== "export")) return;
    const next = tokens[index + 1]?.text;
    if (word === "export" ? next !== "{" : next === "(" || next === ".") return;
    hasExportList ||= word === "export";
    const { words, specifier } = clauseAt(tokens, index + 1);
    const isOnlyTypes = next === "type" && words.length > 2 && !",=".includes(words[1]);
    if (!specifier || !words.length || isOnlyTypes) return;
    if (words[1] === "=") {
      names.push(next);
    } else if (valueNames(words).length === 0) {
      text += `${source.slice(copied, start)}import ${specifier};`;
      copied = start;
    } else if (word === "import") {
      names.push(...valueNames(words));
    }
  });
  const keeper = names.length ? `\n${KEEPER}${names}];` : "";
  return { text: text + source.slice(copied) + keeper, hasKeeper: keeper !== "", hasExportList };
}

export function javaScriptOf(source, path) {
  const { text, hasKeeper, hasExportList } = withImportsKept(source);
  let output = decodeUtf8(perform("transform_typescript", [path], text));
  if (hasKeeper) output = output.slice(0, output.lastIndexOf(KEEPER));
  else if (output.endsWith(EMPTY_EXPORT)) output = output.slice(0, -EMPTY_EXPORT.length);
  return hasExportList ? output + EMPTY_EXPORT : output;
}
