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


class Pacing:
    def __init__(self, connection: Connection) -> None:
        self._stream = Stream(connection, "TWOLANE_PACE")
        self._booking = defaultdict[str, anyio.Lock](anyio.Lock)

    async def ensure(self) -> None:
        await self._stream.ensure("_twolane.v1.pace.>", max_msgs_per_subject=1)

    async def wait_for_slot(self, principal: Principal, rate: float) -> None:
        async with self._booking[principal.name]:
            start_s = await self._book(principal.private("pace", "due"), 1 / rate)
        await anyio.sleep(max(start_s - time.time(), 0))

    async def forget(self, principal: Principal) -> None:
        """What was booked at an old rate should not hold up jobs under a new one."""
        await self._stream.purge(subject=principal.private("pace", "due"))

    async def _book(self, subject: str, interval_s: float) -> float:
        while True:
            last = await self._stream.last(subject)
            due_s = max(float(last.data) if last else 0, time.time())
            following = repr(due_s + interval_s).encode()
            try:
                await self._stream.append(subject, following, after=last.seq if last else 0)
            except Taken:
                continue
            return due_s - max(_BURST_S - interval_s, 0)
