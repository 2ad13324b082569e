import asyncio
import json
import os
from functools import partial

import nats
import nats.js.errors
import pytest

import twolane
from tests.support.output import started
from twolane import Quota, RequestError, ServiceError, Status

pytestmark = pytest.mark.anyio

SPAN = (
    "const t = Date.now(); await new Promise(r => setTimeout(r, 100)); console.log(t, Date.now())"
)
FOR_EVER = {"language": "js", "code": "console.log('started'); setTimeout(() => {}, 200_000)"}
TINY = {"language": "js", "code": "console.log(Date.now())"}


@pytest.fixture
async def bob(service, client, name):
    key = await client.keys.add(f"bob-{name}", write=[name])
    async with twolane.connect(service.url_for(key)) as joined:
        joined.key = key
        yield joined
        await joined.cancel_all({"test": name})


@pytest.fixture
def limit(client, bob):
    return lambda **quota: client.keys.limit(bob.key.name, Quota(**quota))


@pytest.fixture
async def blocked(bob, limit, name):
    """Bob's only place at the edge is taken, so his next jobs wait."""

    async def block(**quota):
        await limit(running=1, **quota)
        return await started(bob, **FOR_EVER, id="blocker", labels={"test": name})

    return block


async def test_running_jobs_are_limited_across_workers(bob, limit):
    await limit(running=2)
    results = await asyncio.gather(*(bob.run(language="js", code=SPAN) for _ in range(8)))
    spans = [tuple(map(int, each.stdout.split())) for each in results]
    assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) <= 2


async def test_a_rate_delays_jobs_and_refuses_none(bob, limit):
    await limit(rate=10)
    results = await asyncio.gather(*(bob.run(**TINY) for _ in range(25)))
    starts = sorted(int(each.stdout) for each in results)
    sent_ms = min(int(each.stdout) - each.usage.queue_ms - each.usage.wall_ms for each in results)
    # A second's worth may start at once. However slow the machine, none starts early.
    assert all(start - sent_ms >= (n - 10) * 100 for n, start in enumerate(starts))


async def test_a_full_queue_refuses_a_job_and_leaves_its_id_free(service, bob, blocked):
    await blocked(queued=3)
    sent = await asyncio.gather(
        *(bob.submit(**TINY, id=f"j{n}") for n in range(10)), return_exceptions=True
    )
    accepted = [each for each in sent if isinstance(each, str)]
    assert {each.code for each in sent if each not in accepted} == {"queue_full"}
    while len(accepted) < 3:  # in a burst it may refuse early, but never late
        await asyncio.sleep(0.1)
        accepted.append(await bob.submit(**TINY))
    assert len(accepted) == 3
    assert await bob.submit(**TINY, id=accepted[0]) == accepted[0]

    bare = await nats.connect(service.url_for(bob.key))
    with pytest.raises(nats.js.errors.APIError, match="may have 3 jobs waiting"):
        await bare.jetstream().publish("twolane.jobs.late", json.dumps(TINY).encode())
    reply = await bare.request("twolane.run", json.dumps(TINY | {"id": "late"}).encode(), 30)
    assert json.loads(reply.data)["error"]["code"] == "queue_full"
    await bare.close()
    assert await bob.status("late") is Status.UNKNOWN

    await bob.cancel("blocker")
    for job_id in accepted:
        await bob.result(job_id)
    await asyncio.sleep(0.05)  # a full queue is counted afresh this often
    assert (await bob.run(language="js", code="console.log(7)", id="late")).stdout == "7\n"


@pytest.mark.parametrize("lane", ["edge", "heavy"])
async def test_cancelling_queued_jobs_makes_room(bob, limit, name, lane):
    await limit(running=1, queued=2)
    await started(bob, **FOR_EVER, lane=lane, labels={"test": name})
    submit = partial(bob.submit, **TINY, lane=lane, labels={"test": name, "queued": "yes"})
    for _ in range(2):
        await until(submit, succeeds=True)
        await until(submit, succeeds=True)
        assert (await until(submit, succeeds=False)).code == "queue_full"
        await bob.cancel_all({"queued": "yes"})


async def test_lifting_a_quota_keeps_ids_and_jobs(bob, limit):
    first = await bob.run(**TINY, id="before")
    await limit(queued=5)
    during = await bob.run(**TINY, id="during")
    assert await bob.run(**TINY, id="before") == first
    await limit()
    assert await bob.run(**TINY, id="during") == during
    assert (await bob.run(**TINY)).status is Status.SUCCEEDED


async def test_a_batch_waits_for_room(service, bob, limit):
    await limit(running=1, queued=1)
    env = service.env | {"NATS_URL": service.url_for(bob.key)}
    ran = service.cli("batch", "-", input=f"{json.dumps(TINY)}\n" * 6, env=env)
    assert (ran.returncode, len(ran.stdout.splitlines())) == (0, 6)


async def until(attempt, succeeds):
    """Storage is measured about once a second."""
    for _ in range(600):
        try:
            await attempt()
            refusal = None
        except ServiceError as error:
            refusal = error
        if (refusal is None) == succeeds:
            return refusal
        await asyncio.sleep(0.1)
    raise AssertionError


async def test_storage_counts_history_and_comes_free_again(client, bob, limit, name):
    await limit(storage_mb=2)
    code = "import os; open('f', 'wb').write(os.urandom(1_200_000))"
    for _ in range(2):
        assert (await bob.run(language="py", code=code, workspace=name)).commit
    refusal = await until(lambda: bob.run(**TINY), succeeds=False)
    assert refusal.code == "storage_full"
    assert "may hold 2 MB" in refusal.message
    for refused in (bob.workspace(name).write("g", "text"), bob.sandboxes.create()):
        with pytest.raises(ServiceError, match="may hold 2 MB"):
            await refused
    await client.gc(name, keep=0)
    await until(lambda: bob.run(**TINY), succeeds=True)


async def test_a_sandbox_is_no_way_round_the_quota(bob, limit, name):
    await limit(storage_mb=1)
    async with await bob.sandboxes.create(workspace=name) as sandbox:
        await sandbox.run("head -c 1200000 /dev/urandom > f")
        assert (await until(lambda: sandbox.run("true"), succeeds=False)).code == "storage_full"
        for refused in (sandbox.files.write("g", ""), sandbox.start("true"), sandbox.snapshot()):
            with pytest.raises(ServiceError, match="may hold 1 MB"):
                await refused
        assert len(await sandbox.files.read("f")) == 1_200_000


async def test_an_upload_stops_at_the_quota(bob, limit, name):
    await limit(storage_mb=2)
    with pytest.raises(ServiceError, match="may hold 2 MB"):
        await bob.workspace(name).write("f", os.urandom(3 << 20))


async def test_a_job_that_waits_too_long_ends_and_never_runs(bob, blocked, name):
    await blocked()
    code = "require('fs').writeFileSync('ran', '')"
    result = await bob.run(language="js", code=code, workspace=name, limits={"queue_s": 0.2})
    assert (result.status, result.error.code) == (Status.TIMED_OUT, "queue_timeout")
    assert await bob.status("blocker") is Status.RUNNING
    await bob.cancel("blocker")
    after = await bob.run(language="py", code="import os; print(os.listdir())", workspace=name)
    assert after.stdout == "[]\n"


async def test_so_does_one_in_the_heavy_queue_which_holds_up_no_edge_job(bob, limit, name):
    await limit(running=1)
    await started(bob, language="sh", code="echo started; sleep 200", labels={"test": name})
    result = await bob.run(language="sh", code="true", limits={"queue_s": 1})
    assert (result.status, result.route.attempts) == (Status.TIMED_OUT, [])
    assert (await bob.run(**TINY)).lane == "edge"


async def test_and_one_that_waits_for_its_rate(bob, limit):
    await limit(rate=0.01)
    await bob.run(**TINY)
    assert (await bob.run(**TINY, limits={"queue_s": 0.3})).status is Status.TIMED_OUT


async def test_jobs_that_expire_use_up_none_of_the_rate(bob, limit):
    await limit(rate=1)
    await bob.run(**TINY)
    for _ in range(30):
        await bob.run(**TINY, limits={"queue_s": 0.02})
    assert (await bob.run(**TINY, limits={"queue_s": 5})).status is Status.SUCCEEDED


async def test_a_waiting_job_follows_a_new_rate(bob, limit):
    await limit(rate=0.001)
    for _ in range(3):  # until the workers know of the limit
        await bob.run(**TINY, limits={"queue_s": 0.1})
    waiting = await bob.submit(**TINY, limits={"queue_s": 20})
    await limit(rate=10)
    assert (await bob.result(waiting)).status is Status.SUCCEEDED


async def test_queue_s_does_not_limit_a_job_that_has_started(client):
    code = "await new Promise(r => setTimeout(r, 2200))"
    result = await client.run(language="js", code=code, limits={"queue_s": 2})
    assert result.status is Status.SUCCEEDED


async def test_cancelling_by_label_takes_running_and_queued_jobs_only(service, bob, blocked, name):
    labels = {"test": name}
    await bob.run(**TINY, labels=labels)
    await blocked()
    queued = [await bob.submit(**FOR_EVER, labels=labels | {"n": str(n)}) for n in range(40)]
    other = await bob.submit(**TINY, labels={"test": "another"})
    env = service.env | {"NATS_URL": service.url_for(bob.key)}
    ran = service.cli("cancel", "--label", f"test={name}", "--label", "n=3", env=env)
    assert ran.stdout == "1 job is cancelled.\n"
    assert await bob.cancel_all(labels) == ["blocker", *queued[:3], *queued[4:]]
    assert (await bob.result(other)).status is Status.SUCCEEDED
    with pytest.raises(RequestError):
        await bob.cancel_all({})


async def test_a_flood_does_not_keep_another_principal_waiting_for_its_end(client, bob, name):
    spin = {"language": "js", "code": "for (;;);", "lane": "edge", "labels": {"test": name}}
    flood = await asyncio.gather(*(bob.submit(**spin) for _ in range(200)))
    assert (await client.run(**TINY)).status is Status.SUCCEEDED
    assert await bob.cancel_all({"test": name}) == flood, "none had ended"


def test_the_command_line_changes_only_the_limits_that_it_names(service, name):
    who = f"k{name}"
    service.cli("keys", "add", who)
    service.cli("keys", "limit", who, "--running", 3, "--rate", 2.5)
    ran = service.cli("keys", "limit", who, "--running", 0, "--queued", 9, "--json")
    assert json.loads(ran.stdout)["quota"] == {"rate": 2.5, "queued": 9}
