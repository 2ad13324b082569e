import uuid

import pytest

from twolane import ServiceError
from twolane._connection import open_connection
from workspace.stream import Stream

pytestmark = pytest.mark.anyio


@pytest.fixture
async def stream(nats_url):
    connection = await open_connection(nats_url, "test")
    yield Stream(connection, f"TEST_{uuid.uuid4().hex}")
    await connection.close()


async def test_a_replay_needs_no_consumer(stream):
    await stream.ensure(stream.name, max_consumers=1)
    await stream.ensure_consumer("only")
    sent = [b"%d" % number for number in range(1200)]
    for data in sent:
        await stream.append(stream.name, data)
    assert [each.data async for each in stream.replay_all(stream.name)] == sent


async def test_a_message_that_the_server_has_yet_to_get_is_not_called_removed(stream, monkeypatch):
    monkeypatch.setattr("workspace.stream.PATIENCE_S", 0.3)
    await stream.ensure(stream.name)
    removed = await stream.append(stream.name, b"")
    await stream.purge(before=removed + 1)
    assert await stream.at(removed) is None
    with pytest.raises(ServiceError, match="lacks its message 2"):
        await stream.at(removed + 1)
