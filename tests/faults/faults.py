"""The faults. Each is a context manager that breaks something, names it, and mends it on exit."""

import errno
import os
import shutil
import signal
from collections.abc import Callable
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from anyio import to_thread

from router.principal import ACK_WAIT_S

_STREAMS = ["TWOLANE_LOG", "TWOLANE_LOG", "TWOLANE_JOBS_admin", "TWOLANE_RESULTS_admin"]
_STREAMS += ["TWOLANE_HEAVY_admin", "TWOLANE_BLOBS"]
_PAST_ACK_WAIT_S = (ACK_WAIT_S + 2, ACK_WAIT_S + 5)


@dataclass(frozen=True)
class Kind:
    inject: Callable
    lasts_s: tuple[float, float]
    weight: int


FAULTS: dict[str, Kind] = {}


def schedule(kinds, count, random):
    """Each kind once, and then by weight, so that even a short run meets as many as it can."""
    rest = random.choices(kinds, [FAULTS[kind].weight for kind in kinds], k=count)
    return [*random.sample(kinds, len(kinds)), *rest][:count]


def _fault(lasts_s, weight):
    def register(inject):
        name = inject.__name__.replace("_", "-")
        FAULTS[name] = Kind(asynccontextmanager(inject), lasts_s, weight)

    return register


@_fault(lasts_s=(0.5, 2), weight=30)
async def kill_worker(cluster, random):
    host, lane = random.choice(cluster.hosts), random.choice(cluster.lanes)
    host.worker(lane).kill()
    yield f"the {lane} worker of {host.name}"


@_fault(lasts_s=_PAST_ACK_WAIT_S, weight=20)
async def stop_worker(cluster, random):
    """It wakes with attempts at jobs that another worker has ended meanwhile."""
    host, lane = random.choice(cluster.hosts), random.choice(cluster.lanes)
    (worker := host.worker(lane)).suspend()
    try:
        yield f"the {lane} worker of {host.name}"
    finally:
        worker.resume()


@_fault(lasts_s=(1, 4), weight=8)
async def kill_host(cluster, random):
    (host := random.choice(cluster.hosts)).kill()
    (host.home / "service.json").unlink()
    yield host.name
    host.start()


@_fault(lasts_s=(2, 8), weight=20)
async def kill_leader(cluster, random):
    (node := await cluster.leader_of(stream := random.choice(_STREAMS))).kill()
    yield f"{node.name}, which led {stream}"
    node.start()


@_fault(lasts_s=(8, 15), weight=20)
async def partition(cluster, random):
    """A leader alone, a host alone, or the two together, so that a stale leader has a client."""
    host, stream = random.choice(cluster.hosts), random.choice(_STREAMS)
    node = await cluster.leader_of(stream)
    names = random.choice([[node.name], [host.name], [node.name, host.name]])
    cluster.network.cut_off(*names)
    try:
        yield " with ".join(names) + f", leader of {stream}" * (names == [node.name])
    finally:
        cluster.network.join(*names)


@_fault(lasts_s=(1, 5), weight=6)
async def restart_docker(cluster, random):
    how = random.choice([signal.SIGTERM, signal.SIGKILL])
    await to_thread.run_sync(cluster.engine.stop, how)
    yield f"by {how.name}"
    await to_thread.run_sync(cluster.engine.start)


@_fault(lasts_s=(3, 6), weight=5)
async def fill_node_disk(cluster, random):
    node = await cluster.leader_of(stream := random.choice(_STREAMS))
    with _full(node.disk):
        yield f"{node.name}, which led {stream}"
    # NATS has turned JetStream off there, and what it wrote meanwhile cannot be trusted.
    node.kill()
    shutil.rmtree(node.disk / "jetstream")
    node.start()


@_fault(lasts_s=(3, 6), weight=5)
async def fill_host_disk(cluster, random):
    with _full((host := random.choice(cluster.hosts)).disk):
        yield host.name


@_fault(lasts_s=(3, 5), weight=2)
async def damage_cache(cluster, random):
    """Every file is cut short or has a stretch overwritten, in the part of it that is chosen."""
    host, part = random.choice(cluster.hosts), random.choice(["javascript-*", "python-" + "?" * 16])
    files = [*host.cache.glob(f"edge/{part}/*"), *host.cache.glob("checkouts/*")]
    salt, truncates = random.randbytes(4096), random.random() < 0.5
    for file in files:
        _damage(file, b"" if truncates else salt)
    yield f"{part.partition('-')[0]} on {host.name}, {'cut short' if truncates else 'overwritten'}"
    await _restart_workers(cluster, host)


@_fault(lasts_s=(3, 5), weight=0)  # only once, as building everything again takes minutes
async def delete_cache(cluster, random):
    host = random.choice(cluster.hosts)
    shutil.rmtree(host.cache.rename(host.disk / "deleted"))
    yield host.name
    await _restart_workers(cluster, host)


async def _restart_workers(cluster, host):
    """So that the cache is met both by workers that run and by ones that start."""
    for worker in [host.worker(lane) for lane in cluster.lanes]:
        worker.kill()
        await to_thread.run_sync(worker.wait)


def _damage(file, salt):
    """As a new file: a running worker has the old one mapped, as its own machine code."""
    try:
        data = file.read_bytes()
        file.unlink()
    except FileNotFoundError:
        return
    middle = len(data) // 2
    file.write_bytes((data[:middle] + salt + data[middle + len(salt) :] * bool(salt))[: len(data)])


@contextmanager
def _full(disk):
    filler = disk / "filler"
    with filler.open("wb") as file:
        size, step = 0, shutil.disk_usage(disk).free
        while step:
            try:
                os.posix_fallocate(file.fileno(), size, step)
                size += step
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                step //= 2
    try:
        yield
    finally:
        filler.unlink()
