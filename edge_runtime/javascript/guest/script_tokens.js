// Splits JavaScript or TypeScript into tokens, without parsing it.

const TOKEN = new RegExp(
  [
    /\/\/.*|\/\*[^]*?(?:\*\/|$)/.source,
    /[\w$\u00aa-\u1fff\u3001-\ufefe]+/.source,
    /"(?:[^"\\\n]|\\\r\n|\\[^])*"?|'(?:[^'\\\n]|\\\r\n|\\[^])*'?/.source,
    /\S/.source,
  ].join("|"),
  "g",
);
const TEMPLATE_TEXT = /(?:[^`\\$]|\\[^]|\$(?!\{))*(?:`|\$\{)?/y;
const PATTERN_TEXT = /(?:[^/\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\]?)*\/?/y;
const BEFORE_PATTERN = /^(?:[(,=:[&|?{};>*%^~]|return|typeof|case|of|in|else|yield|await|void)$/;

/**
 * Each token has its `text`, its `start`, and the `depth` of braces that it lies in.
 * They stop with the first `;` outside braces that comes after `enough`.
 */
export function tokensOf(script, enough = Infinity) {
  const tokens = [];
  const braces = []; // for each open one, whether it is a template's
  let position = 0;

  function passOver(pattern) {
    pattern.lastIndex = position;
    pattern.test(script);
    position = pattern.lastIndex;
  }

  function slashStartsPattern() {
    const before = tokens.at(tokens.at(-1)?.text === "!" ? -2 : -1); // `!` may be TypeScript's
    return !before || BEFORE_PATTERN.test(before.text);
  }

  for (;;) {
    TOKEN.lastIndex = position;
    const match = TOKEN.exec(script);
    if (!match) return tokens;
    const text = match[0];
    position = TOKEN.lastIndex;
    if (text[0] === "/" && text.length > 1) continue;
    if (text === "/" && slashStartsPattern()) passOver(PATTERN_TEXT);
    const isTemplate = text === "`" || (text === "}" && braces.pop());
    tokens.push({ text: isTemplate ? "`" : text, start: match.index, depth: braces.length });
    if (position > enough && text === ";" && !braces.length) return tokens;
    if (text === "{") braces.push(false);
    if (isTemplate) {
      passOver(TEMPLATE_TEXT);
      if (script[position - 1] === "{") {
        tokens.push({ text: "{", start: position - 1, depth: braces.length });
        braces.push(true);
      }
    }
  }
}
