"""Accepts the jobs of a principal whose quota can refuse them.

Such a principal's stream does not listen on `jobs.>`. The gateway does, and answers as JetStream
would. Everyone else's jobs are stored with no gateway in their way.
"""

import time
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from router.control import cancellations_subject
from router.principal import CONSUMER, Principal
from router.requests import answer_requests
from router.storage_meter import StorageMeter
from twolane import ServiceError
from twolane._connection import QUOTA_CODES, request

_COUNT_EVERY_S = 0.5
_COUNT_WHEN_FULL_EVERY_S = 0.02
_STATUS_BY_CODE = {code: status for status, code in QUOTA_CODES.items()}


class Doorkeeper:
    def __init__(self, principal: Principal, meter: StorageMeter, tasks: TaskGroup) -> None:
        self._principal = principal
        self._meter = meter
        self._tasks = tasks
        self._subscriptions: list[Subscription] = []
        # A job that ended while it waited keeps its place in a queue until a worker gets to it.
        self._ended_places = {queue: set[int]() for queue in (principal.jobs, principal.heavy)}
        self._queued = 0  # when last counted, and those accepted here since
        self._arriving = 0
        self._counted_at = 0.0
        self._counting = anyio.Lock(fast_acquire=True)

    async def follow_quota(self) -> None:
        principal = self._principal
        connection = principal.jobs.connection
        if principal.is_guarded and not self._subscriptions:
            jobs = principal.public("jobs.>")
            self._subscriptions = [
                await answer_requests(connection, jobs, self._answer, self._tasks),
                await connection.subscribe(cancellations_subject(principal), cb=self._note_ending),
            ]
        while self._subscriptions and not principal.is_guarded:
            await self._subscriptions.pop().unsubscribe()

    async def _note_ending(self, message: Msg) -> None:
        principal, sequence = self._principal, int(message.data)
        if not principal.key.quota.queued:
            return
        self._ended_places[principal.jobs].add(sequence)
        with suppress(ServiceError):
            if pointer := await principal.heavy.last(principal.private("heavy", sequence)):
                self._ended_places[principal.heavy].add(pointer.seq)

    async def _answer(self, job_id: str, data: bytes) -> object:
        principal = self._principal
        try:
            await self._check_queue()
            self._arriving += 1
            try:
                await self._meter.admit(len(data))
                reply = await self._store(job_id, data)
                self._queued += b'"error"' not in reply
                return reply
            finally:
                self._arriving -= 1
        except ServiceError as refusal:
            # A job that was accepted before must hear so, however full the queue is now.
            if await principal.jobs.last(principal.public(f"jobs.{job_id}")):
                return await self._store(job_id, data)
            status = _STATUS_BY_CODE.get(refusal.code, 503)
            return {"error": {"code": status, "description": refusal.message}}

    async def _store(self, job_id: str, data: bytes) -> bytes:
        subject = self._principal.private("door", job_id)
        return (await request(self._principal.jobs.connection, subject, data)).data

    async def _check_queue(self) -> None:
        if not (most := self._principal.key.quota.queued):
            return
        async with self._counting:
            seems_full = self._queued + self._arriving >= most
            stale_after_s = _COUNT_WHEN_FULL_EVERY_S if seems_full else _COUNT_EVERY_S
            if time.monotonic() - self._counted_at > stale_after_s:
                before = self._queued
                counted = await self._count()
                self._queued += counted - before  # what arrived meanwhile may not be in the count
                self._counted_at = time.monotonic()
        if self._queued + self._arriving >= most:
            raise ServiceError(
                "queue_full",
                f"{self._principal.name} may have {most:,} jobs waiting, and has that many, so "
                "this one was not accepted. Send it again later: its id is still free.",
            )

    async def _count(self) -> int:
        waiting = 0
        for queue, ended in self._ended_places.items():
            if consumer := await queue.consumer(CONSUMER):
                ended -= {place for place in ended if place <= consumer.delivered.stream_seq}
                waiting += max(consumer.num_pending - len(ended), 0)
        return waiting
