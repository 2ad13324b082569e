from contextlib import closing
from datetime import UTC, datetime, timedelta

import docker
import pytest
from e2b import (
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxQuery,
    SandboxState,
    Template,
    Volume,
)

from tests.support.service import eventually


def listed(**query):
    return [each.sandbox_id for each in Sandbox.list(SandboxQuery(**query)).next_items()]


def seconds_left(sandbox):
    return (sandbox.get_info().end_at - datetime.now(UTC)).total_seconds()


def test_a_sandbox_is_made_as_asked_and_killed(create, name):
    options = {"metadata": {"a b": "c&d=%41"}, "envs": {"A": "1"}, "idempotency_key": name}
    sandbox = create(memory_mb=300, cpu_count=1, **options)
    assert create(memory_mb=300, cpu_count=1, **options).sandbox_id == sandbox.sandbox_id
    info = sandbox.get_info()
    assert (info.template_id, info.state, info.memory_mb, info.cpu_count) == (
        "base",
        "running",
        300,
        1,
    )
    assert listed(metadata=options["metadata"]) == [sandbox.sandbox_id]
    assert Sandbox.connect(sandbox.sandbox_id).commands.run("echo $A").stdout == "1\n"

    running = sandbox.commands.run("sleep 60", background=True)
    assert sandbox.kill()
    with pytest.raises(SandboxException, match="killed"):
        running.wait()
    assert (sandbox.is_running(), sandbox.kill()) == (False, False)
    for attempt in (sandbox.get_info, sandbox.connect, sandbox.pause, sandbox.get_metrics):
        with pytest.raises(SandboxNotFoundException):
            attempt()
    with pytest.raises(SandboxException, match="was not found"):
        sandbox.files.exists("a")
    assert not Sandbox.kill("no.such.id")


def test_a_pause_keeps_processes_unless_told_otherwise(create):
    sandbox = create()
    sandbox.files.write("/tmp/kept", "1")
    (waiting := sandbox.commands.run("sleep 600", background=True, timeout=0)).disconnect()
    assert (sandbox.pause(), sandbox.pause(), sandbox.is_running()) == (True, False, False)
    assert sandbox.sandbox_id in listed(state=[SandboxState.PAUSED])
    assert sandbox.sandbox_id not in listed(state=[SandboxState.RUNNING])
    with pytest.raises(SandboxException, match="paused"):
        sandbox.commands.run("true")
    sandbox.set_paused_retention(3600)
    assert sandbox.get_info().paused_expires_at > datetime.now(UTC) + timedelta(minutes=59)

    assert [each.pid for each in sandbox.connect().commands.list()] == [waiting.pid]
    sandbox.pause(mode="filesystem")
    assert sandbox.connect().commands.list() == []
    sandbox.commands.run("sleep 600", background=True).disconnect()
    sandbox.pause()
    assert sandbox.connect(on_resume="reboot").commands.list() == []
    assert sandbox.files.read("/tmp/kept") == "1"


def test_the_timeout_ends_a_sandbox_however_often_it_is_looked_at(create):
    sandbox = create(timeout=100)
    sandbox.connect(timeout=10)
    assert 50 < seconds_left(sandbox) <= 100
    sandbox.connect(timeout=1000)
    assert seconds_left(sandbox) > 900
    sandbox.set_timeout(1)
    eventually(lambda: not sandbox.is_running())
    eventually(lambda: sandbox.sandbox_id not in listed())


def test_a_sandbox_can_pause_when_idle_and_wake_on_a_call(create):
    sandbox = create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    assert sandbox.get_info().lifecycle["auto_resume"]
    sandbox.set_timeout(0)
    eventually(lambda: sandbox.get_info().state == "paused")
    assert sandbox.commands.run("echo awake").stdout == "awake\n"


@pytest.mark.parametrize(("template", "usual_s"), [("base", 300), ("brief", 100)])
def test_a_missing_timeout_is_the_profiles(create, template, usual_s):
    sandbox = create(template, lifecycle={"on_timeout": "pause"})
    assert usual_s - 60 < seconds_left(sandbox) <= usual_s
    sandbox.set_timeout(0)
    eventually(lambda: sandbox.get_info().state == "paused")
    sandbox.connect()
    assert usual_s - 60 < seconds_left(sandbox) <= usual_s


def test_a_lost_sandbox_says_so_once(create, service):
    sandbox = create()
    sandbox.files.write("kept", "1")
    sandbox.files.write("/tmp/doomed", "")
    with closing(docker.from_env()) as engine:
        (doomed,) = (
            each["Id"]
            for each in service.containers()
            if "/tmp/doomed" in [change["Path"] for change in engine.api.diff(each["Id"]) or ()]
        )
        engine.api.remove_container(doomed, force=True)
    eventually(lambda: sandbox.get_info().state == "paused")
    with pytest.raises(SandboxException, match="connect once more"):
        sandbox.connect()
    assert sandbox.connect().files.read("kept") == "1"


def test_a_list_comes_in_pages(create, name):
    ids = [create(metadata={"test": name}).sandbox_id for _ in range(2)]
    for order, expected in (("asc", ids), (None, ids[::-1])):
        pages = Sandbox.list(SandboxQuery(metadata={"test": name}), limit=1, order=order)
        assert [pages.next_items()[0].sandbox_id for _ in ids] == expected
        assert not pages.has_next
    assert listed(metadata={"test": name}, template="base") == ids[::-1]
    assert listed(metadata={"test": name}, template="online") == []
    assert listed(started_after=datetime.now(UTC)) == []


def test_metrics(sandbox):
    newest = eventually(sandbox.get_metrics)[-1]
    assert 0 < newest.mem_used < newest.mem_total
    assert sandbox.get_metrics(end=datetime.now(UTC) - timedelta(days=1)) == []


def test_the_network_stays_within_the_profile(create, sandbox):
    def allowed(each):
        return each.get_info().network["allow_out"]

    assert allowed(sandbox) == []
    online = create("online", allow_internet_access=False)
    assert allowed(online) == []
    online.update_network({"allow_out": ["a.example.test"], "deny_out": ["0.0.0.0/0"]})
    assert allowed(online) == ["a.example.test"]
    online.update_network({"allow_internet_access": True})
    assert allowed(online) == ["a.example.test", "b.example.test"]
    with pytest.raises(SandboxException, match="does not allow the host"):
        online.update_network({"allow_out": ["c.example.test"]})


def test_snapshots_and_forks_have_the_files(create, name):
    sandbox = create(envs={"A": "1"})
    sandbox.files.write("state", "before")
    snapshot = sandbox.create_snapshot(name)
    assert sandbox.list_snapshots().next_items() == [snapshot]
    assert Sandbox.list_snapshots(name=f"{name}x").next_items() == []
    (fork,) = sandbox.fork()
    with fork:
        assert fork.commands.run("cat state; echo $A; echo fork > state").stdout == "before1\n"
    assert sandbox.files.read("state") == create(name).files.read("state") == "before"
    assert [Sandbox.delete_snapshot(snapshot.snapshot_id) for _ in range(2)] == [True, False]
    with pytest.raises(SandboxException, match=r"404: The template .* was not found"):
        create(snapshot.snapshot_id)


def test_the_older_routes(http, service):
    key = {"X-API-Key": service.variables["E2B_API_KEY"]}
    body = {"templateID": "base", "secure": True, "allow_internet_access": True}
    made = http.post("/sandboxes", json=body, headers=key).json()
    path = f"/sandboxes/{made['sandboxID']}"
    assert http.get(path, headers=key).json()["network"]["allowOut"] == []
    assert made["sandboxID"] in [
        each["sandboxID"] for each in http.get("/sandboxes", headers=key).json()
    ]
    steps = ["connect", "pause", "connect", "pause", "resume"]
    statuses = [http.post(f"{path}/{each}", headers=key).status_code for each in steps]
    assert statuses == [200, 204, 201, 204, 201]
    assert http.delete(path, headers=key).status_code == 204


@pytest.mark.parametrize(
    ("attempt", "named"),
    [
        (lambda: Sandbox.create(mcp={"fetch": {}}), "`mcp`"),
        (lambda: Sandbox.create(volume_mounts={"/data": "data"}), "volumes"),
        (lambda: Sandbox.create(network={"deny_out": ["192.0.2.1"]}), "denying single hosts"),
        (lambda: Volume.create("data"), "volumes"),
        (lambda: Template.build(Template().from_base_image(), "mine"), "template builds"),
    ],
)
def test_what_is_not_supported_says_so(service, attempt, named):
    with pytest.raises(Exception, match=f"twolane does not support {named}"):
        attempt()
