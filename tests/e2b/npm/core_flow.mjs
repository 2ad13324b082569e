import assert from "node:assert/strict";
import { Sandbox as Interpreter } from "@e2b/code-interpreter";
import { Sandbox } from "e2b";

const sandbox = await Sandbox.create({ metadata: { from: "npm" }, envs: { A: "1" } });
assert.equal((await sandbox.commands.run("echo $A")).stdout, "1\n");
await assert.rejects(sandbox.commands.run("exit 3"), { exitCode: 3 });

await sandbox.files.makeDir("seen");
let onEvent;
const event = new Promise((resolve) => (onEvent = resolve));
const watch = await sandbox.files.watchDir("seen", onEvent);
await sandbox.files.write([{ path: "seen/a", data: "é" }, { path: "seen/empty", data: "" }]);
assert.equal((await event).name, "a");
await watch.stop();
assert.equal(await sandbox.files.read("seen/empty"), "");
assert.deepEqual((await sandbox.files.list("seen")).map((each) => each.size), [2, 0]);
assert.equal(await (await fetch(await sandbox.downloadUrl("seen/a"))).text(), "é");

assert.ok(await sandbox.pause());
const listed = await Sandbox.list({ query: { metadata: { from: "npm" } } }).nextItems();
assert.deepEqual(listed.map((each) => each.state), ["paused"]);
assert.equal(await (await Sandbox.connect(sandbox.sandboxId)).files.read("seen/a"), "é");
assert.ok(await sandbox.isRunning());
await sandbox.kill();
assert.ok(!(await sandbox.isRunning()));

const notebook = await Interpreter.create({ requestTimeoutMs: 280_000 });
const context = await notebook.createCodeContext();
await notebook.runCode("x = 41", { context });
assert.equal((await notebook.runCode("x + 1", { context })).text, "42");
await notebook.kill();
console.log("done");
