"""A Python job's dealings with its host: limits, output, the workspace and what it leaves."""

import asyncio

import pytest

from tests.support.attempts import attempt_for
from twolane import Status

pytestmark = pytest.mark.anyio


async def test_inline_code_is_main_py_without_being_a_file(run):
    outcome, output = await run(
        "import os, sys\nprint(__file__, sys.argv, os.listdir())\nopen(__file__)"
    )
    assert output.stdout == "/workspace/main.py ['main.py'] []\n"
    assert "    open(__file__)\n" in output.stderr
    assert output.stderr.endswith("No such file or directory: '/workspace/main.py'\n")
    assert outcome.exit_code == 1


@pytest.mark.parametrize("line", ["1/0", "return 1", "x = = 1"])
async def test_errors_quote_inline_code_and_not_the_workspaces_main_py(run, line):
    _, output = await run(line, committed={"main.py": "another program"})
    assert f"    {line}\n" in output.stderr


async def test_a_program_in_a_folder_imports_its_neighbours(run):
    files = {"app/run.py": "import lib, sys; print(sys.argv, lib.__file__)", "app/lib.py": ""}
    _, output = await run(file="app/run.py", committed=files)
    assert output.stdout == "['app/run.py'] /workspace/app/lib.py\n"


async def test_a_file_left_open_is_flushed_and_committed(run):
    outcome, _ = await run("def f(): pass\nout = open('a', 'w'); out.write('kept')")
    assert outcome.changes["a"].content.inline == b"kept"


async def test_a_large_file_is_read_from_the_store(run):
    code = "import zlib; data = open('big', 'rb').read(); print(len(data), data[-3:])"
    _, output = await run(code, committed={"big": bytes(5_000_000) + b"end"})
    assert output.stdout == "5000003 b'end'\n"


async def test_imports_read_names_and_not_the_whole_directory(run):
    outcome, _ = await run("import json, mine", committed={"mine.py": "", "other.txt": ""})
    assert {"mine.py", "json.py"} <= outcome.reads.paths
    assert "other.txt" not in outcome.reads.paths
    assert not outcome.reads.listings


async def test_nothing_carries_over_and_randomness_is_fresh(run):
    code = """
import json, os, random, secrets, sqlite3, tempfile, uuid
assert not hasattr(json, "mark") and not os.listdir("/tmp")
json.mark = 1
print(random.random(), secrets.token_hex(), uuid.uuid4(), tempfile.mkdtemp())
print(*sqlite3.connect(":memory:").execute("select random()").fetchone())
"""
    first, second = [(await run(code))[1].stdout.split() for _ in range(2)]
    assert len(first) == len(second) == 5
    assert not set(first) & set(second)


@pytest.mark.parametrize(
    "wait", ["import time; time.sleep(30)", "import asyncio; asyncio.run(asyncio.sleep(30))"]
)
async def test_waiting_spends_the_wall_limit_and_not_the_cpu_limit(run, wait):
    outcome, output = await run(f"print('step1')\n{wait}", budget={"timeout_s": 1, "cpu_ms": 500})
    assert (outcome.status, output.stdout) == (Status.TIMED_OUT, "step1\n")


async def test_output_is_live_while_the_program_computes(lane, store):
    attempt = await attempt_for(store, "python", "print('started')\nwhile True: pass")
    running = asyncio.ensure_future(lane.run(attempt))
    await attempt.output.began.wait()
    attempt.cancelled.set_result(None)
    assert ((await running).status, attempt.output.stdout) == (Status.CANCELLED, "started\n")


async def test_much_output_arrives_whole(run):
    _, output = await run("for n in range(100_000): print(n)")
    assert output.stdout == "".join(f"{n}\n" for n in range(100_000))


async def test_a_catastrophic_pattern_meets_the_cpu_limit(run):
    outcome, _ = await run("import re; re.match('(a*)*b', 'a' * 99)", budget={"cpu_ms": 50})
    assert outcome.status is Status.CPU_EXCEEDED


async def test_writes_are_capped(run):
    outcome, _ = await run("open('a', 'w').truncate(1 << 40)")
    assert outcome.status is Status.DISK_EXCEEDED


@pytest.mark.parametrize("request_", [b"nope", b"umask\0x", b"dup2\0001", b"code\0\xff"])
async def test_a_malformed_request_to_the_host_ends_only_that_job(run, request_):
    outcome, _ = await run(f"import os; os.write(0x7E1A4E00, {request_!r})")
    assert outcome.status is Status.UNSUPPORTED
