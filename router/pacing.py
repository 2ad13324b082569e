"""Holds a principal's jobs to its rate, across all workers.

One stored time says when the principal's next job is due. A worker books a start by moving it on,
with a conditional write.
"""

import time
from collections import defaultdict

import anyio
from nats.aio.client import Client as Connection

from router.principal import Principal
from workspace.stream import Stream, Taken

_BURST_S = 1  # after a quiet spell, this long's worth of jobs start at once
_LOOK_AT_RATE_EVERY_S = 0.5


class Pacing:
    def __init__(self, connection: Connection) -> None:
        self._stream = Stream(connection, "TWOLANE_PACE")
        self._booking = defaultdict[str, anyio.Lock](anyio.Lock)

    async def ensure(self) -> None:
        await self._stream.ensure("_twolane.v1.pace.>", max_msgs_per_subject=1)

    async def wait_for_slot(self, principal: Principal, start_by_s: float) -> None:
        """A slot after `start_by_s` is not booked, or jobs that never run would use up the rate."""
        while rate := principal.key.quota.rate:
            # Each rate has its own time, so that what was booked at an old one holds up no job.
            subject = principal.private("pace", repr(rate))
            async with self._booking[principal.name]:
                start_s = await self._book(subject, 1 / rate, start_by_s)
            while principal.key.quota.rate == rate:
                if (left_s := start_s - time.time()) <= 0:
                    return
                await anyio.sleep(min(left_s, _LOOK_AT_RATE_EVERY_S))

    async def _book(self, subject: str, interval_s: float, start_by_s: float) -> float:
        while True:
            last = await self._stream.last(subject)
            due_s = max(float(last.data) if last else 0, time.time())
            start_s = due_s - max(_BURST_S - interval_s, 0)
            if start_s < start_by_s:
                following = repr(due_s + interval_s).encode()
                try:
                    await self._stream.append(subject, following, after=last.seq if last else 0)
                except Taken:
                    continue
            return start_s
