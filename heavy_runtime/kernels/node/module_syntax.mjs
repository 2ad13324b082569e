// Turns a cell's `import` and `export` statements into what a script can hold.

import process from "node:process";
import vm from "node:vm";

const IMPORTER = "$mport"; // as long as the word that it replaces
const AsyncFunction = (async () => {}).constructor;
const IMPORT =
  /\bimport\s*(?:([\w$*{][^'"`;()]*?)\s*\bfrom\s*)?("[^"\n]*"|'[^'\n]*')(?:\s*with\s*(\{[^}]*\}))?;?/;
const EXPORT =
  /\bexport\s*(?:\{[^}]*\}(?!\s*from)|default\b|(?=(?:const|let|var|class|function|async)\b))/;
const STATEMENT = new RegExp(`${IMPORT.source}|${EXPORT.source}`, "g");

Object.defineProperty(globalThis, IMPORTER, { value: importModule });

/** The imports, as code to run first, and the rest, with its lines where they were. */
export function splitImports(code) {
  let imports = "", body = "", position = 0;
  for (const match of code.matchAll(STATEMENT)) {
    const [statement, clause, specifier, attributes] = match;
    body += code.slice(position, match.index);
    position = match.index + statement.length;
    if (!startsStatement(body)) {
      body += statement;
      continue;
    }
    if (specifier) imports += declarations(clause, specifier, attributes);
    body += ";" + statement.slice(1).replace(/[^\n]/g, " ");
  }
  return { imports, body: redirectDynamicImports(body + code.slice(position)) };
}

/** Whether what follows `before` is outside every string, comment and block. V8 is the judge. */
function startsStatement(before) {
  return compiles(before) && !compiles(`${before} @`);
}

/** The inspector's scripts have no `import()`, so each real one becomes a call of `importModule`. */
function redirectDynamicImports(code) {
  return code.replace(/\bimport(?=\s*\()/g, (word, at) => {
    const compilesAs = (other) =>
      compiles(code.slice(0, at) + other + code.slice(at + word.length));
    return compilesAs("(0)") && !compilesAs("@") ? IMPORTER : word;
  });
}

function importModule(specifier, options) {
  return vm.runInThisContext("(specifier, options) => import(specifier, options)", {
    filename: `${process.cwd()}/cell`,
    importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  })(specifier, options);
}

function compiles(code) {
  try {
    return Boolean(new AsyncFunction(code));
  } catch {
    return false;
  }
}

function declarations(clause = "", specifier, attributes = "{}") {
  const module = `await ${IMPORTER}(${specifier}, { with: ${attributes} })`;
  const bare = clause.replace(/\/\/.*|\/\*[^]*?\*\//g, "");
  const patterns = [
    bare.match(/^[\w$]+/)?.[0].replace(/.+/, "{ default: $& }"),
    bare.match(/\*\s*as\s+([\w$]+)/)?.[1],
    bare.match(/\{[^]*\}/)?.[0].replace(/\s+as\s+/g, ": "),
  ].filter(Boolean);
  return patterns.map((each) => `const ${each} = ${module};`).join("") || `${module};`;
}
