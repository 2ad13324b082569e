import pytest

from edge_runtime.javascript.runtime import load_javascript
from edge_runtime.lane import EdgeLane
from heavy_runtime.default_image import DEFAULT_IMAGE, ensure_default_image
from tests.support.attempts import attempt_for


@pytest.fixture(scope="session")
def lane(cache_dir):
    return EdgeLane({"javascript": load_javascript(cache_dir, print)})


@pytest.fixture
def run(lane, store):
    """Runs a program, and gives its outcome and its output."""

    async def run(code=None, **fields):
        attempt = await attempt_for(store, "javascript", code, **fields)
        return await lane.run(attempt), attempt.output

    return run


@pytest.fixture(scope="session")
def default_image(cache_dir):
    ensure_default_image(cache_dir, print)
    return DEFAULT_IMAGE
