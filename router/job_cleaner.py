"""Drops old jobs with their results and output. A job that has not ended is never dropped."""

import logging
import time
from contextlib import aclosing

import anyio
import msgspec
from msgspec.structs import replace

from router.accepted import Accepted
from router.journey import Handover
from router.principal import CONSUMER, Principal
from router.storage import Storage
from twolane import ServiceError
from twolane._job import is_name
from workspace.stream import Message, Stream

_log = logging.getLogger("twolane")
_EVERY_S = 600
_BATCH = 1000
_UPLOADED_BEFORE_JOB_S = 300  # a large job's blob is a little older than the job


async def clean_for_ever(storage: Storage, keep_s: float, keep_bytes: int) -> None:
    while True:
        try:
            await clean(storage, keep_s, keep_bytes)
        except ServiceError as error:
            _log.warning("Old jobs were not dropped this time: %s", error)
        await anyio.sleep(_EVERY_S)


async def clean(storage: Storage, keep_s: float, keep_bytes: int) -> None:
    # Ended, and then entered in the audit log: only such jobs may go.
    ended_before = {each: await first_unfinished(each) for each in storage.principals}
    for principal in ended_before:
        await storage.audit.take_in_results(principal)
    await storage.audit.trim()
    attachments = storage.attachments.blobs.chunks
    streams = [attachments, *(each for p in storage.principals for each in (p.jobs, p.results))]
    used = sum([(await stream.state()).bytes for stream in streams])
    share_to_drop = max(0, 1 - keep_bytes / used) if used else 0
    oldest_kept_s = min(
        [
            await _drop_jobs(each, time.time() - keep_s, share_to_drop, limit)
            for each, limit in ended_before.items()
        ]
    )
    await _drop_before(storage.marks, oldest_kept_s)
    await _drop_before(attachments, oldest_kept_s - _UPLOADED_BEFORE_JOB_S)


async def _drop_jobs(principal: Principal, before_s: float, share: float, limit: int) -> float:
    """Returns when the oldest job that remains was accepted."""
    now, state = time.time(), await principal.jobs.state()
    wanted = max(
        await principal.jobs.first_since(before_s), state.first_seq + int(state.messages * share)
    )
    first_kept = min(wanted, limit)
    if state.messages and first_kept > state.first_seq:
        batch: list[Message] = []
        replay = principal.jobs.replay(principal.public("jobs.>"), state.first_seq, first_kept - 1)
        async with aclosing(replay) as jobs:
            async for job in jobs:
                batch.append(replace(job, data=b""))
                if len(batch) == _BATCH or job.seq == first_kept - 1:
                    await _drop_batch(principal, batch)
                    batch = []
    oldest = await principal.jobs.first_from(1)
    return oldest.time.timestamp() if oldest else now


async def _drop_batch(principal: Principal, jobs: list[Message]) -> None:
    """Results first: one that outlived its job would be taken for that of the id's next job."""
    await _drop_before(principal.results, jobs[-1].time.timestamp())  # none is older than its job
    for job in jobs:
        job_id = Accepted.stored_as(principal, job).id
        if is_name(job_id) and await principal.result(job_id):
            await principal.results.purge(subject=principal.private("result", job_id))
    await principal.jobs.purge(before=jobs[-1].seq + 1)


async def first_unfinished(principal: Principal) -> int:
    # In this order, as a job is in the heavy queue before it leaves the other.
    first = await principal.jobs.ack_floor(CONSUMER) + 1
    async for pointer in principal.heavy.scan():
        first = min(first, msgspec.json.decode(pointer.data, type=Handover).sequence)
    return first


async def _drop_before(stream: Stream, time_s: float) -> None:
    if (first_kept := await stream.first_since(time_s)) > 1:
        await stream.purge(before=first_kept)
