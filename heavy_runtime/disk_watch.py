"""How much a running program has written, by the engine's figure and the agent's together."""

import time
from contextlib import suppress

import anyio

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLost
from heavy_runtime.container import Container
from twolane import ServiceError

_POLL_S = 0.25
_LONGEST_REST_S = 8


class DiskWatch:
    def __init__(self, container: Container) -> None:
        self._container = container
        self._bytes_before = self._bytes_now = 0
        self._agent_sees_all = True

    def take(self, measurement: bytes) -> None:
        if len(measurement) != frames.MEASUREMENT.size:
            raise AgentLost("its agent sent a malformed measurement")
        measured = frames.MEASUREMENT.unpack(measurement)
        self._bytes_before, self._bytes_now, self._agent_sees_all = measured

    async def grown_past(self, most_bytes: int) -> None:
        took_s = 0.0
        while True:
            # Measuring walks the container's files, so many files are measured less often.
            await anyio.sleep(max(_POLL_S, min(4 * took_s, _LONGEST_REST_S)))
            began = time.monotonic()
            with suppress(ServiceError):  # the relay notices if the engine has gone
                if await self._grown_bytes() > most_bytes:
                    return
            took_s = time.monotonic() - began

    async def _grown_bytes(self) -> int:
        elsewhere = await self._container.written_bytes()
        now = self._bytes_now if self._agent_sees_all else await self._container.checkout_bytes()
        return elsewhere + max(0, now - self._bytes_before)
