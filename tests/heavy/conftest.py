import asyncio
import uuid
from contextlib import closing

import docker
import pytest

from heavy_runtime.default_image import ensure_default_image
from heavy_runtime.lane import open_heavy_lane
from tests.support.attempts import attempt_for


@pytest.fixture(scope="session", autouse=True)
def _default_image(cache_dir):
    ensure_default_image(cache_dir, print)


@pytest.fixture(scope="session")
def client():
    """Docker itself, to see what the lane did to it."""
    with closing(docker.from_env()) as client:
        yield client


@pytest.fixture
def owner():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
def containers(client, owner):
    """Lists the containers of this test's owner."""
    return lambda: client.api.containers(all=True, filters={"label": f"twolane.owner={owner}"})


@pytest.fixture
async def lane(cache_dir, owner, containers):
    async with open_heavy_lane(cache_dir=cache_dir, owner=owner) as lane:
        yield lane
    assert containers() == []


@pytest.fixture
def run(lane, store):
    """Runs a job, and gives its outcome and its output."""

    async def run(language, code=None, **fields):
        attempt = await attempt_for(store, language, code, **fields)
        return await lane.run(attempt), attempt.output

    return run


@pytest.fixture
def start(lane, store):
    """Starts a shell job, and gives its attempt and its task once it has printed something."""

    async def start(code):
        attempt = await attempt_for(store, "shell", code)
        running = asyncio.create_task(lane.run(attempt))
        running.add_done_callback(lambda _: attempt.output.began.set())
        await attempt.output.began.wait()
        assert not running.done(), running.result()
        return attempt, running

    return start
