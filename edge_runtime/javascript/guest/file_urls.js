// file: URLs, by which ES modules go.
import { lacks, unsupported } from "./engine.js";
import { resolve } from "./path.js";
import { parseUrl, URL } from "./url.js";
import { percentDecode } from "./url_search_params.js";

const SCHEME = "file://";
const PLAIN_PATH = /^\/[\w./@+=,-]*$/;

export function urlOf(path) {
  if (PLAIN_PATH.test(path)) return SCHEME + path;
  if (/[\p{Cc}#%?[\\\]^|~]| $/u.test(path)) lacks(`the URL of ${path}`);
  return parseUrl(SCHEME + path).href;
}

export function pathToFileURL(path, options) {
  if (options !== undefined) unsupported("url.pathToFileURL");
  return new URL(urlOf(resolve(path).replace(/(?<!\/)$/, path.endsWith("/") ? "/" : "")));
}

export function fileURLToPath(url) {
  const refuse = () => unsupported("url.fileURLToPath");
  const text = typeof url === "string" || url instanceof URL ? `${url}` : refuse();
  const plain = text.startsWith(SCHEME) ? text.slice(SCHEME.length) : "";
  if (PLAIN_PATH.test(plain) && !/\/\.\.?(\/|$)/.test(plain)) return plain;
  const { protocol, host, pathname } = parseUrl(text) ?? refuse();
  if (protocol !== "file:" || host || /%(2f|(?![\da-f]{2}))/i.test(pathname)) refuse();
  return percentDecode(pathname, refuse);
}
