import pytest

from edge_runtime.lane import EdgeLane
from edge_runtime.python.runtime import load_python
from tests.support.attempts import attempt_for


@pytest.fixture(scope="session")
def lane(cache_dir):
    return EdgeLane({"python": load_python(cache_dir, print)})


@pytest.fixture
def run(lane, store):
    """Runs a program, and returns its outcome and its output."""

    async def run(code=None, **fields):
        attempt = await attempt_for(store, "python", code, **fields)
        return await lane.run(attempt), attempt.output

    return run
