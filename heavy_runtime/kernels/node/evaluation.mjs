// Evaluates code as a browser's console does: V8's REPL mode has top-level await and redeclaration.

import { Session } from "node:inspector";
import vm from "node:vm";

const session = new Session();
session.connect();

const inbox = globalThis[Symbol.for("twolane.inbox")] = {};
const inboxId = postNow("Runtime.evaluate", {
  expression: 'globalThis[Symbol.for("twolane.inbox")]',
}).result.objectId;
const interruptibly = new vm.Script('globalThis[Symbol.for("twolane.inbox")].start()');

/** The value of the last expression. SIGINT breaks into the code up to its first `await`. */
export function evaluate(expression) {
  return new Promise((resolve, reject) => {
    const request = { expression, replMode: true, awaitPromise: true, objectGroup: "cell" };
    let answer;
    const answered = new Promise((settle) => answer = (...parts) => settle(parts));
    inbox.start = () => session.post("Runtime.evaluate", request, answer);
    interruptibly.runInThisContext({ breakOnSigint: true, displayErrors: false });
    answered.then(([failure, reply]) => {
      if (failure) reject(failure);
      else if (reply.exceptionDetails) reject(valueOf(reply.exceptionDetails.exception));
      else resolve(valueOf(reply.result));
    }).catch(reject);
  });
}

function valueOf({ objectId, value, unserializableValue }) {
  postNow("Runtime.callFunctionOn", {
    objectId: inboxId,
    functionDeclaration: "function (value) { this.value = value; }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  postNow("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  return inbox.value;
}

function postNow(method, parameters) {
  let reply;
  session.post(method, parameters, (_, result) => reply = result);
  return reply;
}
