import json

import pytest

import twolane
from router.job_search import JobSearch
from router.storage import open_storage
from tests.support.bare_nats import bare_nats_server
from tests.support.output import started
from twolane import RequestError, Status
from twolane._messages import HistoryRequest

pytestmark = pytest.mark.anyio


def ids(found):
    return [each.id for each in found]


async def test_jobs_are_found_by_their_words_and_their_ending(client, name):
    labels = {"test": name}
    good = await client.run(language="py", code="print('Größe')", labels=labels, workspace=name)
    bad = await client.run(language="js", code="throw 100 % 3", labels=labels)
    going = await started(client, language="sh", code="echo started; sleep 200", labels=labels)
    found = await client.jobs(f"TEST={name}")
    assert [(each.status, each.language, each.lane) for each in found] == [
        (Status.RUNNING, "shell", None),
        (Status.FAILED, "javascript", "edge"),
        (Status.SUCCEEDED, "python", "edge"),
    ]
    assert ids(await client.jobs(f"{name} GRÖSSE")) == [good.id]
    assert ids(await client.jobs(f"{name} %")) == [bad.id]
    assert ids(await client.jobs(f"{name} '; --")) == []
    assert ids(await client.jobs(workspace=name)) == [good.id]
    assert ids(await client.jobs(name, status="failed", lane="edge")) == [bad.id]
    assert ids(await client.jobs(name, status="unfinished")) == [found[0].id]
    assert ids(await client.jobs(name, before_s=found[0].accepted_s, limit=1)) == [bad.id]
    await client.cancel(found[0].id)
    await going
    assert (await client.jobs(name))[0].status is Status.CANCELLED
    with pytest.raises(RequestError, match="A status is one of"):
        await client.jobs(status="fine")


async def test_a_malformed_job_is_listed_with_its_refusal(client, bare, name):
    await bare.ask("twolane.run", {"id": name, "language": "cobol"})
    (found,) = await client.jobs(f"{name} cobol")
    assert (found.status, found.language) == (Status.REJECTED, None)


async def test_only_admin_sees_the_jobs_of_others(service, client, name):
    key = await client.keys.add(f"h{name}")
    await client.run(language="js", code="1", id=name)
    async with twolane.connect(service.url_for(key)) as other:
        await other.run(language="js", code="2", id=name)
        assert [each.preview for each in await other.jobs(principal="*")] == ["2"]
        with pytest.raises(RequestError, match="Only admin"):
            await other.jobs(principal="admin")
    assert [each.preview for each in await client.jobs(name)] == ["1"]
    listed = json.loads(service.cli("jobs", name, "--principal", "*", "--json").stdout)
    assert [each["principal"] for each in listed] == [key.name, "admin"]
    assert f"{key.name}/{name}" in service.cli("jobs", "--principal", key.name).stdout


async def test_a_first_page_reads_little_and_a_search_reads_all(tmp_path, monkeypatch):
    monkeypatch.setattr("router.job_index._FIRST_PIECE", 4)
    with bare_nats_server(tmp_path) as url:
        async with open_storage(url, "test", accounts=False) as storage:
            await storage.ensure()
            (admin,) = storage.principals

            async def send(numbers):
                for number in numbers:
                    job = json.dumps({"language": "py", "code": f"n{number}_"}).encode()
                    await admin.jobs.append(admin.public(f"jobs.j{number}"), job)

            async def search(**fields):
                return ids(await JobSearch(storage, admin, HistoryRequest(**fields)).run())

            await send(range(40))
            assert await search(limit=3) == ["j39", "j38", "j37"]
            assert storage.job_index.unread([admin])
            await send(range(40, 80))
            assert await search(search="n0_") == ["j0"]
            assert await search(limit=100) == [f"j{n}" for n in reversed(range(80))]
            await admin.jobs.purge(before=79)
            assert await search() == ["j79", "j78"]
