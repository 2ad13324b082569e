"""What both lanes promise."""

import base64
import hashlib

import pytest

from tests.support.output import Heard, started
from twolane import Status

pytestmark = pytest.mark.anyio

SLEEPER = "import time; open('f', 'w').write('x'); print('started'); time.sleep(120)"


@pytest.fixture
def run(client, lane):
    async def run(code, language="python", **fields):
        result = await client.run(language=language, code=code, lane=lane, **fields)
        assert result.lane == lane, result
        return result

    return run


@pytest.mark.parametrize(
    ("language", "code"),
    [
        (
            "python",
            "import os, sys; print(sys.stdin.read(), *sys.argv[1:], os.environ['A'],"
            " os.environ['TWOLANE_JOB_ID'], os.getcwd(), end=''); sys.exit(3)",
        ),
        (
            "javascript",
            "const e = process.env; process.stdout.write([require('fs').readFileSync(0, 'utf8'),"
            " ...process.argv.slice(2), e.A, e.TWOLANE_JOB_ID, process.cwd()].join(' '));"
            "process.exitCode = 3",
        ),
    ],
)
async def test_a_program_gets_what_a_process_would(run, name, language, code):
    result = await run(code, language, id=name, stdin="in", args=["-x", "é"], env={"A": "b c"})
    assert (result.stdout, result.stderr) == (f"in -x é b c {name} /workspace", "")
    assert (result.status, result.exit_code, result.error) == (Status.FAILED, 3, None)


async def test_output_that_is_not_text_can_be_had_exactly(run):
    result = await run(r"import os; os.write(1, b'a\xff\xfeb')")
    assert (result.stdout, base64.b64decode(result.stdout_base64)) == ("a��b", b"a\xff\xfeb")


async def test_a_character_written_in_two_parts_arrives_whole(run):
    heard = Heard()
    code = r"import os, time; os.write(1, b'\xc3'); time.sleep(0.4); os.write(1, b'\xa9')"
    result = await run(code, on_output=heard)
    assert (result.stdout, heard.text, result.stdout_base64) == ("é", "é", None)


async def test_endless_output_keeps_its_head_and_tail(run, client):
    code = "print('head')\nfor _ in range(300): print('x' * 999_999)\nprint('tail'); exit(3)"
    result = await run(code)
    assert (result.exit_code, result.stdout[:6], result.stdout[-7:]) == (3, "head\nx", "x\ntail\n")
    assert len(result.stdout) + result.stdout_dropped_bytes == 300_000_010
    assert await client.logs(result.id, offset=(64 << 20) - 3) == b"xxx"


async def test_a_job_that_times_out_keeps_its_output_and_commits_nothing(run, client, name):
    result = await run(SLEEPER, workspace=name, limits={"timeout_s": 1.5})
    assert (result.status, result.stdout, result.commit) == (Status.TIMED_OUT, "started\n", None)
    assert "1.5 s" in result.error.message
    assert await client.workspace(name).list() == []


async def test_the_memory_limit_is_enforced_and_named(run):
    code = "try: data = b'x' * (256 << 20)\nexcept MemoryError: print('caught')"
    result = await run(code, limits={"memory_mb": 128})
    assert (result.status, result.stdout) == (Status.OUT_OF_MEMORY, "")
    assert "128 MB" in result.error.message


async def test_the_cpu_limit_counts_computing_and_not_waiting(run):
    code = "import time; time.sleep(1); print('slept')\nwhile True: pass"
    result = await run(code, limits={"cpu_ms": 500})
    assert (result.status, result.stdout) == (Status.CPU_EXCEEDED, "slept\n")
    assert result.usage.cpu_ms >= 500


async def test_a_running_job_can_be_watched_and_cancelled(client, lane, name):
    job = {"id": name, "language": "python", "code": SLEEPER, "lane": lane, "workspace": name}
    running = await started(client, **job)
    assert await client.status(name) is Status.RUNNING
    assert await client.logs(name) == b"started\n"
    result = await client.cancel(name)
    assert (result.status, result.stdout, result.commit) == (Status.CANCELLED, "started\n", None)
    assert await running == result == await client.result(name)


async def test_names_and_bytes_survive_the_round_trip(run, client, name):
    path, data = "résumé 数据 🙂.txt", bytes(range(256)) * 20_000
    workspace = client.workspace(name)
    await workspace.write(path, data)
    padding = "# " + "x" * 200_000
    code = f"""{padding}
import hashlib, os, shutil
(only,) = os.listdir()
print(only, hashlib.sha256(open(only, 'rb').read()).hexdigest())
shutil.copyfile(only, 'copy')"""
    result = await run(code, workspace=name)
    assert result.stdout == f"{path} {hashlib.sha256(data).hexdigest()}\n"
    assert await workspace.read("copy") == data


async def test_a_job_may_change_anything_that_was_put(run, client, name):
    await client.workspace(name).write("p/q/r.txt", "a")
    code = """import os
open('p/q/r.txt', 'a').write('b'); open('p/q/s', 'w').close(); os.rename('p/q', 'z')
os.rmdir('p'); os.mkdir('empty'); os.symlink('z/r.txt', 'link'); os.chmod('z/s', 0o755)"""
    result = await run(code, workspace=name)
    assert [(change.path, change.kind) for change in result.commit.changes] == [
        ("empty", "added"),
        ("link", "added"),
        ("p/q/r.txt", "deleted"),
        ("z/r.txt", "added"),
        ("z/s", "added"),
    ]
    check = "import os; print(open('link').read(), os.access('z/s', os.X_OK), os.listdir('empty'))"
    after = await run(check, workspace=name)
    assert (after.stdout, after.base_version, after.commit) == ("ab True []\n", 2, None)


async def test_a_jobs_own_files_are_there_and_are_not_committed(run, client, name):
    files = {"lib/helper.py": "X = 1", "data/in.txt": "2", "./tool.py": "import lib.helper as h; "}
    files["./tool.py"] += "open('out', 'w').write(str(h.X) + open('data/in.txt').read())"
    result = await run(None, file="tool.py", files=files, workspace=name)
    assert [change.path for change in result.commit.changes] == ["out"]
    assert [file.path for file in await client.workspace(name).list(recursive=True)] == ["out"]
    assert await client.workspace(name).read("out") == b"12"


@pytest.mark.parametrize(
    ("commit", "exit_code", "commits"),
    [("always", 1, True), ("on_success", 1, False), ("on_success", 0, True), ("never", 0, False)],
)
async def test_commit_decides_whether_writes_are_kept(run, name, commit, exit_code, commits):
    result = await run(f"open('f', 'w').close(); exit({exit_code})", workspace=name, commit=commit)
    assert (result.exit_code, bool(result.commit)) == (exit_code, commits)


async def test_a_job_at_an_old_version_reads_it_and_commits_nothing(run, client, name):
    for text in ("old", "new"):
        await client.workspace(name).write("f", text)
    result = await run("print(open('f').read()); open('g', 'w').close()", workspace=name, at=1)
    assert (result.stdout, result.base_version, result.commit) == ("old\n", 1, None)


async def test_nothing_carries_over(run):
    code = "import os; print(os.listdir(), os.listdir('/tmp'))\n"
    code += "open('a', 'w').close(); open('/tmp/b', 'w').close()"
    assert [(await run(code)).stdout for _ in range(2)] == ["[] []\n"] * 2


async def test_a_path_too_long_for_a_workspace_is_never_committed(run, client, name):
    code = "import os\nfor _ in range(20): os.mkdir('d' * 250); os.chdir('d' * 250)"
    assert (await run(code, workspace=name)).error
    assert all(len(each.path) <= 4000 for each in await client.workspace(name).list(recursive=True))


async def test_a_renamed_file_of_the_jobs_own_is_committed_and_bytes_are_text(run, client, name):
    data = b"x" * 700_000
    await run(b"import os; os.rename('a', 'b')", files={"a": data}, workspace=name)
    assert await client.workspace(name).read("b") == data
    assert await client.workspace(name).write("b", data) is None
