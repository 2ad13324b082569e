"""`packages` builds an image once, and unused images go."""

import asyncio
import json
import os
import time
import uuid
from contextlib import ExitStack, closing

import pytest
from anyio import to_thread

from heavy_runtime.docker_engine import DockerEngine
from heavy_runtime.images.catalogue import ImageCatalogue
from heavy_runtime.images.docker_store import DockerImageStore
from heavy_runtime.images.inventory import Inventory
from heavy_runtime.images.ledger import Ledger
from heavy_runtime.images.settings import ImageSettings
from tests.support.images import PackageIndex, build, private_base
from twolane import Packages, ServiceError

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def base(client):
    with private_base(client) as name:
        yield name


@pytest.fixture
def index(monkeypatch):
    with PackageIndex() as index, closing(DockerImageStore()) as store:
        if store._network() != "host":
            pytest.skip("a build on a bridge cannot reach this host's loopback")
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        yield index


@pytest.fixture
def catalogue(base, owner, containers, tmp_path):
    """Makes catalogues that share only what two processes would."""
    with ExitStack() as stack:

        def make(**settings):
            engine = stack.enter_context(closing(DockerEngine()))
            options = {"settings": ImageSettings(**settings), "cache_dir": tmp_path}
            made = ImageCatalogue(engine, {"twolane.owner": owner}, **options)
            return stack.enter_context(closing(made))

        yield make
    assert containers() == []


async def test_the_default_image_needs_no_engine():
    assert await ImageCatalogue(None, {}).resolve(None, Packages()) == "twolane-default"


async def test_many_askers_share_one_build_though_the_first_leaves(catalogue, base, index):
    one, other = catalogue(), catalogue()
    index.open.clear()
    first = asyncio.create_task(one.resolve(base, Packages(pip=["alpha", "beta"])))
    await to_thread.run_sync(index.asked.wait)
    same = Packages(pip=["beta", "alpha", "beta"])
    rest = asyncio.gather(*(each.resolve(base, same) for each in (one, other) * 4))
    while [each.waiters for each in one._builds._running.values()] != [5]:
        await asyncio.sleep(0.01)
    first.cancel()
    await asyncio.wait([first])
    index.open.set()
    assert set(await rest) == {await catalogue().resolve(base, same)}
    assert sorted(index.downloads) == ["alpha", "beta"]


async def test_a_build_that_nobody_waits_for_is_stopped(catalogue, base, index, containers):
    index.open.clear()
    only = asyncio.create_task(catalogue().resolve(base, Packages(pip=["alpha"])))
    await to_thread.run_sync(index.asked.wait)
    (builder,) = containers()
    only.cancel()
    await asyncio.wait([only])
    assert (builder["State"], only.cancelled(), containers()) == ("running", True, [])


async def test_a_build_is_stopped_at_its_time_limit(catalogue, base, index):
    index.open.clear()
    with pytest.raises(ServiceError, match="build_timeout_s"):
        await catalogue(build_timeout_s=0.5).resolve(base, Packages(pip=["alpha"]))


async def test_a_build_is_stopped_at_its_memory_limit(catalogue, base, client):
    greedy = f"FROM {base}\nUSER root\nRUN mkdir /x && echo 'b\"x\" * 2**28' > /x/pip.py"
    image = build(client, f"{greedy}\nENV PYTHONPATH=/x")
    with pytest.raises(ServiceError, match="build_memory_mb"):
        await catalogue(build_memory_mb=64).resolve(image.id, Packages(pip=["alpha"]))


async def test_a_failure_ends_with_the_log_and_hides_the_password(catalogue, base, index):
    with pytest.raises(ServiceError, match="No matching distribution found for absent") as failure:
        await catalogue().resolve(base, Packages(pip=["absent"]))
    assert index.password not in failure.value.message


async def test_a_name_is_one_argument(catalogue, base, index):
    with pytest.raises(ServiceError, match="Invalid requirement: 'alpha --version'"):
        await catalogue().resolve(base, Packages(pip=["alpha --version"]))


async def test_nothing_of_the_host_stays_in_the_image(catalogue, base, index, client, owner):
    name = await catalogue().resolve(base, Packages(pip=["alpha>=1"]))
    image = client.api.inspect_image(name)
    assert index.password not in json.dumps([image, client.api.history(name)])
    assert owner not in image["Config"]["Labels"].values()
    search = (
        "python -c 'import alpha' && find / -xdev -type f -newer /etc/passwd -print0 "
        f"| xargs -0 grep -l {index.password}; ls -d /.twolane-build /opt/twolane 2>&-; true"
    )
    options = {"user": "root", "network_mode": "none", "remove": True, "stderr": True}
    assert client.containers.run(name, ["bash", "-c", search], **options) == b"/opt/twolane\n"


async def test_only_our_unused_images_are_collected(catalogue, base, index, client, tmp_path):
    images, ledger = catalogue(), Ledger(tmp_path)
    old, recent = [await images.resolve(base, Packages(pip=[name])) for name in ("alpha", "beta")]
    old_id = client.images.get(old).id
    child = build(client, f"FROM {old}\nENV THEIRS=1", tag=f"{base}:child").id
    unnamed = build(client, f"FROM {base}\nENV THEIRS=2").id
    superseded = build(client, f"FROM {base}", labels={"twolane.recipe": uuid.uuid4().hex}).id
    for name in (old, recent, child, unnamed, superseded):
        ledger.note_use(name)
        os.utime(ledger.entry(name), (time.time() - 15 * 86_400,) * 2)
    await images.resolve(base, Packages(pip=["beta"]))
    with closing(DockerImageStore()) as store:
        removed = Inventory(store, ledger).collect(14)
        assert [image.name for image in removed] == [old, superseded]
        assert not any(map(store.find, (old, superseded)))
        assert all(map(store.find, (recent, child, old_id, unnamed, base)))
