"""Containers come and go, and so do workers and the engine."""

import asyncio
import subprocess
import sys
import uuid
from contextlib import closing

import pytest
from msgspec.structs import replace

from heavy_runtime.agent_volume import agent_volume, remove_old_agents
from heavy_runtime.container_sweeper import ContainerSweeper
from heavy_runtime.default_image import DEFAULT_IMAGE, ensure_default_image
from heavy_runtime.docker_engine import DockerEngine
from heavy_runtime.lane import open_heavy_lane
from tests.support.attempts import attempt_for
from tests.support.service import eventually
from twolane import ServiceError, Status

pytestmark = pytest.mark.anyio

WORKER = """
import asyncio, pathlib, sys
from heavy_runtime.lane import open_heavy_lane

async def main():
    async with open_heavy_lane(cache_dir=pathlib.Path(sys.argv[1]), owner=sys.argv[2], pool=2):
        await asyncio.to_thread(sys.stdin.read)

asyncio.run(main())
"""


async def test_jobs_run_side_by_side(lane, run):
    assert lane.capacity >= 4
    results = await asyncio.gather(*(run("shell", f"echo {n}") for n in range(6)))
    assert [output.stdout for _, output in results] == [f"{n}\n" for n in range(6)]


async def test_a_cancelled_task_leaves_no_container(start, containers):
    _, running = await start("echo going; sleep 600")
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert containers() == []


async def test_a_task_cancelled_while_its_container_starts_leaves_none(
    lane, store, client, owner, containers
):
    events = client.events(filters={"label": f"twolane.owner={owner}", "event": "create"})
    running = asyncio.create_task(lane.run(await attempt_for(store, "shell", "sleep 600")))
    await asyncio.to_thread(next, events)
    events.close()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert containers() == []


async def test_a_container_killed_from_outside_is_explained(start, client, containers):
    _, running = await start("echo going; sleep 600")
    client.api.kill(containers()[0]["Id"])
    outcome = await running
    assert (outcome.status, outcome.error.code) == (Status.FAILED, "container_lost")


async def test_a_container_that_does_not_answer_is_removed(start, client, containers, monkeypatch):
    monkeypatch.setattr("heavy_runtime.execution._STOP_GRACE_S", 0.1)
    attempt, running = await start("echo going; sleep 600")
    client.api.pause(containers()[0]["Id"])
    attempt.cancelled.set_result(None)
    assert (await running).status is Status.CANCELLED


async def test_a_killed_workers_containers_go_and_no_others(
    cache_dir, owner, client, containers, volumes
):
    command = [sys.executable, "-c", WORKER, cache_dir, owner]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
        eventually(lambda: [each["State"] for each in containers()] == ["running"] * 2)
        running, paused = (container["Id"] for container in containers())
        client.api.pause(paused)  # so it cannot notice that its worker has gone
        ending = client.events(filters={"container": running, "event": "destroy"})
        worker.kill()
    next(ending)
    ending.close()

    living = ContainerSweeper(cache_dir, owner)
    strangers = {"twolane.owner": f"{owner}-other", "twolane.worker": "dead"}
    kept = [client.containers.create(DEFAULT_IMAGE, labels=x) for x in (living.labels, strangers)]
    kept += [client.volumes.create(labels=x) for x in (living.labels, strangers)]
    try:
        async with open_heavy_lane(cache_dir=cache_dir, owner=owner):
            assert [container["Id"] for container in containers()] == [kept[0].id]
            assert volumes() == [kept[2].name]
    finally:
        living.retire()
        for each in kept:
            each.remove()  # fails if the lane removed it


async def test_the_lane_opens_without_docker_and_recovers(
    cache_dir, owner, store, client, tmp_path_factory, monkeypatch
):
    socket = tmp_path_factory.mktemp("engine") / "socket"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{socket}")
    with pytest.raises(ServiceError, match="Docker is not running"):
        ensure_default_image(cache_dir, print)
    async with open_heavy_lane(cache_dir=cache_dir, owner=owner) as lane:
        problem = await lane.problem()
        assert (problem.code, lane.capacity) == ("no_engine", 4)
        assert "twolane setup" in problem.message
        outcome = await lane.run(await attempt_for(store, "shell", "true"))
        assert (outcome.status, outcome.error) == (Status.SETUP_FAILED, problem)

        socket.symlink_to(client.api._custom_adapter.socket_path)
        assert await lane.problem() is None
        outcome = await lane.run(await attempt_for(store, "shell", "true"))
        assert outcome.status is Status.SUCCEEDED


async def test_a_missing_default_image_is_named_and_never_pulled(lane, run, monkeypatch):
    for module in ("lane", "images.catalogue"):
        monkeypatch.setattr(f"heavy_runtime.{module}.DEFAULT_IMAGE", "twolane-test-absent")
    problem = await lane.problem()
    assert problem.code == "image_missing"
    assert "twolane setup" in problem.message
    outcome, _ = await run("shell", "true")
    assert (outcome.status, outcome.error) == (Status.SETUP_FAILED, problem)


@pytest.mark.slow
async def test_a_missing_agent_volume_is_made_again(cache_dir, owner, store, client, monkeypatch):
    volume = replace(agent_volume(), name=f"twolane-test-{uuid.uuid4().hex}")
    for module in ("agent_volume", "container"):
        monkeypatch.setattr(f"heavy_runtime.{module}.agent_volume", lambda: volume)
    try:
        async with open_heavy_lane(cache_dir=cache_dir, owner=owner) as lane:
            attempts = [await attempt_for(store, "shell", "true") for _ in range(2)]
            outcomes = await asyncio.gather(*map(lane.run, attempts))
        assert [outcome.status for outcome in outcomes] == [Status.SUCCEEDED] * 2
    finally:
        client.api.remove_volume(volume.name)


def test_another_versions_agent_goes_once_it_is_old(client, owner, volumes, monkeypatch):
    monkeypatch.setattr("heavy_runtime.agent_volume._LABELS", {"twolane.owner": owner})
    other = client.volumes.create(labels={"twolane.owner": owner})
    with closing(DockerEngine()) as engine:
        remove_old_agents(engine)
        assert volumes() == [other.name]
        monkeypatch.setattr("heavy_runtime.agent_volume._OTHERS_KEPT_S", -60)
        remove_old_agents(engine)
        assert volumes() == []


def test_setting_up_again_does_nothing(cache_dir):
    steps = []
    ensure_default_image(cache_dir, steps.append)
    assert steps == []
