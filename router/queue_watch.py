"""Ends the jobs whose `queue_s` passes before any worker takes them."""

import heapq
import time
from collections.abc import Mapping
from contextlib import aclosing, suppress

import anyio
import msgspec

from router.accepted import Accepted
from router.job_desk import JobDesk
from router.journey import Handover
from router.principal import CONSUMER, Principal
from router.profiles import Profile, queue_s_of
from router.results import waited_too_long
from router.storage import Storage
from twolane import ServiceError, Status
from workspace.stream import Message, Stream

_LOOK_EVERY_S = 0.5
_LOOK_IF_EMPTY_EVERY_S = 1


class QueueWatch:
    """It reads only jobs that have waited since its last look, so a short queue costs nothing."""

    def __init__(
        self, storage: Storage, principal: Principal, queue: Stream, profiles: Mapping[str, Profile]
    ) -> None:
        self._desk = JobDesk(storage, principal)
        self._principal = principal
        self._queue = queue
        self._profiles = profiles
        self._any_job_may_expire = any(
            each.limits.queue_s or each.max_limits.queue_s for each in profiles.values()
        )
        self._read_through = 0
        self._seen_through = 0
        # The deadline, the place in this queue, and the place among the jobs.
        self._deadlines: list[tuple[float, int, int]] = []

    async def watch_for_ever(self) -> None:
        while True:
            waiting = False
            with suppress(ServiceError):
                waiting = await self._look()
            await anyio.sleep(_LOOK_EVERY_S if waiting else _LOOK_IF_EMPTY_EVERY_S)

    async def _look(self) -> bool:
        consumer = await self._queue.consumer(CONSUMER)
        if not (consumer and consumer.num_pending):
            self._deadlines.clear()
            return False
        taken_through = consumer.delivered.stream_seq
        await self._read(max(self._read_through, taken_through) + 1, self._seen_through)
        self._seen_through = (await self._queue.state()).last_seq
        while self._deadlines and self._deadlines[0][0] <= time.time():
            _, place, sequence = self._deadlines[0]
            if not await self._is_taken(place):  # if it is, its worker minds the deadline
                await self._expire(sequence)
            heapq.heappop(self._deadlines)
        return True

    async def _read(self, first: int, last: int) -> None:
        if first > last:
            return
        async with aclosing(self._queue.replay(">", first, last)) as waiting:
            async for message in waiting:
                deadline_s, sequence = await self._deadline_of(message)
                if deadline_s:
                    heapq.heappush(self._deadlines, (deadline_s, message.seq, sequence))
                self._read_through = message.seq

    async def _deadline_of(self, message: Message) -> tuple[float | None, int]:
        if self._queue is self._principal.heavy:
            handover = msgspec.json.decode(message.data, type=Handover)
            return handover.start_by_s, handover.sequence
        # JSON can spell a name with escapes. Such a job ends when a worker gets to it.
        if self._any_job_may_expire or b"queue_s" in message.data or b'"blob"' in message.data[:20]:
            accepted = Accepted.stored_as(self._principal, message)
            job = await self._desk.job_of(accepted)
            if job and (queue_s := queue_s_of(job, self._profiles)):
                return accepted.time_s + queue_s, message.seq
        return None, message.seq

    async def _is_taken(self, place: int) -> bool:
        consumer = await self._queue.consumer(CONSUMER)
        return consumer is None or place <= consumer.delivered.stream_seq

    async def _expire(self, sequence: int) -> None:
        if stored := await self._principal.jobs.at(sequence):
            accepted = Accepted.stored_as(self._principal, stored)
            job = await self._desk.job_of(accepted)
            error = waited_too_long(queue_s_of(job, self._profiles) if job else None)
            await self._desk.end_queued(accepted, job, Status.TIMED_OUT, error)
