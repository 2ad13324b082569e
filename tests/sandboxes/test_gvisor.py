"""Jobs, sandboxes and checkpoints under gVisor, on an engine of the tests' own."""

import shutil
import signal

import anyio
import psutil
import pytest
from anyio import to_thread

from tests.sandboxes.test_commands import *  # noqa: F403  run again, under gVisor
from tests.sandboxes.test_life import COUNTER, counts_to, until_state
from tests.sandboxes.test_steps import paths_in
from tests.support.own_docker import own_docker
from tests.support.service import Service, eventually, is_gone
from twolane import RequestError, TwolaneError

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

CONFIG = """
[edge]
workers = 1

[heavy]
pool = 0

[egress]
allow_private = ["API"]

[profiles.default]
runtime = "runsc"

[profiles.rooted]
runtime = "runsc"
user = "root"
"""

HOLDER = """
import mmap, multiprocessing, os, socket, tempfile

def mapped_only(path):
    with open(path, 'w+') as file:
        file.truncate(9)
        return mmap.mmap(file.fileno(), 9, trackfd=False)

file = open('f', 'w+')
file.write('kept')
"""


@pytest.fixture(scope="module")
def engine():
    assert shutil.which("runsc"), "gVisor is not installed. Run scripts/ensure_gvisor.sh."
    with own_docker() as running:
        yield running


@pytest.fixture(scope="module")
def service(tmp_path_factory, engine, api):
    config = CONFIG.replace("API", api.host)
    with Service(tmp_path_factory.mktemp("home"), config=config, env=engine.env) as running:
        yield running


def processes_of_newest(engine):
    """The host's processes that make up the container: gVisor's kernel and all beneath it."""
    with engine.client() as api:
        (newest,) = api.containers(latest=True)
        kernel = psutil.Process(api.inspect_container(newest)["State"]["Pid"])
    return [kernel, *kernel.children(recursive=True)]


async def test_a_job_runs_on_gvisors_kernel_and_commits(client, name):
    first = await client.run(
        language="shell", code="dmesg; echo bad >&2; mkdir d; echo 1 | tee d/a b", workspace=name
    )
    assert (first.status, first.stderr) == ("succeeded", "bad\n")
    assert "gVisor" in first.stdout
    assert paths_in(first) == [("added", "b"), ("added", "d/a")]
    second = await client.run(language="shell", code="cat b; echo 2 > d/a; exit 3", workspace=name)
    assert (second.stdout, second.exit_code) == ("1\n", 3)
    third = await client.run(language="shell", code="echo 3 > d/a; rm b", workspace=name)
    assert paths_in(third) == [("deleted", "b"), ("modified", "d/a")]


@pytest.mark.parametrize(
    ("code", "limits", "status"),
    [
        ("sleep 100", {"timeout_s": 1}, "timed_out"),
        ("while :; do :; done", {"cpu_ms": 300, "timeout_s": 20}, "cpu_exceeded"),
        ("python -c \"b'x' * (900 << 20)\"", {"memory_mb": 128}, "out_of_memory"),
        ("python -c \"b'x' * (100 << 20)\"", {"memory_mb": 128}, "succeeded"),
        ("head -c 200M /dev/zero > /tmp/f", {"memory_mb": 128}, "succeeded"),
    ],
)
async def test_a_job_is_held_to_its_limits(client, code, limits, status):
    result = await client.run(language="shell", code=code, limits=limits)
    assert result.status == status, result


async def test_a_job_reaches_only_allowed_hosts(client, api):
    code = f"for to in {api.host} other.invalid; do curl -so /dev/null -w %{{http_code}}, $to; done"
    result = await client.run(language="shell", code=code, allow_hosts=[api.host])
    assert result.stdout == "200,403,"


async def test_its_processes_cannot_end_the_sandbox(sandbox):
    """But for a lack of memory, which under gVisor ends all of them."""
    await sandbox.run("echo kept > f; kill -9 -1")
    with pytest.raises(TwolaneError, match="ran out of memory"):
        await sandbox.run(["python", "-c", "b'x' * (900 << 20)"])
    await until_state(sandbox, "lost")
    await sandbox.resume()
    assert await sandbox.files.read("f") == b"kept\n"


async def test_metrics_show_cpu_and_memory(sandbox):
    await sandbox.start(["python", "-c", "held = b'x' * (64 << 20)\nwhile True: pass"])
    with anyio.fail_after(30):
        while not any(
            each.cpu_share > 0.05 and each.memory_bytes > 64 << 20
            for each in await sandbox.metrics()
        ):
            await anyio.sleep(0.2)


async def test_a_snapshot_has_files_from_everywhere(client, name):
    async with await client.sandboxes.create(profile="rooted") as sandbox:
        await sandbox.run("mkdir node_modules; echo 1 | tee a node_modules/b /tmp/c /etc/d")
        await sandbox.snapshot(name)
    async with await client.sandboxes.create(snapshot=name) as copy:
        assert (await copy.run("cat a node_modules/b /tmp/c /etc/d")).stdout == "1\n" * 4
    await client.sandboxes.delete_snapshot(name)


async def test_both_paths_show_one_directory(sandbox):
    for one, other in [("/workspace", "/home/user"), ("/home/user", "/workspace")]:
        await sandbox.run(f"ls {other}; cat {other}/f; echo old > {one}/f; cat {other}/f")
        wrote = await sandbox.run(f"echo {one} > {one}/f; cat {other}/f")
        assert (wrote.stdout, paths_in(wrote.step)) == (f"{one}\n", [("modified", "f")])
        assert (await sandbox.run(f"rm {one}/f; test -e {other}/f")).exit_code == 1


async def test_three_checkpoints_keep_files_processes_and_history(client, sandbox, name):
    workspace, lines = client.workspace(name), ""
    counter = await sandbox.start(COUNTER, stdin=True)
    await sandbox.run("mkdir d; echo old | tee d/kept d/theirs d/doomed{1,2,3}")
    for number in (1, 2, 3):
        lines += f"{number}\n"
        wrote = await sandbox.run(f"echo {number} | tee -a /workspace/a /home/user/b >> /tmp/c")
        assert [path for _, path in paths_in(wrote.step)] == ["a", "b"]
        assert (await sandbox.pause()).paused_as == "checkpointed"
        job = f"import os; open('d/theirs', 'w').write('{number}'); os.remove('d/doomed{number}')"
        assert (await client.run(language="python", code=job, workspace=name)).commit

        await sandbox.resume()
        read = await sandbox.run(f"cat /home/user/a /workspace/b /tmp/c d/theirs d/doomed{number}")
        assert read.stdout == f"{lines * 3}{number}"
        assert (read.step.commit, read.step.set_aside) == (None, [])
        assert await counts_to(sandbox, counter.pid, number)
        same_size = await sandbox.run(f"echo {number:03} > d/kept")
        assert paths_in(same_size.step) == [("modified", "d/kept")]
    assert await workspace.read("a") == lines.encode()


async def test_a_checkpoint_frees_the_ram_and_keeps_variables(engine, client):
    async with await client.sandboxes.create(limits={"memory_mb": 512}) as sandbox:
        assert not (await sandbox.run_code("held = b'x' * (200 << 20); answer = 42")).error
        processes = processes_of_newest(engine)
        # Only a part of it need be mapped into them at any moment.
        assert sum(each.memory_info().rss for each in processes) > 100 << 20
        assert (await sandbox.pause()).paused_as == "checkpointed"
        eventually(lambda: all(map(is_gone, processes)))
        await sandbox.resume()
        assert (await sandbox.run_code("answer, held.count(b'x') >> 20")).text == "(42, 200)"


async def test_servers_terminals_and_the_proxy_work_after_a_checkpoint(client, api):
    async with await client.sandboxes.create(allow_hosts=[api.host]) as sandbox:
        await sandbox.start("echo served > f; exec python -m http.server 8000")
        terminal = await sandbox.start("read line; echo got $line", terminal=(80, 24))
        # Past the proxy, which gets all of loopback when an allowed host is there.
        ready = "until curl -sf --noproxy '*' localhost:8000/f; do sleep 0.5; done"
        assert (await sandbox.run(ready, timeout_s=120)).stdout
        async with sandbox.connect(8000):
            assert (await sandbox.pause()).paused_as == "checkpointed"
        await sandbox.resume()
        async with sandbox.connect(8000) as connection:
            await connection.send(b"GET /f HTTP/1.0\r\n\r\n")
            assert b"".join([piece async for piece in connection]).endswith(b"served\n")
        await terminal.send("it\n")
        assert "got it" in (await terminal.wait()).stdout
        fetch = f"curl -s -o /dev/null -w %{{http_code}} {api.host}"
        assert (await sandbox.run(fetch)).stdout == "200"


@pytest.mark.parametrize(
    ("holding", "paused_as"),
    [
        ("os.remove('f')", "frozen"),
        ("held = tempfile.TemporaryFile()", "frozen"),
        ("held = mapped_only('g'); os.remove('g')", "frozen"),
        ("os.mkdir('d'); os.chdir('d'); os.rmdir('../d')", "frozen"),
        (
            "os.rename('f', 'g'); lock = multiprocessing.Lock(); shared = mmap.mmap(-1, 9);"
            "os.mkfifo('/tmp/p'); pipe = os.open('/tmp/p', os.O_RDWR);"
            "unix = socket.socket(socket.AF_UNIX); unix.bind('/tmp/s'); unix.listen();"
            "ends = socket.create_server(('', 7000));"
            "near = socket.create_connection(('localhost', 7000)); far = ends.accept()",
            "checkpointed",
        ),
    ],
    ids=["deleted", "temporary", "mapped", "directory", "others"],
)
async def test_what_gvisor_cannot_checkpoint_is_frozen(sandbox, holding, paused_as):
    assert (await sandbox.run_code(HOLDER + holding)).error is None
    assert (await sandbox.pause()).paused_as == paused_as
    await sandbox.resume()
    assert (await sandbox.run_code("file.seek(0); file.read()")).text == "'kept'"
    await sandbox.pause()  # and is killed so


async def test_a_root_sandbox_is_checkpointed_with_both_users_processes(client):
    async with await client.sandboxes.create(profile="rooted") as sandbox:
        counter = await sandbox.start(COUNTER, stdin=True, user="user")
        assert (await sandbox.pause()).paused_as == "checkpointed"
        await sandbox.resume()
        assert await counts_to(sandbox, counter.pid, 1)
        assert (await sandbox.run("id -u; touch /etc/new")).stdout == "0\n"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
async def test_a_checkpoint_outlives_restarts_and_a_frozen_sandbox_its_files(
    engine, service, client, how
):
    saved, frozen = await client.sandboxes.create(), await client.sandboxes.create()
    counter = await saved.start(COUNTER, stdin=True)
    assert await counts_to(saved, counter.pid, 1)
    await saved.pause()
    await to_thread.run_sync(service.stop)
    await to_thread.run_sync(service.start)
    await saved.resume()
    assert await counts_to(saved, counter.pid, 2)

    await frozen.resume()
    await frozen.run("echo kept > f; echo gone > /tmp/f")
    assert (await frozen.pause(memory=False)).paused_as == "frozen"
    await saved.pause()
    await to_thread.run_sync(engine.restart, how)
    await saved.resume()
    assert await counts_to(saved, counter.pid, 3)
    await until_state(frozen, "lost")
    with pytest.raises(RequestError, match="lost its container"):
        await frozen.run("true")
    assert "processes" in (await frozen.resume()).lost
    assert (await frozen.run("cat f /tmp/f")).stdout == "kept\n"
    await saved.kill()
    await frozen.kill()
