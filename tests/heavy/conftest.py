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
def volumes(client, owner):
    """Lists the names of the volumes of this test's owner, and removes those that are left."""
    ours = {"label": f"twolane.owner={owner}"}
    yield (names := lambda: [each.name for each in client.volumes.list(filters=ours)])
    for name in names():
        client.api.remove_volume(name)


@pytest.fixture
def pool():
    return 0


@pytest.fixture
async def lane(tmp_path, owner, pool, containers, volumes):
    async with open_heavy_lane(cache_dir=tmp_path, owner=owner, pool=pool) as lane:
        yield lane
    assert containers() == []
    with_cached_paths = {record.stem for record in tmp_path.glob("checkouts/*.json")}
    assert set(volumes()) == with_cached_paths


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
