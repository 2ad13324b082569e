"""Programs that would never end by themselves, at the edge."""

import asyncio

import pytest

from twolane import Status

pytestmark = pytest.mark.anyio

CPU, MEMORY, DISK = Status.CPU_EXCEEDED, Status.OUT_OF_MEMORY, Status.DISK_EXCEEDED
RUNAWAYS = [
    ("js", "for (;;) try { for (;;); } catch {}", CPU),
    ("js", "(function again() { Promise.resolve().then(again) })()", CPU),
    ("js", "/^(a+)+$/.test('a'.repeat(60) + '!')", CPU),
    ("js", "for (;;) console.log('x'.repeat(999))", CPU),
    ("js", "const f = () => f() + 1; try { f() } catch {}", Status.UNSUPPORTED),
    ("js", "const all = []; for (;;) try { all.push(new Uint8Array(9e6)) } catch {}", MEMORY),
    ("js", "require('fs').writeFileSync('a', ''); require('fs').truncateSync('a', 2 ** 40)", DISK),
    ("js", "await new Promise(() => {})", Status.FAILED),
    ("js", "new Promise(() => {})", Status.SUCCEEDED),
    ("js", "setInterval(() => {}, 500)", Status.TIMED_OUT),
    ("py", "while True:\n try:\n  while True: pass\n except BaseException: pass", CPU),
    ("py", "import re; re.match('(a+)+$', 'a' * 60 + '!')", CPU),
    ("py", "while True: print('x' * 999)", CPU),
    ("py", "9 ** 9 ** 8", CPU),
    ("py", "def f(): f()\nf()", Status.FAILED),
    (
        "py",
        "held = []\nwhile True:\n try: held.append(bytes(9**7))\n except MemoryError: pass",
        MEMORY,
    ),
    ("py", "file = open('/tmp/a', 'wb'); file.seek(2**40); file.write(b'x'); file.close()", DISK),
    ("py", "import asyncio; asyncio.run(asyncio.Event().wait())", Status.TIMED_OUT),
]


@pytest.mark.parametrize(("language", "code", "status"), RUNAWAYS)
async def test_a_runaway_ends_with_the_right_status_and_the_worker_lives(
    service, client, language, code, status
):
    workers = service.children("edge")
    limits = (
        {"timeout_s": 0.5}
        if status is Status.TIMED_OUT
        else {"cpu_ms": 200 if status is CPU else 9000}
    )
    result = await client.run(language=language, code=code, lane="edge", limits=limits)
    assert result.status is status, result.error
    assert service.children("edge") == workers


@pytest.mark.parametrize(
    ("language", "code"),
    [("js", "console.log(Math.random())"), ("py", "import random; print(random.random())")],
)
async def test_random_numbers_differ_from_job_to_job(client, language, code):
    results = [await client.run(language=language, code=code, lane="edge") for _ in range(20)]
    assert len({result.stdout for result in results}) == 20


async def test_more_loops_than_a_worker_takes_at_once_all_end(client):
    job = {"language": "js", "code": "for (;;);", "lane": "edge", "limits": {"cpu_ms": 30}}
    results = await asyncio.gather(*(client.run(job) for _ in range(150)))
    assert {result.status for result in results} == {CPU}


async def test_names_that_come_and_go_use_up_nothing(client):
    code = """import os
file = open('/tmp/big', 'wb'); file.truncate(127 << 20); open('0', 'w').close()
for n in range(5000): os.rename(str(n), str(n + 1))"""
    result = await client.run(language="python", code=code, lane="edge", outputs=["*"])
    assert [each.path for each in result.artifacts] == ["5000"]
