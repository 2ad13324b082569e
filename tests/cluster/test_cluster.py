"""A gateway and workers as separate services, on three NATS nodes with TLS and accounts."""

import shutil
import signal
from itertools import count

import anyio
import pytest
import trustme

import twolane
from tests.cluster.nodes import Cluster, prepare, prepared_copy
from tests.support.service import eventually, new_name
from twolane._connection import open_connection

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(prepared_copy(tmp_path_factory.mktemp("cluster"))) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def hosts(cluster):
    with (
        cluster.host("none") as gateway,
        cluster.host("edge") as edge,
        cluster.host("heavy") as heavy,
    ):
        yield {"gateway": gateway, "heavy": heavy, "edge": edge}


@pytest.fixture(autouse=True)
def trust(cluster, monkeypatch, no_proofs_from_outside):
    monkeypatch.setenv("NATS_CA", cluster.authority)


@pytest.fixture
async def client(cluster, hosts):
    async with twolane.connect(cluster.admin_url) as client:
        yield client


async def test_both_lanes_share_a_workspace(client):
    name = new_name()
    first = await client.run(language="python", code="open('n', 'w').write('42')", workspace=name)
    second = await client.run(language="shell", code="cat n", workspace=name)
    assert (first.lane, second.lane, second.stdout) == ("edge", "heavy", "42")


async def test_every_stream_has_three_replicas(cluster, hosts):
    connection = await open_connection(cluster.service_url, "test")
    streams = await connection.jetstream().streams_info()
    await connection.close()
    assert {"TWOLANE_LOG", "TWOLANE_JOBS_admin"} <= {each.config.name for each in streams}
    assert {(each.config.num_replicas, len(each.cluster.replicas)) for each in streams} == {(3, 2)}


async def test_a_worker_joins_and_another_drains_while_jobs_run(cluster, hosts, client):
    name, numbers, results, enough = new_name(), count(), [], anyio.Event()
    old, new = hosts["edge"], cluster.host("edge")

    async def keep_one_running():
        while not enough.is_set():
            code = f"import time; time.sleep(0.3); open('{next(numbers)}', 'w').close()"
            job = {"language": "python", "code": code, "lane": "edge", "workspace": name}
            results.append(await client.run(job, at_most_once=True))  # so a lost attempt shows

    async def more_results():
        wanted = len(results) + 10
        await anyio.to_thread.run_sync(eventually, lambda: len(results) >= wanted)

    async with anyio.create_task_group() as tasks:
        for _ in range(6):
            tasks.start_soon(keep_one_running)
        await more_results()
        await anyio.to_thread.run_sync(new.start)
        hosts["edge"] = new
        cluster.stop_later(new)
        assert await anyio.to_thread.run_sync(old.stop, signal.SIGTERM) == 0
        await more_results()
        enough.set()

    assert [each.error for each in results if each.status != "succeeded"] == []
    assert sorted(each.commit.version for each in results) == list(range(1, next(numbers) + 1))


@pytest.mark.slow
async def test_keys_changed_at_one_gateway_are_printed_by_any_host(cluster, hosts, client):
    kept, revoked = [await client.keys.add(f"k{new_name()}") for _ in range(2)]
    await client.keys.revoke(revoked.name)
    cluster.reload_accounts(hosts["heavy"])
    async with twolane.connect(cluster.url(kept.name, kept.password)) as own:
        assert (await own.run(language="python", code="print(1)")).stdout == "1\n"
        with pytest.raises(twolane.RequestError, match="Only admin"):
            await own.keys.list()
    with pytest.raises(twolane.ServiceError, match="Authorization Violation"):
        await open_connection(cluster.url(revoked.name, revoked.password), "test")


def test_a_host_with_a_wrong_password_says_so_without_showing_it(cluster):
    host = cluster.host("none", TWOLANE_NATS=cluster.url("_service", "guessed"))
    ended = host.cli("up", *host.options)
    assert ended.returncode != 0
    assert "Check the URL and its credential" in ended.stderr
    assert "guessed" not in ended.stderr
    assert "Traceback" not in ended.stderr


async def test_a_wrong_authority_is_named(cluster, tmp_path, monkeypatch):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    (tmp_path / "empty.pem").touch()
    for file, cause in {
        "other.pem": "certificate verify failed.*NATS_CA",
        "empty.pem": "NATS_CA.* must name PEM files",
        "absent.pem": "NATS_CA names .* cannot be read",
        ".": "NATS_CA names .* cannot be read",
    }.items():
        monkeypatch.setenv("NATS_CA", str(tmp_path / file))
        with pytest.raises(twolane.ServiceError, match=cause):
            await open_connection(cluster.admin_url, "test")


@pytest.mark.slow
async def test_nodes_restart_in_turn_with_a_renewed_certificate(cluster, client):
    name = new_name()
    prepare(cluster.deploy, "nats.example.com").check_returncode()
    for version, node in enumerate(cluster.nodes, 1):
        await anyio.to_thread.run_sync(node.stop)
        code = f"open('{version}', 'w').close()"
        result = await client.run(language="python", code=code, workspace=name)
        assert result.commit.version == version
        node.start()
        await anyio.to_thread.run_sync(cluster.wait_until_healthy)


@pytest.mark.slow
def test_copies_of_the_stopped_stores_restore_the_cluster(cluster, hosts, tmp_path):
    name = new_name()

    def run(code):
        with twolane.connect_sync(cluster.admin_url) as client:
            return client.run(language="python", code=code, workspace=name)

    def while_stopped(act):
        for each in (*hosts.values(), *cluster.nodes):
            each.stop()
        for node in cluster.nodes:
            act(node.store, tmp_path / node.store.name)
            node.start()
        cluster.wait_until_healthy()
        for host in hosts.values():
            host.start()

    run("open('n', 'w').write('before')")
    while_stopped(shutil.copytree)
    assert run("open('n', 'w').write('after')").commit.version == 2
    while_stopped(lambda store, copy: (shutil.rmtree(store), copy.rename(store)))
    assert run("print(open('n').read())").stdout == "before\n"


@pytest.mark.slow
async def test_a_job_that_one_host_cannot_start_goes_to_another(cluster, hosts, client):
    unfit = cluster.host("heavy")
    with (unfit.home / "twolane.toml").open("a") as settings:
        settings.write('\n[profiles.default]\nruntime = "absent"')
    (own,) = hosts["heavy"].children("heavy")
    with unfit:
        own.suspend()  # so that the other host takes some
        try:
            sent = [await client.submit(language="sh", code="echo ran") for _ in range(4)]
            await anyio.sleep(1)
        finally:
            own.resume()
        assert [(await client.result(each)).stdout for each in sent] == ["ran\n"] * 4
        hosts["heavy"].stop()
        try:
            refused = await client.run(language="sh", code="echo ran")
        finally:
            hosts["heavy"].start()
    assert refused.status == "setup_failed"
    assert "absent" in refused.error.message
