"""What a running sandbox uses, against its budget."""

import time
from collections import deque

import anyio

from router.budgets import excess
from router.lane import Budget
from router.sandboxes.box import Box
from twolane import Status
from twolane._sandbox_types import SandboxMetric

_EVERY_S = 2
_KEPT = 1800


class Meter:
    def __init__(self, box: Box, budget: Budget, cpu_ms: float) -> None:
        self.cpu_ms = cpu_ms
        self.metrics: deque[SandboxMetric] = deque(maxlen=_KEPT)
        self.may_have_written = False
        self._box = box
        self._budget = budget
        self._read_at = time.monotonic()
        self._disk_bytes = 0
        self._disk_due_at = 0.0

    async def read(self) -> None:
        reading, now = await self._box.measure(), time.monotonic()
        used_ms = max(0, reading.cpu_ms - self.cpu_ms)
        share = used_ms / 1000 / max(now - self._read_at, 0.1) / self._budget.cpus
        self.cpu_ms, self._read_at = self.cpu_ms + used_ms, now
        self.may_have_written |= used_ms > 5
        self.metrics.append(
            SandboxMetric(
                time_s=time.time(),
                cpu_share=round(min(share, 1), 4),
                memory_bytes=reading.memory_bytes,
                disk_bytes=self._disk_bytes,
            )
        )

    async def until_excess(self) -> str:
        """Returns what it did, as a clause. Its asking is also the box's sign that we live."""
        budget = self._budget
        while True:
            await anyio.sleep(_EVERY_S)
            await self.read()
            if budget.cpu_ms and self.cpu_ms > budget.cpu_ms:
                return excess(Status.CPU_EXCEEDED, budget) or ""
            if self.may_have_written and (began := time.monotonic()) >= self._disk_due_at:
                self.may_have_written = False
                self._disk_bytes = await self._box.written_bytes()
                # Measuring walks its files, so many files are measured less often.
                self._disk_due_at = began + min(10 * (time.monotonic() - began), 60)
                if self._disk_bytes > budget.write_bytes:
                    return excess(Status.DISK_EXCEEDED, budget) or ""
