"""Drops old jobs with their results and output. A job that has not ended is never dropped."""

import logging
import time

import anyio
import msgspec

from router.journey import Handover
from router.principal import CONSUMER, Principal
from router.storage import Storage
from twolane import ServiceError
from workspace.stream import Stream

_log = logging.getLogger("twolane")
_EVERY_S = 600
_UPLOADED_BEFORE_JOB_S = 3600  # a large job's blob is a little older than the job


async def clean_for_ever(storage: Storage, keep_s: float, keep_bytes: int) -> None:
    while True:
        try:
            await clean(storage, keep_s, keep_bytes)
        except ServiceError as error:
            _log.warning("Old jobs were not dropped this time: %s", error)
        await anyio.sleep(_EVERY_S)


async def clean(storage: Storage, keep_s: float, keep_bytes: int) -> None:
    attachments = storage.attachments.blobs.chunks
    streams = [attachments, *(each for p in storage.principals for each in (p.jobs, p.results))]
    used = sum([(await stream.state()).bytes for stream in streams])
    share_to_drop = max(0, 1 - keep_bytes / used) if used else 0
    oldest_kept_s = min(
        [await _drop_jobs(each, time.time() - keep_s, share_to_drop) for each in storage.principals]
    )
    await _drop_before(storage.marks, oldest_kept_s)
    await _drop_before(attachments, oldest_kept_s - _UPLOADED_BEFORE_JOB_S)


async def _drop_jobs(principal: Principal, before_s: float, share: float) -> float:
    """Returns when the oldest job that remains was accepted."""
    now, state = time.time(), await principal.jobs.state()
    wanted = max(
        await _first_since(principal.jobs, before_s), state.first_seq + int(state.messages * share)
    )
    if (first_kept := min(wanted, await _first_unfinished(principal))) > max(state.first_seq, 1):
        await principal.jobs.purge(before=first_kept)
    oldest = await principal.jobs.first_from(1)
    oldest_s = oldest.time.timestamp() if oldest else now
    await _drop_before(principal.results, oldest_s)  # no result is older than its job
    return oldest_s


async def _first_unfinished(principal: Principal) -> int:
    # In this order, as a job is in the heavy queue before it leaves the other.
    first = await principal.jobs.ack_floor(CONSUMER) + 1
    position = 1
    while pointer := await principal.heavy.first_from(position):
        first = min(first, msgspec.json.decode(pointer.data, type=Handover).sequence)
        position = pointer.seq + 1
    return first


async def _drop_before(stream: Stream, time_s: float) -> None:
    if (first_kept := await _first_since(stream, time_s)) > 1:
        await stream.purge(before=first_kept)


async def _first_since(stream: Stream, time_s: float) -> int:
    state = await stream.state()
    low, high = max(state.first_seq, 1), state.last_seq + 1
    while low < high:
        middle = (low + high) // 2
        message = await stream.first_from(middle)
        if message and message.time.timestamp() < time_s:
            low = message.seq + 1
        else:
            high = middle
    return low
