import pytest

import twolane
from tests.support.mock_api import mock_api
from tests.support.service import Service

CONFIG = """
[edge]
workers = 1

[heavy]
pool = 1

[egress]
allow_private = ["API"]

[profiles.rooted]
user = "root"

[profiles.prepared]
start = "export PREPARED=yes; echo once >> /tmp/starts"

[profiles.broken]
start = "echo no good; exit 3"
"""


@pytest.fixture(scope="session")
def api():
    with mock_api() as server:
        yield server


@pytest.fixture(scope="session")
def service(tmp_path_factory, api):
    with Service(
        tmp_path_factory.mktemp("home"), config=CONFIG.replace("API", api.host)
    ) as running:
        yield running


@pytest.fixture
async def sandbox(client, name):
    async with await client.sandboxes.create(workspace=name) as made:
        yield made


@pytest.fixture(scope="module")
def shared_id(service):
    with twolane.connect_sync(service.url) as client, client.sandboxes.create() as made:
        yield made.id


@pytest.fixture
def shared(client, shared_id):
    """One sandbox for a whole file, for tests that leave it as good as new."""
    return client.sandboxes.get(shared_id)
