import asyncio

import pytest

from tests.support.output import Heard, started
from twolane import Status

pytestmark = pytest.mark.anyio

INCREMENT = "n = int(open('n').read()); open('n', 'w').write(str(n + 1))"
SLOW_COPY = """import time
text = open("a").read(); print("started"); time.sleep(1); open("{}", "w").write(text + "!")"""


async def test_contenders_in_both_lanes_all_finish_and_lose_no_update(client, name):
    await client.workspace(name).write("n", "0")
    lanes = ["heavy" if number % 20 == 0 else "edge" for number in range(200)]
    job = {"language": "python", "code": INCREMENT, "workspace": name}
    results = await asyncio.gather(*(client.run(job, lane=lane) for lane in lanes))
    assert {result.status for result in results} == {Status.SUCCEEDED}
    assert sorted(result.commit.version for result in results) == list(range(2, 202))
    assert await client.workspace(name).read("n") == b"200"


async def test_jobs_that_write_different_files_in_a_new_folder_do_not_clash(client, name):
    code = (
        "import os, sys; os.makedirs('out', exist_ok=True); open(f'out/{sys.argv[1]}', 'w').close()"
    )
    job = {"language": "python", "code": code, "workspace": name, "on_conflict": "fail"}
    results = await asyncio.gather(*(client.run(job, args=[str(n)]) for n in range(30)))
    assert {result.status for result in results} == {Status.SUCCEEDED}
    assert len(await client.workspace(name).list("out")) == 30


async def overtaken(client, name, target, **fields):
    await client.workspace(name).write("a", "old")
    code = SLOW_COPY.format(target)
    running = await started(client, language="python", code=code, workspace=name, **fields)
    await client.workspace(name).write("a", "new")
    return await running


async def test_a_job_that_was_overtaken_runs_again(client, name, lane):
    result = await overtaken(client, name, "a", lane=lane)
    assert [attempt.outcome for attempt in result.route.attempts] == ["rerun", "succeeded"]
    assert (result.stdout, result.base_version) == ("started\n", 2)
    assert await client.workspace(name).read("a") == b"new!"


async def test_under_fail_it_ends_as_a_conflict(client, name, lane):
    result = await overtaken(client, name, "a", lane=lane, on_conflict="fail")
    assert (result.status, result.commit) == (Status.CONFLICT, None)
    assert "'a'" in result.error.message
    assert await client.workspace(name).read("a") == b"new"


async def test_an_edge_job_also_clashes_on_what_it_read(client, name):
    await overtaken(client, name, "b", lane="edge")
    assert await client.workspace(name).read("b") == b"new!"


async def test_a_job_that_waits_for_its_turn_can_be_cancelled(client, name):
    await client.workspace(name).write("a", "1")
    code = "import time; s = float(open('a').read()); print('started', s); time.sleep(s)\n"
    job = {"language": "python", "code": code + "open('a', 'w').close()", "workspace": name}
    heard = Heard()
    holder = asyncio.create_task(client.run(job, id=f"{name}-holder", on_output=heard))
    await heard.until("started 1")
    await client.workspace(name).write("a", "60")
    await heard.until("started 60")
    waiter = await client.submit(job, code="open('a', 'w').write('x')")
    while await client.status(waiter) is not Status.RUNNING:
        await asyncio.sleep(0.01)
    result = await client.cancel(waiter)
    assert (result.status, [each.outcome for each in result.route.attempts]) == (
        "cancelled",
        ["rerun"],
    )
    await client.cancel(f"{name}-holder")
    await holder
