// The event loop. It lives in the guest, which the host suspends while there is nothing to do.
import { perform, request } from "./engine.js";
import { runTask } from "./tasks.js";
import { runImmediates, runTimers, timersAreAwaited, timeToNextTimer } from "./timers.js";

const MAX_IN_BACKGROUND = 8; // as channel.py allows

const underWay = new Map();
const waiting = [];
let lastTicket = 0;
let onNetwork = 0;
let completions = [];

/** Run a callback when the loop next attends to input and output. */
export function later(callback) {
  completions.push(callback);
}

/** Like `perform`, but the program carries on, and `onReply` is called from the loop. */
export function performInBackground(name, args, content, onReply) {
  waiting.push({ encoded: request(name, args), content, onReply });
}

/** The same, but never queued: the caller keeps within the host's limit on connections. */
export function performOnNetwork(name, args, content, onReply) {
  onNetwork++;
  begin({ encoded: request(name, args), content, onReply, isOnNetwork: true });
}

function begin({ encoded, content, onReply, isOnNetwork }) {
  underWay.set(++lastTicket, { onReply, isOnNetwork });
  perform("begin", [lastTicket, encoded], content);
}

function beginWaitingOperations() {
  while (waiting.length && underWay.size - onNetwork < MAX_IN_BACKGROUND) begin(waiting.shift());
}

function awaitHost() {
  beginWaitingOperations();
  const timeout = completions.length ? 0 : timeToNextTimer();
  if (timeout === 0 && !underWay.size) return;
  for (const ticket of perform("wait", [timeout])) {
    const [{ onReply, isOnNetwork }, reply] = [underWay.get(ticket), perform("collect", [ticket])];
    underWay.delete(ticket);
    if (isOnNetwork) onNetwork--;
    later(() => onReply(reply));
  }
}

function runCompletions() {
  const due = completions;
  completions = [];
  for (const completion of due) runTask(completion);
}

export const isAlive = () =>
  timersAreAwaited() || completions.length + waiting.length + underWay.size > 0;

export function runLoop() {
  if (!isAlive()) return;
  runTimers(1); // Node is slow enough to start that its shortest timers are due by now
  while (isAlive()) {
    awaitHost();
    // Node's input and output take several turns, so immediates that are queued already go first.
    runImmediates();
    if (completions.length) {
      runCompletions();
      runImmediates();
    }
    runTimers(0);
  }
}
