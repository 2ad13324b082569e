// Asks the host for file operations, and words their failures as Node does.
import { lacks, perform } from "./engine.js";

const FAILURES = {
  ENOENT: [-2, "no such file or directory"],
  EBADF: [-9, "bad file descriptor"],
  EACCES: [-13, "permission denied"],
  EEXIST: [-17, "file already exists"],
  EXDEV: [-18, "cross-device link not permitted"],
  ENOTDIR: [-20, "not a directory"],
  EISDIR: [-21, "illegal operation on a directory"],
  EINVAL: [-22, "invalid argument"],
  ENAMETOOLONG: [-36, "name too long"],
  ENOTEMPTY: [-39, "directory not empty"],
  ELOOP: [-40, "too many symbolic links encountered"],
};

export const workingDirectory = { path: "/workspace" };

/** `details` has the `syscall`, and the `path` and `dest` if it took them. */
export function systemError(code, details) {
  const [errno, description] = FAILURES[code] ?? lacks(`Node's wording of ${code}`);
  const { syscall, path, dest } = details;
  const subject = (path === undefined ? "" : ` '${path}'`) +
    (dest === undefined ? "" : ` -> '${dest}'`);
  const error = new Error(`${code}: ${description}, ${syscall}${subject}`);
  return Object.assign(error, { errno, code }, details);
}

export function checked(reply, details) {
  if (reply?.failure) throw systemError(reply.failure, details);
  return reply;
}

export const systemCall = (name, args, details, content) =>
  checked(perform(name, args, content), details);
