"""Containers wait for jobs, and jobs wait for room."""

import asyncio
import uuid
from contextlib import ExitStack

import pytest

from heavy_runtime.admission import Admission
from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.engine import Machine, Resources
from tests.support.attempts import attempt_for
from tests.support.service import eventually
from twolane import Status

pytestmark = pytest.mark.anyio

GB = 1 << 30
OWN_ID = "grep -om1 '[0-9a-f]\\{64\\}/hostname' /proc/self/mountinfo | cut -d/ -f1"


@pytest.fixture
def pool():
    return 1


@pytest.fixture
def spares(lane, containers):
    """Waits until exactly so many containers run, other than these."""

    def running(count, but):
        ids = {each["Id"] for each in containers() if each["State"] == "running"} - set(but)
        return len(ids) == count and ids

    return lambda count=1, but=(): asyncio.to_thread(eventually, lambda: running(count, but))


async def test_a_waiting_container_is_resized_used_once_and_replaced(run, spares):
    (first,) = await spares()
    code = f"{OWN_ID}; cd /sys/fs/cgroup; cat memory/memory.limit_in_bytes || cat memory.max"
    _, output = await run("shell", code, budget={"memory_bytes": GB})
    assert output.stdout.split() == [first, str(GB + (16 << 20))]
    (second,) = await spares(but=[first])
    assert (await run("shell", OWN_ID))[1].stdout.strip() == second


@pytest.mark.parametrize("mishap", ["kill", "pause"])
async def test_a_dead_one_is_passed_over(lane, run, spares, client, mishap):
    (spare,) = await spares()
    await lane._plant.supply.pool._spares[0].ready()
    getattr(client.api, mishap)(spare)
    outcome, output = await run("shell", "echo ran")
    assert (outcome.status, output.stdout) == (Status.SUCCEEDED, "ran\n")


async def test_one_waits_with_a_recent_workspace(run, spares):
    _, output = await run(
        "shell", OWN_ID, workspace=(name := uuid.uuid4().hex), committed={"big": b"x" * (2 << 20)}
    )
    waiting = await spares(2, but=output.stdout.split())
    _, output = await run("shell", f"{OWN_ID}; wc -c < big", workspace=name)
    assert output.stdout.split()[0] in waiting
    assert output.stdout.split()[1] == str(2 << 20)


@pytest.fixture
def editions(client):
    source = client.containers.create(DEFAULT_IMAGE)
    images = [source.commit(changes=f"ENV EDITION={edition}") for edition in "12"]
    source.remove()
    yield images
    for image in images:
        image.remove(force=True)


async def test_no_job_runs_in_an_image_that_was_replaced(editions, run, spares):
    editions[0].tag(tag := f"twolane-test-{uuid.uuid4().hex}")
    _, output = await run("shell", OWN_ID, image=tag)
    await spares(2, but=output.stdout.split())
    editions[1].tag(tag)
    _, output = await run("shell", "echo $EDITION", image=tag)
    assert output.stdout == "2\n"


async def test_a_job_waits_for_memory_and_can_be_cancelled_meanwhile(lane, store, client):
    budget = {"memory_bytes": client.info()["MemTotal"] * 2 // 3}
    codes = ("echo going; sleep 600", "echo ran", "echo ran")
    first, cancelled, last = [await attempt_for(store, "shell", c, budget=budget) for c in codes]
    tasks = [asyncio.create_task(lane.run(each)) for each in (first, cancelled, last)]
    await first.output.began.wait()
    cancelled.cancelled.set_result(None)
    assert (await tasks[1]).status is Status.CANCELLED
    assert (cancelled.output.stdout, last.output.stdout) == ("", "")
    first.cancelled.set_result(None)
    assert (await tasks[2]).status is Status.SUCCEEDED


async def test_a_job_that_could_never_fit_is_told_so(run, client):
    outcome, _ = await run("shell", "true", budget={"memory_bytes": client.info()["MemTotal"]})
    assert (outcome.status, outcome.error.code) == (Status.REJECTED, "exceeds_engine")


@pytest.mark.parametrize(
    ("asks", "admitted"),
    [([(1, 6), (1, 6), (1, 1)], [True, False, False]), ([(8, 1)] * 5, [True] * 4 + [False])],
    ids=["no overtaking", "CPUs"],
)
async def test_admission_is_in_order_and_within_the_engine(asks, admitted):
    machine = Machine(cpus=2, memory_bytes=10 * GB, architecture="amd64", enforces_limits=True)
    admission = Admission(machine)
    asked = [Resources(cpus=cpus, memory_bytes=gb * GB, processes=1) for cpus, gb in asks]
    with ExitStack() as others:
        with admission.place_for(asked[0]) as first:
            places = [first, *(others.enter_context(admission.place_for(r)) for r in asked[1:])]
            assert [place.admitted.is_set() for place in places] == admitted
        assert all(place.admitted.is_set() for place in places)
