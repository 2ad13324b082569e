import json

import nats
import pytest

from tests.support.service import Service


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), config="[edge]\nworkers = 2") as running:
        yield running


class Bare:
    """A caller with nothing but a NATS client."""

    def __init__(self, connection):
        self.connection = connection

    async def ask(self, subject, message=b""):
        payload = message if isinstance(message, bytes) else json.dumps(message).encode()
        return json.loads((await self.connection.request(subject, payload, timeout=120)).data)


@pytest.fixture
async def bare(service):
    connection = await nats.connect(service.url)
    yield Bare(connection)
    await connection.close()


@pytest.fixture(params=["edge", "heavy"])
def lane(request):
    return request.param
