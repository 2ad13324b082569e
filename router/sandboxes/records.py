"""What is stored of each sandbox and snapshot, so that any process can answer for it."""

import time
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace
from nats.aio.client import Client as Connection

from router.sandboxes.box import Remains
from twolane import RequestError
from twolane._sandbox_types import SandboxInfo, SandboxSpec, SnapshotInfo
from workspace.record import decode_stamped, encode
from workspace.stream import Message, Stream, Taken

_SUBJECT = "_twolane.v1.sandboxes"
_LOST_KEPT_S = 24 * 3600


class Progress(Struct, kw_only=True):
    """How far a sandbox and its workspace are in step."""

    steps: int = 0
    version: int = 0  # that it holds
    life: int = 0  # of the workspace, which a deletion ends
    missed: list[str] = []  # paths of that version for which an uncommitted file left no place
    cpu_ms: float = 0  # of its container, as far as it is in the audit log


class SandboxRecord(Struct, kw_only=True):
    format: int = 1
    spec: SandboxSpec
    info: SandboxInfo
    progress: Progress
    remains: Remains | None = None
    restarts: bool = False  # it was paused without its processes, so its start script runs again
    sequence: int = 0  # as it was last read or written

    def become_lost(self, because: str) -> None:
        version = self.progress.version
        lost = (
            f"The sandbox lost its container: {because}. Its files as of its last step are in the "
            f"workspace {self.info.workspace}, version {version}. Its processes, their memory, "
            "later changes and all that is not committed are gone."
        )
        expires_s = time.time() + (self.info.keep_paused_s or _LOST_KEPT_S)
        self.remains = None
        self.info = replace(
            self.info, state="lost", host=None, paused_as=None, lost=lost, expires_s=expires_s
        )


class SnapshotRecord(Struct, frozen=True, kw_only=True):
    format: int = 1
    info: SnapshotInfo
    spec: SandboxSpec  # of its sandbox
    host: str  # that has its image


class Records:
    def __init__(self, connection: Connection) -> None:
        self._stream = Stream(connection, "TWOLANE_SANDBOXES")

    async def ensure(self) -> None:
        await self._stream.ensure(f"{_SUBJECT}.>", max_msgs_per_subject=1)

    async def find(self, principal: str, sandbox_id: str) -> SandboxRecord | None:
        stored = await self._stream.last(f"{_SUBJECT}.{principal}.sandbox.{sandbox_id}")
        return _sandbox_in(stored) if stored else None

    async def all(self, principal: str) -> list[SandboxRecord]:
        stored = self._stream.scan(f"{_SUBJECT}.{principal}.sandbox.*")
        return [_sandbox_in(each) async for each in stored]

    async def save(self, principal: str, record: SandboxRecord) -> bool:
        """False if another process has changed it since it was read."""
        subject, data = f"{_SUBJECT}.{principal}.sandbox.{record.info.id}", encode(record)
        with suppress(Taken):
            record.sequence = await self._stream.append(subject, data, after=record.sequence)
            return True
        if (stored := await self._stream.last(subject)) and stored.data == data:  # on a retry
            record.sequence = stored.seq
            return True
        return False

    async def remove(self, principal: str, record: SandboxRecord) -> None:
        subject = f"{_SUBJECT}.{principal}.sandbox.{record.info.id}"
        await self._stream.purge(subject=subject, before=record.sequence + 1)

    async def snapshots(self, principal: str) -> list[SnapshotRecord]:
        stored = self._stream.scan(f"{_SUBJECT}.{principal}.snapshot.*")
        return [decode_stamped(each.data, SnapshotRecord) async for each in stored]

    async def snapshot(self, principal: str, id_or_name: str) -> SnapshotRecord:
        for each in reversed(await self.snapshots(principal)):
            if id_or_name in (each.info.id, each.info.name):
                return each
        raise RequestError("unknown_snapshot", f"There is no snapshot {id_or_name[:128]!r}.")

    async def save_snapshot(self, principal: str, record: SnapshotRecord) -> None:
        await self._stream.append(
            f"{_SUBJECT}.{principal}.snapshot.{record.info.id}", encode(record)
        )

    async def remove_snapshot(self, principal: str, snapshot_id: str) -> None:
        await self._stream.purge(subject=f"{_SUBJECT}.{principal}.snapshot.{snapshot_id}")


def lost_sandbox(info: SandboxInfo) -> RequestError:
    return RequestError("sandbox_lost", f"{info.lost} Resume it to go on in a new container.")


def paused_sandbox(info: SandboxInfo) -> RequestError:
    return RequestError("sandbox_paused", f"The sandbox {info.id} is paused. Resume it.")


def no_such_sandbox(sandbox_id: str) -> RequestError:
    return RequestError(
        "unknown_sandbox",
        f"There is no sandbox {sandbox_id[:60]!r}. If there was, "
        "`twolane audit --event sandbox` says how it ended.",
    )


def _sandbox_in(stored: Message) -> SandboxRecord:
    return replace(decode_stamped(stored.data, SandboxRecord), sequence=stored.seq)
