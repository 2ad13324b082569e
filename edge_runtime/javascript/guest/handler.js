// Calls a program's handler. The container runs this same file, through a link among its launchers,
// so it imports nothing and uses only what both Node and the edge have.

const { stringify } = JSON;

/** A mistake that has no line in the program, and so is shown without a stack. */
class Misuse extends Error {}

function kindOf(value) {
  if (value === undefined || value === null) return `${value}`;
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}

/** What `module.exports` offers as its default export. */
export const defaultOf = (exports) =>
  typeof exports === "function" ? exports : (exports?.default ?? exports);

async function answerInput(handler, { input }) {
  if (typeof handler !== "function") {
    throw new Misuse(
      `The job has an \`input\`, but the program's default export is ${kindOf(handler)}. ` +
        "Write `export default function (input) {}`, or assign a function to `module.exports`.",
    );
  }
  const value = await handler(input);
  try {
    return stringify(value) ?? "null";
  } catch (error) {
    if (error?.name !== "TypeError") throw error;
    throw new Misuse(
      "The handler's value cannot be written as JSON. " +
        "Look for a cycle, a BigInt or a `toJSON` that fails.",
    );
  }
}

async function describeResponse(response, { Buffer }) {
  const names = [...response.headers.keys()];
  const headers = Object.fromEntries(names.map((name) => [name, response.headers.get(name)]));
  const bytes = Buffer.from(await response.arrayBuffer());
  const value = { status: response.status, headers, body: bytes.toString() };
  if (!Buffer.from(value.body).equals(bytes)) value.body_base64 = bytes.toString("base64");
  return stringify(value);
}

async function answerRequest(worker, { request, variables }, lane, waitUntil) {
  if (typeof worker?.fetch !== "function") {
    throw new Misuse(
      "The job has a `request`, but the program's default export has no `fetch` method. " +
        "Write `export default { fetch(request, env, ctx) {} }`.",
    );
  }
  const { url, ...options } = request;
  const env = Object.fromEntries(variables.map((name) => [name, lane.process.env[name]]));
  const context = { waitUntil, passThroughOnException() {} }; // there is no origin to pass to
  const response = await worker.fetch(new Request(url, options), env, context);
  if (!(response instanceof Response)) {
    throw new Misuse(`\`fetch\` must return a Response, but it returned ${kindOf(response)}.`);
  }
  return describeResponse(response, lane);
}

/**
 * Call `exported` as `call` asks, and then end the program.
 * `lane` has `process`, `Buffer`, `deliver(json)` and `report(error)`.
 */
export async function callHandler(exported, call, lane) {
  const { process } = lane;
  // Only microtasks and ticks fall in the same order in both lanes, so nothing else is waited for.
  const ticksToRun = () => new Promise((resolve) => process.nextTick(resolve));
  const extensions = [];
  let hasFailed = false;

  function fail(error) {
    hasFailed = true;
    if (error instanceof Misuse) process.stderr.write(`${error.message}\n`);
    else lane.report(error);
  }

  function waitUntil(promise) {
    extensions.push(Promise.resolve(promise).catch(fail));
  }

  await ticksToRun();
  try {
    const answer = call.request ? answerRequest : answerInput;
    lane.deliver(await answer(exported, call, lane, waitUntil));
  } catch (error) {
    fail(error);
  }
  if (hasFailed) process.exitCode = 1; // in case what follows never settles
  for (const extension of extensions) await extension; // those added meanwhile too
  await ticksToRun();
  process.exit(hasFailed ? 1 : process.exitCode);
}
