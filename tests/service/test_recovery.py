"""Crashes, restarts and stops. These have services of their own."""

import asyncio
import signal

import pytest

import twolane
from tests.support.bare_nats import bare_nats_server
from tests.support.output import Heard, started
from tests.support.service import Service, eventually, is_gone
from twolane import Status

pytestmark = pytest.mark.anyio

ONE_WORKER = "[edge]\nworkers = 1\n[service]\ndrain_s = 3"
APPEND = "import time; open('f', 'a').write('x'); print('started'); time.sleep({})"


def job(name, seconds, **fields):
    code = APPEND.format(seconds)
    return {"id": name, "workspace": name, "language": "python", "code": code, **fields}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), config=ONE_WORKER) as running:
        yield running


async def assert_committed_once(client, name):
    assert (await client.result(name)).status is Status.SUCCEEDED
    assert await client.workspace(name).read("f") == b"x"
    assert len(await client.workspace(name).log()) == 1


async def test_after_sigkill_of_a_worker_there_is_one_result_and_one_commit(
    service, client, name, lane
):
    kept = await started(client, **job(name, 3, lane=lane))
    costly = await started(client, **job(f"{name}-once", 60, lane=lane, at_most_once=True))
    (worker,) = service.children(lane)
    worker.kill()
    await kept
    await assert_committed_once(client, name)
    assert ((await costly).status, (await costly).commit) == (Status.ABANDONED, None)


@pytest.mark.slow
async def test_a_job_that_kills_workers_is_abandoned_and_its_neighbour_is_not(
    service, client, name
):
    heard = Heard()
    neighbour = await started(client, **job(f"{name}-beside", 3))
    running = asyncio.create_task(client.run(job(name, 60), on_output=heard))
    for start in (1, 2, 3):
        await heard.until("started", start)
        service.children("edge")[0].kill()
    assert (await running).status is Status.ABANDONED
    await neighbour
    await assert_committed_once(client, f"{name}-beside")


@pytest.mark.slow
async def test_a_job_that_outlasts_the_redelivery_time_runs_once(client, name):
    heard = Heard()
    await client.run(job(name, 11), on_output=heard)
    assert heard.text == "started\n"
    await assert_committed_once(client, name)


async def test_jobs_wait_for_workers_and_can_be_cancelled_meanwhile(service, client, name):
    (worker,) = service.children("edge")
    worker.suspend()
    await client.submit(job(name, 0))
    doomed = await client.submit(job(f"{name}-doomed", 0))
    assert await client.status(name) is Status.QUEUED
    assert (await client.cancel(doomed)).status is Status.CANCELLED
    worker.kill()
    await assert_committed_once(client, name)
    assert await client.workspace(doomed).log() == []


async def test_a_job_survives_the_death_of_the_nats_server(service, client, name):
    running = await started(client, **job(name, 1))
    service.children("nats.json")[0].kill()
    await running
    await assert_committed_once(client, name)


async def test_ctrl_c_drains_leaves_nothing_and_a_restart_has_everything(service, client, name):
    await client.workspace(f"{name}-files").write("big", b"x" * 2_000_000)
    short = await started(client, **job(f"{name}-short", 2, lane="heavy"))
    long = await started(client, **job(name, 6, lane="heavy"))
    processes = service.descendants()
    assert await asyncio.to_thread(service.stop) == 0
    assert (await short).status is Status.SUCCEEDED
    assert [process for process in processes if not is_gone(process)] == []
    assert service.containers() == []

    await asyncio.to_thread(service.start)
    await long
    await assert_committed_once(client, name)
    await assert_committed_once(client, f"{name}-short")
    assert await client.workspace(f"{name}-files").read("big") == b"x" * 2_000_000


def test_nothing_outlives_a_service_that_was_killed(tmp_path):
    with Service(tmp_path, config=ONE_WORKER) as service:
        processes = service.descendants()
        service.stop(signal.SIGKILL)
        assert eventually(lambda: all(map(is_gone, processes)))


@pytest.mark.slow
async def test_an_existing_server_keeps_jobs_while_the_service_is_down(tmp_path, name):
    with bare_nats_server(tmp_path / "nats") as url:
        service = Service(tmp_path / "home", "--nats", url, config=ONE_WORKER)
        with service:
            assert not service.children("nats.json")
        async with twolane.connect(url) as client:
            await client.submit(job(name, 0))
            with service:
                await assert_committed_once(client, name)


async def test_without_docker_the_edge_works_and_a_heavy_job_is_told_what_to_do(tmp_path):
    no_docker = {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"}
    with Service(tmp_path, config=ONE_WORKER, env=no_docker) as service:
        async with twolane.connect(service.url) as client:
            computing = "import time\nwhile time.process_time() < 0.4: pass"
            assert (await client.run(language="python", code=computing)).status is Status.SUCCEEDED
            shell = await client.run(language="shell", code="true")
            moving = await client.run(language="python", code="import numpy")
        assert (shell.status, moving.status) == (Status.SETUP_FAILED, Status.UNSUPPORTED)
        assert "Docker" in shell.error.message
        assert "Docker" in moving.error.message
        doctor = service.cli("doctor")
        assert (doctor.returncode, doctor.stdout.count("FAIL")) == (1, 1)


@pytest.mark.parametrize(("present", "absent"), [("edge", "heavy"), ("heavy", "edge")])
@pytest.mark.slow
async def test_a_service_with_one_lane_names_the_other(tmp_path, present, absent):
    with Service(tmp_path, "--lanes", present, config=ONE_WORKER) as service:
        async with twolane.connect(service.url) as client:
            assert (await client.run(language="python", code="")).lane == present
            result = await client.run(language="python", code="", lane=absent)
        assert result.status is Status.SETUP_FAILED
        assert f"No {absent} lane" in result.error.message
