import pytest

from tests.support.output import Heard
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
try: subprocess.run(['true'])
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
