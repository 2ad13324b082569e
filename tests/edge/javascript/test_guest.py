"""What cannot be compared with Node: limits, freshness, traces and the host's guards."""

import asyncio
import json
from pathlib import Path

import pytest

from edge_runtime.endings import Stop
from edge_runtime.javascript.channel import Channel
from edge_runtime.process import Process
from tests.support.attempts import attempt_for
from twolane import Status

pytestmark = pytest.mark.anyio

CORPUS = Path(__file__).parents[4] / "shared" / "corpus"


async def test_inline_code_has_a_name_but_is_no_file(run):
    _, output = await run("console.log(__filename, require('fs').readdirSync('.'))")
    assert output.stdout == "/workspace/main.js []\n"


async def test_each_job_has_its_own_state_numbers_and_clock(run):
    code = "console.log(JSON.stringify([globalThis.x, Math.random(), performance.now()])); x = 1"
    first, second = [json.loads((await run(code))[1].stdout) for _ in range(2)]
    assert first[0] is second[0] is None
    assert first[1] != second[1]
    assert 0 < second[2] < 60_000


@pytest.mark.parametrize(
    ("prelude", "name"), [("", "/workspace/main.js"), ("export {};", "file:///workspace/main.js")]
)
async def test_a_trace_holds_only_the_programs_frames(run, prelude, name):
    code = f"{prelude}\nclass Fault extends Error {{}}\nsetTimeout(function late() {{\n"
    outcome, output = await run(code + "  throw new Fault('x');\n});")
    assert outcome.exit_code == 1
    assert output.stderr.startswith(f"{name}:4\n  throw new Fault('x');\n")
    (frame,) = (line for line in output.stderr.splitlines() if line.startswith("    at "))
    assert frame.startswith(f"    at late ({name}:4:")


async def test_broken_syntax_moves_and_says_where(run):
    outcome, _ = await run("1;\nconst = 2;")
    assert "main.js:2" in outcome.need


@pytest.mark.parametrize(
    "bomb",
    ["for (const a = []; ; ) a.push(new Array(1e5).fill(1))", "new ArrayBuffer(2 ** 31 - 1)"],
)
async def test_running_out_of_memory_cannot_be_caught(run, bomb):
    outcome, output = await run(f"try {{ {bomb} }} catch {{ console.log('caught') }}")
    assert outcome.status in (Status.OUT_OF_MEMORY, Status.UNSUPPORTED)
    assert output.stdout == ""


@pytest.mark.parametrize("dive", ["(function f() { f() })()", "JSON.parse('['.repeat(1e6))"])
async def test_running_out_of_stack_cannot_be_caught(run, dive):
    outcome, _ = await run(f"try {{ {dive} }} catch {{}}")
    assert "stack" in outcome.need


@pytest.mark.parametrize("spin", ["for (;;);", "/(a+)+$/.test('a'.repeat(99) + 'b')"])
async def test_a_stopped_program_keeps_its_output(run, spin):
    outcome, output = await run(f"console.log('step'); {spin}", budget={"cpu_ms": 50})
    assert (outcome.status, output.stdout) == (Status.CPU_EXCEEDED, "step\n")


@pytest.mark.parametrize("rest", ["for (;;);", "setTimeout(() => {}, 1e6)"])
async def test_output_is_live_and_the_job_can_be_cancelled(lane, store, rest):
    attempt = await attempt_for(store, "javascript", f"console.log('step'); {rest}")
    running = asyncio.ensure_future(lane.run(attempt))
    await attempt.output.began.wait()
    attempt.cancelled.set_result(None)
    assert ((await running).status, attempt.output.stdout) == (Status.CANCELLED, "step\n")


async def test_waiting_is_not_billed(run):
    outcome, _ = await run("setTimeout(() => {}, 1e6)", budget={"timeout_s": 0.3, "cpu_ms": 100})
    assert outcome.status is Status.TIMED_OUT


async def test_stored_files_are_read_in_the_background(run):
    committed = {f"f{number}": str(number % 10) * 600_000 for number in range(12)}
    code = """
        import { readFile } from "fs/promises";
        const numbers = [...Array(12).keys()];
        const texts = await Promise.all(numbers.map((n) => readFile(`f${n}`, "utf8")));
        console.log(texts.map((text) => text.at(-1)).join(""), texts.join("").length);
    """
    outcome, output = await run(code, committed=committed)
    assert output.stdout == "012345678901 7200000\n"
    assert committed.keys() <= outcome.reads.paths


@pytest.mark.parametrize("env", [{"TZ": "Europe/Paris"}, {"NODE_OPTIONS": "--no-warnings"}])
async def test_a_setting_for_node_moves_the_job(run, env):
    outcome, _ = await run("1", env=env)
    assert next(iter(env)) in outcome.need


async def test_another_default_locale_moves_the_job(run):
    outcome, _ = await run("(1000).toLocaleString()", env={"LC_ALL": "de_DE.UTF-8"})
    assert "locale" in outcome.need


async def test_a_job_that_names_the_edge_gets_the_engines_wording(run):
    _, output = await run("try { [].absent() } catch (e) { console.log(e.message) }", lane="edge")
    assert output.stdout == "not a function\n"


@pytest.mark.parametrize(
    "request_",
    [
        b"[",
        b'["unknown",[]]',
        b'["close",[-1]]',
        b'["mkdir",["a"]]',
        b'["close",' + b"[" * 30_000,
        b'["begin",[1,"[\\"wait\\",[null]]"]]',
    ],
    ids=lambda request: request[:16].decode(),
)
async def test_a_malformed_request_moves_the_job(store, request_):
    process = Process(await attempt_for(store, "javascript", "1"))
    process.state = Channel(process)
    with pytest.raises(Stop) as stopped:
        await process.state.perform(request_, b"")
    assert stopped.value.status is Status.UNSUPPORTED


def test_it_knows_which_modules_it_lacks(lane):
    names = ["fs", "node:fs/promises", "child_process", "node:net", "node:test", "test", "./a.js"]
    lacking = [name for name in names if lane.gaps("javascript").lacks_module(name)]
    assert lacking == ["child_process", "node:net", "node:test", "test"]


def corpus(name):
    if not CORPUS.exists():
        pytest.skip("the corpus is not here")
    jobs = map(json.loads, (CORPUS / name).read_text().splitlines())
    return [job for job in jobs if job["language"] == "javascript"]


async def test_humaneval_passes_and_nearly_all_of_it_stays(run):
    stayed = 0
    for job in corpus("humaneval-javascript.jsonl"):
        outcome, output = await run(job["code"], workspace=None)
        if outcome.status is not Status.UNSUPPORTED:
            assert (outcome.exit_code, output.stdout[-5:]) == (0, "PASS\n"), job["labels"]
            stayed += 1
    assert stayed >= 155


async def test_each_probe_matches_or_moves(run):
    for probe in corpus("probes.jsonl"):
        outcome, output = await run(probe["code"], stdin=probe["stdin"], files=probe["files"])
        if probe["remedy"] != "document" and outcome.status is not Status.UNSUPPORTED:
            assert (output.stdout, outcome.exit_code) == (probe["stdout"], probe["exit_code"])
