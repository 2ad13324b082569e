"""Two services on one NATS server."""

import json
import signal
from contextlib import suppress

import psutil
import pytest

import twolane
from tests.sandboxes.test_life import until_state
from tests.support.bare_nats import bare_nats_server
from tests.support.service import Service
from twolane import RequestError

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

CONFIG = "[edge]\nworkers = 1\n[heavy]\npool = 0"


@pytest.fixture
def url(tmp_path):
    with bare_nats_server(tmp_path / "nats") as url:
        yield url


def host_id(service):
    return json.loads((service.home / "identity.json").read_text())["id"]


def kill_whole(service):
    """Stopped first, so that none of its processes sees another die and tidies up."""
    processes = [psutil.Process(service.process.pid), *service.descendants()]
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(how)
    service.stop()


async def test_a_host_without_the_heavy_lane_answers_for_anothers_sandbox(tmp_path, url):
    with (
        Service(tmp_path / "a", "--nats", url, "--lanes", "heavy", config=CONFIG) as owner,
        Service(tmp_path / "b", "--nats", url, "--lanes", "edge", config=CONFIG),
    ):
        async with twolane.connect(url) as client, await client.sandboxes.create() as sandbox:
            # NATS gives each request to either host's desk at random.
            for number in range(20):
                assert (await sandbox.run(f"echo {number}")).stdout == f"{number}\n"
                assert (await sandbox.info()).host == host_id(owner)


async def test_a_killed_hosts_sandbox_is_lost_and_resumes_on_the_other(tmp_path, url):
    options = "--nats", url, "--lanes", "heavy"
    with Service(tmp_path / "a", *options, config=CONFIG) as first:
        async with twolane.connect(url) as client:
            sandbox = await client.sandboxes.create()
            await sandbox.run("echo kept > f; echo gone > /tmp/f")
            with Service(tmp_path / "b", *options, config=CONFIG) as second:
                kill_whole(first)
                await until_state(sandbox, "lost")
                with pytest.raises(RequestError, match=f"host {host_id(first)} does not answer"):
                    await sandbox.run("true")
                resumed = await sandbox.resume()
                assert (resumed.host, "processes" in resumed.lost) == (host_id(second), True)
                assert (await sandbox.run("cat f /tmp/f")).stdout == "kept\n"

                first.start("--port", "0")
                assert first.containers() == []
                assert (await sandbox.info()).host == host_id(second)
                await sandbox.kill()
