import json
from contextlib import aclosing
from itertools import islice

import anyio
import pytest

import twolane
from tests.support.service import Service, new_name
from twolane import RequestError

pytestmark = pytest.mark.anyio


async def finish(client, name, count, **labels):
    job = {"language": "javascript", "code": "", "labels": {"test": name, **labels}}
    return [(await client.run(job)).id for _ in range(count)]


async def drained(client, group, **options):
    return [each.id async for each in client.results(group, idle_s=0, **options)]


async def test_each_group_gets_every_result_that_has_its_labels_once(client, name):
    plain, red = await finish(client, name, 3), await finish(client, name, 2, colour="red")
    assert await drained(client, name, labels={"test": name}) == plain + red
    assert await drained(client, f"{name}-red", labels={"test": name, "colour": "red"}) == red
    later = await finish(client, name, 1)
    assert await drained(client, name) == later


async def test_members_share_the_results(client, name):
    await client.groups.create(name, start="new")
    got = {0: [], 1: []}

    async def member(number):
        async for result in client.results(name):
            got[number].append(result.id)
            await anyio.sleep(0.02)
            if len(got[0] + got[1]) == 20:
                members.cancel_scope.cancel()

    async with anyio.create_task_group() as members:
        for number in got:
            members.start_soon(member, number)
        with anyio.CancelScope(shield=True):
            ids = await finish(client, name, 20)
    assert sorted(got[0] + got[1]) == sorted(ids)
    assert all(got.values())


async def test_a_loop_that_is_left_gives_its_result_back(client, name):
    await client.groups.create(name, start="new")
    ids = await finish(client, name, 3)
    async with aclosing(client.results(name)) as results:
        assert [(await anext(results)).id for _ in range(2)] == ids[:2]
    assert await drained(client, name) == ids[1:]


async def test_a_bare_client_pulls_and_what_it_does_not_acknowledge_comes_again(bare, client, name):
    group = await bare.ask(
        "twolane.groups.create", {"name": name, "start": "new", "ack_wait_s": 0.5}
    )
    assert await bare.ask(group["subject"], {"wait_s": 0}) is None
    (job_id,) = await finish(client, name, 1)
    assert (await bare.ask(group["subject"]))["id"] == job_id
    again = await bare.connection.request(group["subject"], b'{"wait_s": 30}', timeout=40)
    assert json.loads(again.data)["id"] == job_id
    await again.respond(b"")
    assert await bare.ask(group["subject"], {"wait_s": 1}) is None
    (info,) = [each for each in await client.groups.list() if each.name == name]
    assert (info.unread, info.unacknowledged) == (0, 0)


async def test_a_group_is_one_principals(service, client, name):
    await finish(client, name, 1)
    await client.groups.create(name)
    async with twolane.connect(service.url_for(await client.keys.add(f"k{new_name()}"))) as other:
        assert await other.groups.list() == []
        own = await finish(other, name, 1)
        assert await drained(other, name) == own


async def test_mistakes_are_named(client, bare, name):
    await client.groups.create(name, labels={"a": "1"})
    with pytest.raises(RequestError, match="has the labels"):
        await client.groups.create(name, labels={"a": "2"})
    with pytest.raises(RequestError, match="is not 1 to 128"):
        await client.groups.create("a.>")
    await client.groups.delete(name)
    assert (await bare.ask(f"twolane.groups.next.{name}"))["error"]["code"] == "unknown_group"


@pytest.mark.slow
def test_a_group_keeps_its_place_through_a_restart(tmp_path):
    job = {"language": "javascript", "code": ""}
    with Service(tmp_path, "--lanes", "edge", config="[edge]\nworkers = 1") as service:
        with twolane.connect_sync(service.url) as client:
            ids = [client.run(job).id for _ in range(4)]
            for result in client.results("g", ack_wait_s=1):
                if result.id == ids[2]:
                    break
        service.stop()
        service.start()
        with twolane.connect_sync(service.url) as client:
            assert {each.id for each in islice(client.results("g"), 2)} == set(ids[2:])
