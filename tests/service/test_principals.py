import asyncio
import json
from contextlib import AsyncExitStack

import nats
import pytest

import twolane
from tests.support.bare_nats import bare_nats_server
from tests.support.output import started
from tests.support.service import Service
from twolane import RequestError, ServiceError, Status

pytestmark = pytest.mark.anyio


def url_of(service, key):
    return f"nats://{key.name}:{key.password}@{service.url.rpartition('@')[2]}"


@pytest.fixture
async def join(service, client, name):
    async with AsyncExitStack() as stack:

        async def join(who, **grants):
            key = await client.keys.add(f"{who}-{name}", **grants)
            joined = await stack.enter_async_context(twolane.connect(url_of(service, key)))
            joined.key = key
            return joined

        yield join


@pytest.fixture
async def bob(client, join, name):
    files = {
        "docs/a.md": "a\n",
        "docs/key.pem": "k",
        "private/x": "x",
        "out/mixed/a.md": "",
        "top": "",
    }
    for path, text in files.items():
        await client.workspace(name).write(path, text)
    return await join(
        "bob", read=[f"{name}:**/*.md"], write=[f"{name}:out/new", f"{name}:docs/a.md"]
    )


async def test_a_job_sees_only_what_its_principal_may_read(bob, name, lane):
    code = "import glob, os; print(sorted(glob.glob('**', recursive=True)), os.path.exists('top'))"
    result = await bob.run(language="python", code=code, workspace=name, lane=lane)
    assert result.stdout == "['docs', 'docs/a.md', 'out', 'out/mixed', 'out/mixed/a.md'] False\n"


async def test_so_do_listings_history_diff_blame_and_export(bob, name):
    workspace = bob.workspace(name)
    assert [each.path for each in await workspace.list("docs")] == ["docs/a.md"]
    assert [each.version for each in await workspace.log()] == [4, 1]
    assert [each.path for each in await workspace.diff(0)] == ["docs/a.md", "out/mixed/a.md"]
    for hidden in (workspace.read("top"), workspace.blame("private/x"), workspace.list("private")):
        with pytest.raises(RequestError, match="There is no"):
            await hidden
    assert [each.name for each in await bob.workspaces()] == [name]


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("open('top', 'w').write('mine')", "'top'"),
        ("open('top', 'w').close()  # as it is already, which must not show", "'top'"),
        ("open('out/mixed/a.md', 'w').write('read only')", "'out/mixed/a.md'"),
        ("import os; os.makedirs('a/b'); open('a/b/c', 'w').close()", "'a/b/c'"),
        ("import shutil; shutil.rmtree('docs')", "'docs'"),
    ],
)
async def test_a_forbidden_write_is_denied_whole_and_named(bob, client, name, lane, code, named):
    code = f"open('out/new', 'w').close(); {code}"
    result = await bob.run(language="python", code=code, workspace=name, lane=lane)
    assert (result.status, result.commit, named in result.error.message) == (
        Status.DENIED,
        None,
        True,
    )
    assert len(await client.workspace(name).log()) == 5


async def test_an_allowed_write_commits_and_loses_nothing_hidden(bob, client, name, lane):
    code = "import os; os.makedirs('out/new/d'); open('out/new/d/f', 'w'); os.remove('docs/a.md')"
    assert (await bob.run(language="python", code=code, workspace=name, lane=lane)).commit
    assert await client.workspace(name).read("docs/key.pem") == b"k"
    assert (await client.workspace(name).log(limit=1))[0].principal == bob.key.name


async def test_all_else_is_refused_and_audited(bob, client, name):
    workspace, other = bob.workspace(name), bob.workspace(f"{name}-other")
    attempts = [
        *(
            workspace.write("top", ""),
            workspace.revert(0),
            workspace.delete(),
            workspace.fork(other.name),
        ),
        *(
            other.list(),
            other.log(),
            bob.gc(),
            bob.keys.list(),
            bob.secrets.list(),
            bob.audit(principal="admin"),
        ),
    ]
    for attempt in attempts:
        with pytest.raises(RequestError, match="may not"):
            await attempt
    jobs = [
        {"workspace": other.name},
        {"profile": "data"},
        {"secrets": ["A"]},
        {"allow_hosts": ["a.invalid"]},
    ]
    for fields in jobs:
        assert (await bob.run(language="python", code="", **fields)).error.code == "not_permitted"
    assert len(await client.audit(principal=bob.key.name, event="refusal")) == len(attempts) + len(
        jobs
    )


async def test_principals_cannot_read_cancel_forge_or_suppress_each_other(service, join, name):
    alice, mallory = await join("alice", write=[name]), await join("mallory")
    await alice.workspace(name).write("f", b"x" * 9000)
    ticket = (await alice.workspace(name)._remote.listing("f", None)).file.content.tickets[0]
    bare = await nats.connect(url_of(service, mallory.key))
    overheard = await bare.subscribe(">")
    theirs, forged = (
        f"_twolane.as.{alice.key.name}",
        json.dumps({"id": name, "status": "failed"}).encode(),
    )

    async def ask(subject, message=b"", **options):
        return json.loads((await bare.request(subject, message, timeout=30, **options)).data)

    own_job = b'{"language": "python", "code": "print(0)"}'
    await ask(f"twolane.jobs.{name}", own_job, headers={"Nats-Msg-Id": name})
    code = "import time; print('started'); time.sleep(1); print('private')"
    running = await started(alice, id=name, language="python", code=code)
    await alice.run(id=f"{name}-2", language="python", code="")
    for subject in (
        f"twolane.results.{name}",
        f"{theirs}.results.{name}",
        f"{theirs}.cancel.{name}",
    ):
        await bare.publish(subject, forged)
    await bare.publish("twolane.status.x", reply=f"_twolane.v1.result.{alice.key.name}.{name}")
    assert (await ask(f"twolane.cancel.{name}"))["stdout"] in ("0\n", "")
    assert (await ask(f"twolane.status.{name}-2"))["status"] == "unknown"
    assert (await ask(f"twolane.logs.{name}-2"))["error"]["code"] == "unknown_job"
    assert (await ask("twolane.blobs.get", json.dumps({"ticket": ticket}).encode()))["error"][
        "code"
    ] == "invalid_ticket"
    assert (await running).stdout == "started\nprivate\n"
    await bare.flush()
    assert not any(
        [b"private" in (await overheard.next_msg()).data for _ in range(overheard.pending_msgs)]
    )
    await bare.close()


async def test_keys_change_with_no_restart(service, client, join, name):
    carol = await join("carol")
    await client.secrets.set(f"S{name}", "value")
    await client.keys.grant(carol.key.name, secrets=[f"S{name}"], write=[f"{name[:4]}*"])
    assert await carol.workspace(name).write("f", "")
    assert (await carol.run(language="python", code="", secrets=[f"S{name}"])).error is None

    async def opens(key):
        try:
            async with twolane.connect(url_of(service, key)) as connected:
                return (await connected.run(language="js", code="")).error is None
        except ServiceError:
            return False

    rotated = await client.keys.rotate(carol.key.name)
    assert (await opens(carol.key), await opens(rotated)) == (False, True)
    await client.keys.revoke(carol.key.name)
    assert not await opens(rotated)
    changes = [
        each.detail for each in await client.audit(event="key") if carol.key.name in each.detail
    ]
    assert [each.split()[0] for each in changes] == ["add", "grant", "rotate", "revoke"]
    assert not any(rotated.password in each for each in changes)


async def test_audit_and_usage_count_each_job_once(service, client, join, name):
    dave = await join("dave", write=[name])
    job = {"language": "python", "code": "open('f', 'a').write('x')", "workspace": name}
    results = [
        await dave.run(job, lane=lane, labels={"task": lane}) for lane in ("edge", "edge", "heavy")
    ]
    events = [
        [each.event for each in found] for found in await asyncio.gather(dave.audit(), dave.audit())
    ]
    assert events == [["job", "commit"] * 3] * 2
    totals = {each.group: each for each in await dave.usage("label:task")}
    assert (totals["edge"].jobs, totals["edge"].container_ms) == (2, 0)
    assert totals["heavy"].container_ms == results[2].usage.container_ms
    (total,) = [each for each in await client.usage("workspace") if each.group == name]
    assert total.cpu_ms == pytest.approx(sum(result.usage.cpu_ms for result in results))
    assert dave.key.name in service.cli("usage").stdout
    assert results[0].id in service.cli("audit", "-w", name).stdout


@pytest.mark.slow
def test_a_backup_of_a_running_service_restores_everything(tmp_path):
    with Service(tmp_path / "old", "--lanes", "edge") as old:
        old.cli("keys", "add", "erin", "--write", "w")
        old.cli("secrets", "set", "TOKEN", "12345")
        old.cli(
            "run",
            "--id",
            "first",
            "-w",
            "w",
            "-l",
            "py",
            "-c",
            "open('f', 'w').write('x' * 9000); print(1)",
        )
        assert old.cli("backup", tmp_path / "all.tar").returncode == 0
        assert "in use" in old.cli("restore", tmp_path / "all.tar").stderr
    new = Service(tmp_path / "new", "--lanes", "edge")
    assert new.cli("restore", tmp_path / "all.tar").returncode == 0
    with new:
        as_erin = new.env | json.loads(new.cli("env", "--as", "erin", "--json").stdout)
        assert new.cli("ws", "cat", "w", "f", env=as_erin).stdout == "x" * 9000
        assert (new.cli("logs", "first").stdout, new.cli("secrets", "list").stdout) == (
            "1\n",
            "TOKEN\n",
        )


@pytest.mark.slow
def test_an_outside_server_takes_the_printed_accounts(tmp_path):
    service = Service(tmp_path / "home")
    accounts = service.cli("keys", "accounts").stdout
    (tmp_path / "nats.conf").write_text(accounts)
    with bare_nats_server(tmp_path / "nats", "--config", tmp_path / "nats.conf") as url:
        own = accounts.splitlines()[0].split()[-1].replace("HOST:PORT", url.removeprefix("nats://"))
        with Service(tmp_path / "home", "--nats", own, "--lanes", "edge") as service:
            assert service.cli("run", "-l", "js", "-c", "console.log(1)").stdout == "1\n"
            key = json.loads(service.cli("keys", "add", "frank", "--json").stdout)
            assert key["password"] in service.cli("keys", "accounts").stdout


async def test_a_job_id_that_several_used_is_ones_own_or_must_be_told_apart(client, join, name):
    ann, ben = await join("ann", write=[name]), await join("ben", write=[name])
    for each in (ann, ben):
        job = {"language": "python", "workspace": name, "args": [each.key.name[:3]]}
        await each.run(job, id="done", code="import sys; open(sys.argv[1], 'w').close()")
        code = "import sys, time; open(sys.argv[1] + '-late', 'w').close(); time.sleep(60)"
        await each.run(job, id="stopped", code=code, limits={"timeout_s": 1})
    workspace = client.workspace(name)
    for attempt in (workspace.revert(job="done"), workspace.apply("stopped")):
        with pytest.raises(RequestError, match=f"{ann.key.name}, {ben.key.name}"):
            await attempt
    with pytest.raises(RequestError, match="may not"):
        await ben.workspace(name).apply("stopped", principal=ann.key.name)
    commits = [
        await ann.workspace(name).revert(job="done"),
        await workspace.revert(job="done", principal=ben.key.name),
        await workspace.apply("stopped", principal=ann.key.name),
    ]
    assert [each.changes[0].path for each in commits] == ["ann", "ben", "ann-late"]


async def test_a_job_is_reverted_whole_or_not_at_all(client, join, name):
    eve = await join("eve", write=[f"{name}:out/mine"])
    job = {"language": "python", "workspace": name}
    code = "import os; os.makedirs('out/mine', exist_ok=True); open('out/mine/f', 'w').close()"
    own = await eve.run(job, code=code)
    assert await eve.workspace(name).revert(job=own.id)
    wider = await client.run(job, code=f"{code}; open('hidden', 'w').close()")
    with pytest.raises(RequestError, match="cannot read") as refused:
        await eve.workspace(name).revert(job=wider.id, force=True)
    assert "hidden" not in str(refused.value)
    assert await client.workspace(name).read("out/mine/f") == b""


async def test_a_refusal_names_the_mistake(bob, client, name):
    for attempt, words in [
        (bob.workspace(name).fork(f"{name}-2"), f"--write {name}-2"),
        (client.audit(event="typo"), "An event is one of"),
        (client.keys.grant(bob.key.name, profiles=["typo"]), "no profile typo"),
        (client.keys.rotate("admin"), "admin_key"),
    ]:
        with pytest.raises(RequestError, match=words):
            await attempt
    assert (await client.keys.grant(bob.key.name, profiles=["data"])).profiles == ["data"]


@pytest.mark.slow
async def test_admins_key_is_replaced_in_the_identity_file(tmp_path):
    with Service(tmp_path, "--lanes", "edge", config="[edge]\nworkers = 1") as service:
        old = json.loads((file := tmp_path / "identity.json").read_text())["admin_key"]
    file.write_text(file.read_text().replace(old, new := old[::-1]))
    with service:
        assert service.cli("ws", "list").returncode == 0
        with pytest.raises(ServiceError, match="Authorization"):
            await twolane.connect(service.url.replace(new, old)).__aenter__()
