"""The public subjects, as a bare NATS client sees them."""

import asyncio
import json

import nats
import pytest

pytestmark = pytest.mark.anyio

TINY = {"language": "python", "code": "print(6*7)"}


async def test_a_tiny_job_runs_at_the_edge(bare):
    result = await bare.ask("twolane.run", TINY)
    assert (result["status"], result["stdout"], result["lane"]) == ("succeeded", "42\n", "edge")
    assert (result["error"], result["commit"], result["value"]) == (None, None, None)
    assert result["usage"]["cpu_ms"] > 0


async def test_a_subprocess_moves_the_job_to_a_container(bare):
    code = 'import subprocess\nif print("once") is None: subprocess.run(["ls"])'
    result = await bare.ask("twolane.run", {"language": "python", "code": code})
    assert (result["status"], result["stdout"], result["lane"]) == ("succeeded", "once\n", "heavy")
    assert [each["outcome"] for each in result["route"]["attempts"]] == ["moved", "succeeded"]
    assert result["usage"]["container_ms"] > 0


async def test_a_published_job_is_acknowledged_announced_and_kept(bare, name):
    results = await bare.connection.subscribe(f"twolane.results.{name}")
    output = await bare.connection.subscribe(f"twolane.output.{name}")
    assert "error" not in await bare.ask(f"twolane.jobs.{name}", TINY)
    announced = json.loads((await results.next_msg(30)).data)
    assert (announced["id"], announced["stdout"]) == (name, "42\n")
    live = json.loads((await output.next_msg(30)).data)
    assert live == {"attempt": 1, "stream": "stdout", "offset": 0, "text": "42\n"}
    assert await bare.ask(f"twolane.status.{name}") == announced
    assert await bare.ask(f"twolane.cancel.{name}") == announced
    assert "error" in await bare.ask(f"twolane.jobs.{name}", TINY)


@pytest.mark.parametrize("job_id", ["never-sent", "*", ">", "a.b"])
async def test_an_unknown_id_is_unknown_and_is_no_wildcard(bare, job_id):
    await bare.ask("twolane.run", TINY)
    for subject in ("status", "cancel"):
        assert await bare.ask(f"twolane.{subject}.{job_id}") == {"id": job_id, "status": "unknown"}


async def test_cancelling_an_unknown_id_does_not_use_it_up(bare, name):
    await bare.ask(f"twolane.cancel.{name}")
    assert (await bare.ask("twolane.run", TINY | {"id": name}))["status"] == "succeeded"


async def test_an_id_sent_again_runs_nothing_and_another_job_under_it_is_refused(
    bare, client, name
):
    job = {"id": name, "workspace": name, "language": "python", "code": "open('f','a').write('x')"}
    first = await bare.ask("twolane.run", job)
    assert await bare.ask("twolane.run", dict(reversed(job.items())) | {"language": "PY"}) == first
    other = await bare.ask("twolane.run", job | {"code": "pass"})
    assert (other["status"], other["error"]["code"]) == ("rejected", "id_taken")
    assert await bare.ask(f"twolane.status.{name}") == first
    assert await client.workspace(name).read("f") == b"x"


async def test_one_id_sent_at_once_with_two_workspaces_commits_once(bare, client, name):
    async def race(job_id):
        job = {"id": job_id, "language": "python", "code": "open('f','w').write('x')"}
        names = [f"{job_id}-a", f"{job_id}-b"]
        sent = (bare.ask("twolane.run", job | {"workspace": each}) for each in names)
        statuses = sorted(result["status"] for result in await asyncio.gather(*sent))
        return statuses, sum([len(await client.workspace(each).log()) for each in names])

    outcomes = await asyncio.gather(*(race(f"{name}-{n}") for n in range(30)))
    assert outcomes == [(["rejected", "succeeded"], 1)] * 30


BAD_JOBS = {
    "broken JSON": (b'{"language": ', "invalid_json", "JSON"),
    "empty": (b"", "invalid_json", "JSON"),
    "not UTF-8": (b'{"language":"python","code":"\xff"}', "invalid_json", "UTF-8"),
    "not an object": (b"[1]", "invalid_job", "object"),
    "unknown field": (TINY | {"workspce": "a"}, "unknown_field", "'workspace'"),
    "unknown language": (TINY | {"language": "cobol"}, "unknown_language", "cobol"),
    "bad id": (TINY | {"id": "a.b"}, "invalid_id", "a.b"),
    "wildcard id": (TINY | {"id": ">"}, "invalid_id", ">"),
    "bad workspace": (TINY | {"workspace": "a/*"}, "invalid_workspace", "a/*"),
    "escaping path": (TINY | {"files": {"../x": ""}}, "invalid_path", "leaves the workspace"),
    "absolute file": ({"language": "sh", "file": "/etc/passwd"}, "invalid_path", "leaves"),
    "missing file": ({"language": "js", "file": "a.js"}, "unknown_path", "a.js"),
    "missing version": (TINY | {"workspace": "unwritten", "at": 3}, "unknown_version", "3"),
    "oversized": (TINY | {"stdin": "x" * (2 << 20)}, "too_large", "1 MiB"),
    "nested": (b'{"labels":' + b"[" * 200_000 + b"]" * 200_000 + b"}", "too_deep", "nested"),
    "forged blob": (
        {"blob": {"size": 9000, "tickets": ["a.00.9000.b"]}},
        "invalid_ticket",
        "ticket",
    ),
}


@pytest.mark.parametrize("fault", BAD_JOBS)
async def test_a_bad_job_is_rejected_with_the_cause(bare, name, fault):
    job, code, words = BAD_JOBS[fault]
    result = await bare.ask("twolane.run", job)
    assert (result["status"], result["error"]["code"]) == ("rejected", code)
    assert words in result["error"]["message"]

    announcements = await bare.connection.subscribe(f"twolane.results.{name}")
    await bare.ask(f"twolane.jobs.{name}", job)
    assert json.loads((await announcements.next_msg(30)).data)["error"]["code"] == code
    assert (await bare.ask("twolane.run", TINY))["stdout"] == "42\n"


async def test_a_bad_id_in_the_subject_is_announced_as_rejected(bare):
    announcements = await bare.connection.subscribe("twolane.results.>")
    await bare.ask("twolane.jobs.a.b", TINY)
    assert json.loads((await announcements.next_msg(30)).data)["error"]["code"] == "invalid_id"


async def test_a_result_stays_within_a_mebibyte(bare, client, name, lane):
    code = "import os\nfor fd in 1, 2: os.fdopen(fd, 'wb').write(b'\\0' * 2**20 + b'\\xff')"
    job = {"id": name, "language": "python", "code": code, "lane": lane, "workspace": name}
    reply = await bare.connection.request("twolane.run", json.dumps(job).encode(), timeout=60)
    assert len(reply.data) < 1 << 20
    assert json.loads(reply.data)["stdout_dropped_bytes"] > 0
    assert await client.logs(name, "stderr") == b"\0" * 2**20 + b"\xff"


async def test_the_server_needs_a_credential_that_only_its_owner_can_read(service):
    with pytest.raises(nats.errors.Error, match="Authorization"):
        await nats.connect(service.url.rpartition("@")[2], allow_reconnect=False)
    for file in ("service.json", "identity.json", "nats.json"):
        assert (service.home / file).stat().st_mode & 0o077 == 0


async def test_a_client_cannot_reach_the_streams(bare):
    reply = await bare.ask("$JS.API.INFO")
    assert "not enabled" in reply["error"]["description"]
