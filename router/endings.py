"""Ends a job exactly once, however many processes try.

A job that may commit ends on its workspace's log, and its result is a copy of that record. Any
other job ends by the write-once result itself.
"""

import logging
import time
from functools import partial

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from router.accepted import Accepted
from router.metrics import count_ending
from router.storage import Storage
from twolane import Job, Result
from workspace.entry import Content, Reads
from workspace.record import Author, Edit
from workspace.stream import Taken
from workspace.workspace import Clash, Ended, Ending, Workspace

_log = logging.getLogger("twolane")
_encode = msgspec.json.Encoder().encode
_decode_result = msgspec.json.Decoder(Result).decode
_decode_note = msgspec.msgpack.Decoder(Content).decode


class Writes(Struct, frozen=True, kw_only=True):
    base_version: int = 0
    life: int | None = None
    edits: list[Edit] = []
    reads: Reads = field(default_factory=Reads)
    set_aside: bool = False
    cached: list[str] = []
    can_wait: bool = False


def log_of(job: Job | None, storage: Storage) -> Workspace | None:
    """It follows from the stored job alone, so that every process looks in the same place."""
    if job is None or job.workspace is None or job.at is not None or job.commit == "never":
        return None
    return storage.store.workspace(job.workspace)


async def end_job(
    storage: Storage,
    accepted: Accepted,
    job: Job | None,
    result: Result,
    writes: Writes | None = None,
) -> Clash | None:
    """Unless the writes clash, the job has ended on return: with this result or an earlier one."""
    encoded = _encode(result)
    workspace = log_of(job, storage)
    if workspace is None:
        await _store_result(accepted, result, encoded)
        return None
    note = msgspec.msgpack.encode(await storage.attachments.blobs.write(encoded))
    author = Author(accepted.principal.name, accepted.id, result.lane, result.labels)
    details = msgspec.structs.asdict(writes) if writes else {}
    has_result = partial(accepted.principal.result, accepted.id)
    ended = await workspace.end(
        Ending(
            key=accepted.key,
            author=author,
            note=note,
            since_s=accepted.time_s,
            has_ended=has_result,
            **details,
        )
    )
    if isinstance(ended, Clash):
        return ended
    await _copy_result(storage, accepted, ended, result if ended.note in (note, b"") else None)
    return None


async def has_ended(storage: Storage, accepted: Accepted, job: Job | None) -> bool:
    """Also supplies the result of a job whose worker died between its record and the copy."""
    if await accepted.principal.result(accepted.id):
        return True
    workspace = log_of(job, storage)
    if workspace and (ended := await workspace.ended(accepted.key, accepted.time_s)) and ended.note:
        await _copy_result(storage, accepted, ended, None)
        return True
    return False


async def _copy_result(
    storage: Storage, accepted: Accepted, ended: Ended, result: Result | None
) -> None:
    result = result or _decode_result(
        await storage.attachments.blobs.read(_decode_note(ended.note))
    )
    result = replace(result, commit=ended.commit)
    await _store_result(accepted, result, _encode(result))


async def _store_result(accepted: Accepted, result: Result, encoded: bytes) -> None:
    principal = accepted.principal
    try:
        await principal.results.append(principal.private("result", accepted.id), encoded)
    except Taken:
        return
    latency_s = time.time() - accepted.time_s
    count_ending(result, latency_s)
    if _log.isEnabledFor(logging.INFO):
        fields = {"principal": principal.name, "job": accepted.id, "status": result.status}
        figures = {"latency_ms": round(latency_s * 1000, 1), "cpu_ms": result.usage.cpu_ms}
        _log.info("The job ended.", extra={"fields": fields | {"lane": result.lane} | figures})
