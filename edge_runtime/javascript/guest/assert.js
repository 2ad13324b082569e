// The assert module. A failure whose message would hold source text or a diff moves the job.
import { isError, isObject, kindOf } from "./classes.js";
import { define } from "./conformance.js";
import { deeplyEqual, looselyEqual } from "./deep_equality.js";
import { move, unsupported } from "./engine.js";
import { inspect } from "./inspect.js";

const MAX_INLINE_LENGTH = 12;
const CONSTRUCTING = Symbol("constructing");

class AssertionError extends Error {
  constructor(key, { message, generatedMessage, actual, expected, operator } = {}) {
    super(key === CONSTRUCTING ? message : unsupported("assert.AssertionError"));
    define(this, "name", "AssertionError");
    this.stack = this.stack.replace("AssertionError", "AssertionError [ERR_ASSERTION]");
    Object.assign(this, { generatedMessage, code: "ERR_ASSERTION", actual, expected, operator });
    this.diff = "simple";
  }

  toString() {
    return `${this.name} [${this.code}]: ${this.message}`;
  }
}

const needsNode = (operator) => move(`fails assert.${operator}, whose message only Node can word`);

function raise(details, given, generated) {
  if (isError(given)) throw given;
  const message = given ?? generated;
  if (typeof message !== "string" || given === "") needsNode(details.operator.replace("==", "ok"));
  throw new AssertionError(CONSTRUCTING, {
    ...details,
    message,
    generatedMessage: message !== given,
  });
}

// Both values around a sign, if they are short and simple enough for Node to write them so.
function inline(actual, sign, expected) {
  if (isObject(actual) || isObject(expected) || (actual === 0 && expected === 0)) return undefined;
  const [left, right] = [inspect(actual), inspect(expected)];
  return left.length + right.length <= MAX_INLINE_LENGTH ? `${left} ${sign} ${right}` : undefined;
}

function comparison(operator, holds, sign) {
  return (...values) => {
    if (values.length < 2) unsupported(`assert.${operator}`);
    const [actual, expected, message] = values;
    if (holds(actual, expected)) return;
    const details = { actual, expected, operator };
    const text = sign && inline(actual, sign, expected);
    if (sign !== "!==" || isError(message)) raise(details, message, text);
    if (!text || (message !== undefined && !(message && typeof message === "string"))) {
      needsNode(operator);
    }
    const heading = `Expected values to be strictly ${
      operator === "strictEqual" ? "" : "deep-"
    }equal:`;
    raise(details, message && `${message}\n\n${text}\n`, `${heading}\n\n${text}\n`);
  };
}

function matching(operator, wanted) {
  return (text, pattern, message) => {
    if (typeof text !== "string" || kindOf(pattern) !== "RegExp") unsupported(`assert.${operator}`);
    if (pattern.test(text) !== wanted) {
      raise({ actual: text, expected: pattern, operator }, message);
    }
  };
}

function fits(error, expected) {
  if (expected === undefined) return true;
  if (kindOf(expected) === "RegExp") return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype !== undefined && error instanceof expected) return true;
    return !Object.prototype.isPrototypeOf.call(Error, expected) &&
      expected.call({}, error) === true;
  }
  if (!isObject(expected) || !isObject(error)) return false;
  const keys = [...Object.keys(expected), ...(isError(expected) ? ["name", "message"] : [])];
  const fitsAt = (key) =>
    typeof error[key] === "string" && kindOf(expected[key]) === "RegExp"
      ? expected[key].test(error[key])
      : key in error && deeplyEqual(error[key], expected[key], true);
  return keys.length > 0 && keys.every(fitsAt);
}

// `outcome` is [the error], or [] if there was none.
function requireFailure(operator, outcome, expected) {
  const isMessage = typeof expected === "string" &&
    (outcome[0]?.message ?? outcome[0]) !== expected;
  if (!outcome.length || !(isMessage || fits(outcome[0], expected))) needsNode(operator);
}

function outcomeOf(action) {
  if (typeof action !== "function") unsupported("assert.throws");
  try {
    action();
    return [];
  } catch (error) {
    return [error];
  }
}

async function eventualOutcomeOf(action) {
  const promise = typeof action === "function" ? action() : action;
  if (kindOf(promise) !== "Promise") unsupported("assert.rejects");
  try {
    await promise;
    return [];
  } catch (error) {
    return [error];
  }
}

function check(value, message) {
  if (!value) raise({ actual: value, expected: true, operator: "==" }, message);
}

const shared = {
  AssertionError,
  strictEqual: comparison("strictEqual", Object.is, "!=="),
  notStrictEqual: comparison("notStrictEqual", (a, b) => !Object.is(a, b)),
  deepStrictEqual: comparison("deepStrictEqual", (a, b) => deeplyEqual(a, b, true), "!=="),
  notDeepStrictEqual: comparison("notDeepStrictEqual", (a, b) => !deeplyEqual(a, b, true)),
  match: matching("match", true),
  doesNotMatch: matching("doesNotMatch", false),
  fail(message, ...others) {
    if (others.length) unsupported("assert.fail");
    raise({ operator: "fail" }, message, "Failed");
  },
  ifError(value) {
    if (value !== undefined && value !== null) needsNode("ifError");
  },
  throws: (action, expected) => requireFailure("throws", outcomeOf(action), expected),
  async rejects(action, expected) {
    requireFailure("rejects", await eventualOutcomeOf(action), expected);
  },
  doesNotThrow(action) {
    if (outcomeOf(action).length) needsNode("doesNotThrow");
  },
  async doesNotReject(action) {
    if ((await eventualOutcomeOf(action)).length) needsNode("doesNotReject");
  },
};

export const assert = (value, message) => check(value, message);
export const strict = (value, message) => check(value, message);

Object.assign(assert, shared, {
  ok: assert,
  strict,
  equal: comparison("==", looselyEqual, "=="),
  notEqual: comparison("!=", (a, b) => !looselyEqual(a, b), "!="),
  deepEqual: comparison("deepEqual", (a, b) => deeplyEqual(a, b, false)),
  notDeepEqual: comparison("notDeepEqual", (a, b) => !deeplyEqual(a, b, false)),
});
Object.assign(strict, shared, {
  ok: assert,
  strict,
  equal: shared.strictEqual,
  notEqual: shared.notStrictEqual,
  deepEqual: shared.deepStrictEqual,
  notDeepEqual: shared.notDeepStrictEqual,
});
