import platformdirs
import pytest
from hypothesis import settings

import twolane
from tests.support.bare_nats import bare_nats_server
from tests.support.service import new_name, remove_paused_sandboxes
from twolane._connection import open_connection
from workspace.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(scope="session")
def cache_dir():
    return platformdirs.user_cache_path("twolane")


@pytest.fixture(scope="session")
def nats_url(tmp_path_factory):
    with bare_nats_server(tmp_path_factory.mktemp("nats")) as url:
        yield url


@pytest.fixture
async def store(nats_url):
    connection = await open_connection(nats_url, "test")
    store = Store(connection)
    await store.ensure()
    yield store
    store.close()
    await connection.close()


@pytest.fixture
async def client(service):
    async with twolane.connect(service.url) as connected:
        yield connected


@pytest.fixture
def name():
    return new_name()


def pytest_collection_modifyitems(items):
    """Long files first, or the run would end with one worker busy and the others idle."""
    long = ("test_faults", "test_interpreter", "test_recovery", "test_cluster")
    items.sort(key=lambda item: item.path.stem not in long)


def pytest_sessionfinish():
    remove_paused_sandboxes()
