// The path module, for POSIX.
import { unsupported } from "./engine.js";
import { workingDirectory } from "./fs_calls.js";

const text = (value) => (typeof value === "string" ? value : unsupported("the path module"));
const isAbsolute = (path) => text(path).startsWith("/");
const withoutTrailingSlashes = (path) => text(path).replace(/\/+$/, "");

function namesIn(path) {
  const names = [];
  for (const name of path.split("/")) {
    if (name === "" || name === ".") continue;
    if (name !== "..") names.push(name);
    else if (names.length && names.at(-1) !== "..") names.pop();
    else if (!isAbsolute(path)) names.push(name);
  }
  return names;
}

function normalize(path) {
  const root = isAbsolute(path) ? "/" : "";
  const body = namesIn(path).join("/") || (root ? "" : ".");
  return root + body + (body && path.endsWith("/") ? "/" : "");
}

export function resolve(...paths) {
  const all = [workingDirectory.path, ...paths.map(text)];
  return `/${namesIn(all.slice(all.findLastIndex(isAbsolute)).join("/")).join("/")}`;
}

export const join = (...paths) => normalize(paths.map(text).filter(Boolean).join("/"));

function relative(from, to) {
  const [source, target] = [namesIn(resolve(from)), namesIn(resolve(to))];
  let shared = 0;
  while (shared < source.length && source[shared] === target[shared]) shared++;
  return [...source.slice(shared).fill(".."), ...target.slice(shared)].join("/");
}

export function dirname(path) {
  const slash = withoutTrailingSlashes(path).lastIndexOf("/");
  if (!isAbsolute(path)) return slash < 0 ? "." : path.slice(0, slash);
  return path.slice(0, slash === 1 ? 2 : Math.max(slash, 1));
}

function basename(path, suffix = "") {
  const trimmed = withoutTrailingSlashes(path);
  const name = trimmed.slice(trimmed.lastIndexOf("/") + 1);
  if (text(suffix) === "") return name;
  if (trimmed !== path || suffix.includes("/") || suffix.endsWith(name)) {
    unsupported("path.basename");
  }
  return name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
}

function extname(path) {
  const name = basename(path);
  const dot = name.lastIndexOf(".");
  return dot > 0 && name !== ".." ? name.slice(dot) : "";
}

function parse(path) {
  const [root, base, ext] = [isAbsolute(path) ? "/" : "", basename(path), extname(path)];
  const slash = withoutTrailingSlashes(path).lastIndexOf("/");
  if (slash === 0 && base.startsWith("..")) unsupported("path.parse");
  const dir = slash > 0 ? path.slice(0, slash) : root;
  return { root, dir, base, ext, name: base.slice(0, base.length - ext.length) };
}

function format(parts) {
  if (typeof parts !== "object") unsupported("path.format");
  const { root, dir, base, name, ext } = parts;
  const folder = dir || root;
  const file = base || `${name || ""}${ext && ext[0] !== "." ? "." : ""}${ext || ""}`;
  if (!folder) return file;
  return folder === root ? folder + file : `${folder}/${file}`;
}

export const path = {
  resolve,
  normalize,
  isAbsolute,
  join,
  relative,
  dirname,
  basename,
  extname,
  format,
  parse,
  sep: "/",
  delimiter: ":",
};
path.posix = path;
