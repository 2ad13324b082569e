import pytest

import twolane
from tests.support.output import Heard
from tests.support.service import Service
from twolane import Status

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("job", "attempts", "reason"),
    [
        ({"language": "js", "code": "console.log(1)"}, ["edge"], "nothing that the edge lacks"),
        ({"language": "bash", "code": "true\r\ntrue\r\n"}, ["heavy"], "shell"),
        ({"language": "py", "code": "", "image": "twolane-default"}, ["heavy"], "image"),
        ({"language": "py", "code": "", "lane": "Heavy"}, ["heavy"], "asks for"),
        ({"language": "py", "code": "import pip"}, ["heavy"], "imports pip"),
        ({"language": "py", "code": "import pip", "files": {"pip.py": ""}}, ["edge"], "nothing"),
        ({"language": "py", "code": "def unused():\n import numpy"}, ["edge"], "nothing"),
        ({"language": "py", "code": "__import__('p' + 'ip')"}, ["edge", "heavy"], "imports pip"),
        ({"language": "js", "code": "require('child_process')"}, ["heavy"], "child_process"),
        ({"language": "js", "code": "// require('child_process')"}, ["edge"], "nothing"),
        ({"language": "py", "code": "b'x' * (200 << 20)"}, ["edge", "heavy"], "memory"),
        (
            {"language": "js", "code": "for (const end = Date.now() + 1500; Date.now() < end; );"},
            ["edge", "heavy"],
            "CPU time",
        ),
    ],
)
async def test_a_job_finds_its_lane_and_is_told_why(client, job, attempts, reason):
    result = await client.run(job)
    assert result.status is Status.SUCCEEDED, result
    assert [attempt.lane for attempt in result.route.attempts] == attempts
    assert reason in result.route.reason


async def test_a_dropped_attempt_leaves_no_output_and_no_writes(client, name):
    code = """import subprocess, time
open('f', 'a').write('x'); print('hello'); time.sleep(0.5)
try: (lambda: subprocess.run(['true']))()
except BaseException: print('caught')"""
    heard = Heard()
    result = await client.run(language="python", code=code, workspace=name, on_output=heard)
    assert (result.lane, result.stdout) == ("heavy", "hello\n")
    assert await client.workspace(name).read("f") == b"x"
    withdrawal = next(number for number, each in enumerate(heard) if each.dropped)
    assert {each.attempt for each in heard[: withdrawal + 1]} == {1}
    assert "".join(each.text for each in heard[withdrawal:]) == "hello\n"


@pytest.mark.parametrize(
    ("language", "code", "stdout"), [("python", "print(1); import numpy", "1\n"), ("sh", "ls", "")]
)
async def test_a_named_lane_is_never_left(client, language, code, stdout):
    result = await client.run(language=language, code=code, lane="edge")
    assert (result.status, result.stdout) == (Status.UNSUPPORTED, stdout)
    assert "`lane`" in result.error.message


async def test_files_pass_between_the_lanes_and_the_log_names_each_job(client, name):
    steps = [
        ("javascript", "require('fs').writeFileSync('a', 'edge')"),
        ("shell", "tr a-z A-Z < a > b"),
        ("python", "open('c', 'w').write(open('b').read() + '!')"),
    ]
    for step, (language, code) in enumerate(steps):
        labels = {"step": str(step)}
        await client.run(
            id=f"{name}-{step}", language=language, code=code, workspace=name, labels=labels
        )
    workspace = client.workspace(name)
    assert await workspace.read("c") == b"EDGE!"
    assert [(c.version, c.job, c.lane, c.labels) for c in await workspace.log()] == [
        (3, f"{name}-2", "edge", {"step": "2"}),
        (2, f"{name}-1", "heavy", {"step": "1"}),
        (1, f"{name}-0", "edge", {"step": "0"}),
    ]


PY, JS, TS = "python", "javascript", "typescript"
SEEN = [
    (PY, "import os, numpy as np", {}, "heavy", ["imports numpy"]),
    (PY, "try:\n from lxml import etree\nexcept ImportError: pass", {}, "heavy", ["imports lxml"]),
    (PY, "from subprocess import run as go\ngo(['ls'])", {}, "heavy", ["uses subprocess.run"]),
    (PY, "import os\nif __name__ == '__main__': os.system('ls')", {}, "heavy", ["uses os.system"]),
    (PY, "import os, subprocess; os.getcwd(); 'import numpy'", {}, "edge", []),
    (
        PY,
        "import os\ndef f(): os.fork()\nif 0: import ssl",
        {},
        "edge",
        ["uses os.fork", "imports ssl"],
    ),
    (
        PY,
        "from a import b",
        {"a/b.py": "from . import c", "a/c.py": "import PIL"},
        "heavy",
        ["imports PIL"],
    ),
    (
        PY,
        "import a",
        {"a.py": "import a\nif __name__ == '__main__': import PIL"},
        "edge",
        ["imports PIL"],
    ),
    (PY, "import numpy (", {}, "edge", []),
    (JS, "const _ = require('lodash'), fs = require('node:fs')", {}, "heavy", ["imports lodash"]),
    (JS, "/'/; `require('net')`; const f = () => import('http')", {}, "edge", ["imports http"]),
    (JS, "import './lib/a.js'", {"lib/a.js": "export * from 'net'"}, "heavy", ["imports net"]),
    (JS, "new Intl.NumberFormat()", {}, "heavy", ["uses Intl"]),
    (JS, "class Blob {}; new Blob()", {}, "edge", []),
    (TS, "import type { Server } from 'node:http'; let s: Server", {}, "edge", []),
]


@pytest.mark.parametrize(("language", "code", "files", "lane", "needs"), SEEN)
async def test_explain_reads_the_program_and_its_own_imports(
    client, language, code, files, lane, needs
):
    found = await client.explain(language=language, code=code, files=files)
    assert (found.lane, [need.partition(",")[0] for need in found.needs]) == (lane, needs)
    assert found.may_move == (lane == "edge")


async def test_explain_runs_nothing_and_agrees_with_a_run(service, client, name):
    job = {"id": name, "language": "python", "code": "import pip", "workspace": name}
    found = await client.explain(job)
    assert await client.status(name) is Status.UNKNOWN
    result = await client.run(job)
    assert (result.lane, result.route.reason) == (found.lane, found.reason)
    assert service.cli("explain", "-l", "sh", "-c", "ls").stdout.startswith("heavy: it is a shell")


async def test_an_operators_first_matching_rule_decides_for_auto(tmp_path):
    rules = """
        [[rules]]
        labels = { trusted = "yes" }
        lane = "auto"
        [[rules]]
        language = "javascript"
        principal = "admin"
        lane = "heavy"
        [[rules]]
        labels = { team = "a" }
        lane = "edge"
    """
    with Service(tmp_path, config=rules) as service:
        async with twolane.connect(service.url) as client:
            script = {"language": "js", "code": ""}
            assert "rule 2" in (await client.run(script)).route.reason
            assert (await client.run(script, labels={"trusted": "yes"})).lane == "edge"
            assert (await client.run(script, lane="edge")).lane == "edge"
            kept = await client.run(language="py", code="import pip", labels={"team": "a"})
            assert (kept.status, "Rule 3" in kept.error.message) == (Status.UNSUPPORTED, True)
