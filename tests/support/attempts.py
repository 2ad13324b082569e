"""Drives a lane directly, without the router."""

import asyncio
import uuid

from msgspec.structs import replace

from router.egress import Egress
from router.environment import BASE_ENVIRONMENT
from router.hosts import HostRule
from router.lane import MAIN_FILES, Attempt, Budget, Program
from twolane import Job
from workspace.entry import Entry, Kind
from workspace.record import Author
from workspace.workspace import Ending

BUDGET = Budget(timeout_s=60, cpu_ms=30_000, memory_bytes=128 << 20, write_bytes=128 << 20, cpus=2)


class Captured:
    def __init__(self):
        self.streams = {"stdout": bytearray(), "stderr": bytearray()}
        self._loop = asyncio.get_running_loop()
        self.began = asyncio.Event()

    def write(self, stream, data):
        self.streams[stream] += data
        self._loop.call_soon_threadsafe(self.began.set)

    @property
    def stdout(self):
        return self.streams["stdout"].decode(errors="replace")

    @property
    def stderr(self):
        return self.streams["stderr"].decode(errors="replace")


async def entry_of(store, value):
    if value is None or isinstance(value, Entry):
        return value
    data = value.encode() if isinstance(value, str) else value
    return Entry(Kind.FILE, await store.blobs.write(data))


async def commit(store, name, changes):
    """Commit paths to text, bytes, an `Entry` or None, and return the new snapshot."""
    workspace = store.workspace(name)
    base = await workspace.snapshot()
    entries = {path: await entry_of(store, value) for path, value in changes.items()}
    edits = await workspace.edits_for(entries, base.base)
    key = uuid.uuid4().hex
    await workspace.end(Ending(key=key, author=Author("t"), base_version=base.version, edits=edits))
    return await workspace.snapshot()


async def attempt_for(store, language, code=None, *, committed=None, budget=None, **fields):
    """An attempt in a new workspace that holds `committed`. `budget` overrides `BUDGET`."""
    job = Job(**{"language": language, "code": code, "workspace": uuid.uuid4().hex, **fields})
    if committed:
        await commit(store, job.workspace, committed)
    files = {path: await entry_of(store, text) for path, text in job.files.items()}
    snapshot = await store.snapshot(job.workspace, job.at, files)
    if job.file:
        source = await store.blobs.read(snapshot.entry(job.file).content)
        program = Program(path=job.file, source=source, inline=False)
    else:
        program = Program(path=MAIN_FILES[language], source=code.encode(), inline=True)
    hosts = [HostRule.parse(each) for each in job.allow_hosts or ()]
    return Attempt(
        job=job,
        program=program,
        env=BASE_ENVIRONMENT | job.env,
        snapshot=snapshot,
        keeps_changes=True,
        budget=replace(BUDGET, **(budget or {})),
        egress=Egress(hosts, allowed_private=hosts),  # its mock servers are on loopback
        output=Captured(),
        cancelled=asyncio.Future(),
    )
