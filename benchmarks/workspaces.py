"""The workspace's targets."""

import asyncio
import os
import tempfile
import uuid
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
import psutil

from benchmarks.targets import Target, medians, ratio, timed_ms
from router.storage import open_storage
from twolane_app.bench.harness import Rig, open_rig
from twolane_app.nats_config import SERVICE_USER
from workspace.entry import Content, Entry, Kind
from workspace.record import Author, Edit, Effect
from workspace.workspace import Ending

_APPENDS = {"language": "javascript", "code": "require('fs').appendFileSync('0/0', 'x')"}


async def targets() -> AsyncIterator[Target]:
    async with open_rig() as rig:
        yield await _among_many_files(rig)
        yield await _with_a_long_history(rig)
        yield await _among_many_workspaces(rig)
    async with open_rig() as rig:
        async for target in _with_a_large_file(rig):
            yield target


async def _append(rig: Rig, workspace: str) -> None:
    assert (await rig.client.run(_APPENDS, workspace=workspace)).commit


async def _among_many_files(rig: Rig) -> Target:
    for name, count in (("few", 10), ("many", 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "0").mkdir()
            for number in range(count):
                Path(folder, "0", str(number)).write_text("x")
            await rig.client.workspace(name).put(folder)
    many, few = await medians(
        5, 40, lambda: timed_ms(_append(rig, "many")), lambda: timed_ms(_append(rig, "few"))
    )
    return ratio("A one-file commit among 100,000 files / among 10", many, few, "ms", at_most=1.5)


async def _with_a_long_history(rig: Rig) -> Target:
    """The commits are made through the store itself, so no worker has read any of them."""
    await rig.client.workspace("long").write("0/0", "")
    home = Path(psutil.Process(rig.pid).environ()["TWOLANE_HOME"])
    password = msgspec.json.decode((home / "identity.json").read_bytes())["service_password"]
    url = f"nats://{SERVICE_USER}:{password}@{rig.url.rpartition('@')[2]}"
    async with open_storage(url, "benchmark", accounts=True) as storage:
        workspace = storage.store.workspace("long")
        for version in range((await workspace.version()).number, 100_000):
            entry = Entry(Kind.FILE, Content(6, b"%06d" % version))
            effect = Effect.ADDED if version <= 1000 else Effect.MODIFIED
            edits = [Edit(f"0/{1 + version % 1000}", effect, entry)]
            author, key = Author("admin"), uuid.uuid4().hex
            await workspace.end(Ending(key=key, author=author, base_version=version, edits=edits))
    seconds = await timed_ms(_append(rig, "long")) / 1000
    return Target("Seconds for a worker's first job after 100,000 commits", seconds, at_most=3)


async def _among_many_workspaces(rig: Rig) -> Target:
    (before,) = await medians(1, 200, lambda: timed_ms(_append(rig, "few")))
    names = iter(range(10_000))

    async def keep_making() -> None:
        for number in names:
            job = {"language": "javascript", "code": "require('fs').writeFileSync('f', '')"}
            assert (await rig.client.run(job, workspace=f"w{number}")).commit

    await asyncio.gather(*(keep_making() for _ in range(32)))
    assert len(await rig.client.workspaces()) > 10_000
    (after,) = await medians(1, 200, lambda: timed_ms(_append(rig, "few")))
    return ratio("A commit among 10,000 workspaces / among 3", after, before, "ms")


async def _with_a_large_file(rig: Rig) -> AsyncIterator[Target]:
    service = psutil.Process(rig.pid)
    (server,) = (each for each in service.children() if "nats" in each.name())
    processes = {"client": psutil.Process(), "gateway": service, "nats-server": server}
    peaks = dict.fromkeys(processes, 0.0)

    async def watch() -> None:
        while True:
            for name, process in processes.items():
                peaks[name] = max(peaks[name], process.memory_info().rss / 1e6)
            await asyncio.sleep(0.05)

    with tempfile.TemporaryDirectory() as folder:
        source, copy = Path(folder, "in"), Path(folder, "out")
        with source.open("wb") as file:
            file.writelines(os.urandom(1 << 20) for _ in range(1024))
        watching, workspace = asyncio.create_task(watch()), rig.client.workspace("large")
        in_ms = await timed_ms(workspace.put(source))
        out_ms = await timed_ms(workspace.get("in", copy))
        watching.cancel()
        assert copy.stat().st_size == 1 << 30
    detail = f"{in_ms / 1000:.1f} s in, {out_ms / 1000:.1f} s out"
    for name, peak in peaks.items():
        yield Target(f"A 1 GB file in and out: the {name}'s MB", peak, detail, at_most=300)
