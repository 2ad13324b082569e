import signal

import anyio
import pytest

import twolane
from tests.support.service import Service, eventually
from twolane import RequestError

pytestmark = pytest.mark.anyio

COUNTER = "n=0; while read; do n=$((n + 1)); echo $n > /tmp/n$n; done"


async def counts_to(sandbox, pid, number):
    await sandbox.process(pid).send("\n")
    waiting = f"until [ -e /tmp/n{number} ]; do sleep 0.02; done"
    return (await sandbox.run(waiting, timeout_s=20)).exit_code == 0


async def until_state(sandbox, state):
    with anyio.fail_after(60):
        while True:
            try:
                if (await sandbox.info()).state == state:
                    return
            except RequestError:
                if state is None:
                    return
                raise
            await anyio.sleep(0.05)


async def test_three_rounds_of_pause_keep_files_processes_and_memory(sandbox):
    counter = await sandbox.start(COUNTER, stdin=True)
    for number in (1, 2, 3):
        await sandbox.run(f"echo {number} | tee -a f >> /tmp/f")
        assert (await sandbox.pause()).paused_as == "frozen"
        with pytest.raises(RequestError, match="is paused"):
            await sandbox.run("true")
        await sandbox.resume()
        assert await counts_to(sandbox, counter.pid, number)
    assert (await sandbox.run("cat f /tmp/f")).stdout == "1\n2\n3\n" * 2


async def test_a_pause_without_memory_runs_the_start_script_again(client):
    async with await client.sandboxes.create(profile="prepared", auto_resume=True) as sandbox:
        await sandbox.start("sleep 1000")
        await sandbox.pause(memory=False)
        assert (await sandbox.run("echo $PREPARED; cat /tmp/starts")).stdout == "yes\nonce\nonce\n"
        assert await sandbox.processes() == []


async def test_an_open_call_keeps_an_idle_sandbox_until_it_closes(client, name):
    sandbox = await client.sandboxes.create(idle_s=1, labels={"test": name})
    assert (await sandbox.run("sleep 2; echo still")).stdout == "still\n"
    assert [each.id for each in await client.sandboxes.list(labels={"test": name})] == [sandbox.id]
    await until_state(sandbox, None)
    assert await client.sandboxes.list(labels={"test": name}) == []
    (total,) = [each for each in await client.usage("label:test") if each.group == name]
    assert total.container_ms > 2000
    assert total.jobs == 0 < total.cpu_ms


async def test_an_idle_sandbox_pauses_and_a_paused_one_expires(client):
    sandbox = await client.sandboxes.create(on_idle="pause")
    await sandbox.update(idle_s=0.2)
    await until_state(sandbox, "paused")
    await sandbox.update(keep_paused_s=0.2)
    await until_state(sandbox, None)
    events = [each.detail for each in await client.audit(event="sandbox") if each.job == sandbox.id]
    assert events == ["started", "paused", "expired"]


async def test_a_sandbox_past_its_cpu_time_is_killed(client):
    sandbox = await client.sandboxes.create(limits={"cpu_ms": 200})
    with pytest.raises(RequestError, match="more than 200 ms of CPU"):
        await sandbox.run("while :; do :; done")


async def test_only_allowed_hosts_are_reached(client, api):
    async with await client.sandboxes.create(allow_hosts=[api.host]) as sandbox:
        fetch = f"curl -s -o /dev/null -w '%{{http_code}}' http://{api.host}/"
        assert (await sandbox.run(fetch)).stdout == "200"
        await sandbox.update(allow_hosts=[])
        refused = await sandbox.run(fetch)
    assert refused.stdout == "403"
    assert [each.host for each in refused.step.refused_hosts] == [api.host]


async def test_a_profile_that_allows_root_has_both_users(client):
    async with await client.sandboxes.create(profile="rooted") as sandbox:
        await sandbox.files.write("/etc/new", "x")
        assert (await sandbox.run("id -u; touch by-root")).stdout == "0\n"
        as_user = await sandbox.run("id -u; touch by-user; touch /etc/new", user="user")
        assert (as_user.stdout, as_user.exit_code) == ("1000\n", 1)
        assert as_user.step.commit.changes_total == 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"profile": "broken"}, "exit code 3.*\nno good"),
        ({"profile": "absent"}, "no profile"),
        ({"worksapce": "a"}, "Did you mean 'workspace'"),
        ({"workspace": "a.b"}, "is not 1 to 128"),
        ({"id": "*"}, "id is 20"),
        ({"idle_s": 0}, "idle_s"),
        ({"snapshot": "absent"}, "no snapshot"),
    ],
)
async def test_a_sandbox_that_cannot_start_leaves_nothing(client, name, fields, message):
    with pytest.raises(RequestError, match=message):
        await client.sandboxes.create(labels={"test": name}, **fields)
    assert await client.sandboxes.list(labels={"test": name}) == []


async def test_creating_twice_under_one_id_gives_one_sandbox(client, sandbox):
    await sandbox.files.write("/tmp/mark", "x")
    again = await client.sandboxes.create(id=sandbox.id)
    assert await again.files.read("/tmp/mark") == b"x"


async def test_a_snapshot_has_all_files_as_they_were(client, sandbox, name):
    await sandbox.run("mkdir node_modules; echo 1 | tee a node_modules/b /tmp/c")
    snapshot = await sandbox.snapshot(name)
    await sandbox.run("echo 2 > a")
    async with await client.sandboxes.create(snapshot=name) as copy:
        assert (await copy.run("cat a node_modules/b /tmp/c; echo 3 > a")).stdout == "1\n" * 3
    assert await sandbox.files.read("a") == b"2\n"
    await client.sandboxes.delete_snapshot(snapshot.id)
    assert snapshot not in await client.sandboxes.snapshots()


async def test_a_sandbox_is_not_idle_while_its_snapshot_is_taken(client, sandbox):
    await sandbox.run("head -c 20M /dev/urandom > /tmp/ballast")
    await sandbox.update(idle_s=0.3)
    snapshot = await sandbox.snapshot()
    assert snapshot in await client.sandboxes.snapshots()
    await client.sandboxes.delete_snapshot(snapshot.id)


def test_the_blocking_client_does_the_same(service):
    with twolane.connect_sync(service.url) as client, client.sandboxes.create() as sandbox:
        sandbox.files.write("f", "served")
        server = sandbox.start("python -m http.server 8000")
        eventually(lambda: sandbox.run("curl -s localhost:8000").exit_code == 0)
        with sandbox.connect(8000) as connection:
            connection.send(b"GET /f HTTP/1.0\r\n\r\n")
            assert b"".join(iter(connection.receive, b"")).endswith(b"served")
        server.kill()
        assert server.wait().exit_code == 137
        assert sandbox.metrics()[-1].memory_bytes > 0


async def test_a_paused_sandbox_outlives_a_restart_and_a_running_one_its_files(tmp_path):
    with Service(tmp_path, "--lanes", "heavy", config="[heavy]\npool = 0") as service:
        async with twolane.connect(service.url) as client:
            paused, running = await client.sandboxes.create(), await client.sandboxes.create()
            counter = await paused.start(COUNTER, stdin=True)
            assert await counts_to(paused, counter.pid, 1)
            await paused.pause()
            await running.run("echo kept > f; echo gone > /tmp/f")

            await anyio.to_thread.run_sync(service.stop)
            assert len(service.containers()) == 1
            await anyio.to_thread.run_sync(service.start)
            await paused.resume()
            assert await counts_to(paused, counter.pid, 2)
            with pytest.raises(RequestError, match="service was stopped"):
                await running.run("true")
            assert "processes" in (await running.resume()).lost
            assert (await running.run("cat f /tmp/f")).stdout == "kept\n"

            await paused.pause()
            service.children("heavy")[0].send_signal(signal.SIGKILL)
            await until_state(running, "lost")
            assert len(service.containers()) == 1
            await paused.resume()
            assert await counts_to(paused, counter.pid, 3)
            await paused.kill()
            await running.kill()
            assert (await client.sandboxes.list(), service.containers()) == ([], [])
