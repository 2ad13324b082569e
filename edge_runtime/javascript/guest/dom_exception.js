// DOMException.
import { isObject } from "./classes.js";
import { define } from "./conformance.js";
import { unsupported } from "./engine.js";

// A name's legacy code is its position. No name has the code of a dash.
const NAMES = `- IndexSize DOMStringSize HierarchyRequest WrongDocument InvalidCharacter
  NoDataAllowed NoModificationAllowed NotFound NotSupported InUseAttribute InvalidState Syntax
  InvalidModification Namespace InvalidAccess Validation TypeMismatch Security Network Abort
  URLMismatch QuotaExceeded Timeout InvalidNodeType DataClone`.split(/\s+/);

const details = new WeakMap();

export class DOMException extends Error {
  constructor(message = "", name = "Error") {
    super();
    if (isObject(name)) unsupported("DOMException");
    details.set(this, { message: `${message}`, name: `${name}` });
  }

  get name() {
    return details.get(this).name;
  }

  get message() {
    return details.get(this).message;
  }

  get code() {
    const { name } = details.get(this);
    return Math.max(0, NAMES.findIndex((each) => name === `${each}Error`));
  }
}

for (const [code, name] of NAMES.entries()) {
  const words = name.replace("DOMString", "Domstring").replace("InUse", "Inuse")
    .replace("URL", "Url").replace(/(?<=[a-z])(?=[A-Z])/g, "_");
  if (!code) continue;
  for (const owner of [DOMException, DOMException.prototype]) {
    define(owner, `${words.toUpperCase()}_ERR`, code, true);
  }
}
