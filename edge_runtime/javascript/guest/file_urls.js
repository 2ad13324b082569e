// The file: URLs by which ES modules go, for the paths that need no escaping.
import { lacks } from "./engine.js";

const SCHEME = "file://";
const PLAIN_PATH = /^\/[\w./@+=,-]*$/;

export const urlOf = (
  path,
) => (PLAIN_PATH.test(path) ? SCHEME + path : lacks(`the URL of ${path}`));

export function fileURLToPath(url) {
  const path = typeof url === "string" && url.startsWith(SCHEME) ? url.slice(SCHEME.length) : "";
  return PLAIN_PATH.test(path) && !/\/\.\.?(\/|$)/.test(path) ? path : lacks("the URL class");
}
