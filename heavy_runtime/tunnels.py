"""The host's end of the byte streams that share a container's stdio."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import ByteStream, TaskGroup

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLink, AgentLost

FRAMES = (frames.OPENED, frames.BYTES, frames.CREDIT, frames.FINISHED, frames.CLOSED)
_MOST_CLOSING = 4 * frames.MAX_TUNNELS  # each holds a task until the agent has taken its CLOSED


class Tunnels:
    def __init__(
        self, link: AgentLink, tasks: TaskGroup, serve: Callable[[ByteStream], Awaitable[None]]
    ) -> None:
        self._link = link
        self._tasks = tasks
        self._serve = serve
        self._open: dict[int, _Tunnel] = {}  # by the agent, from the container's loopback
        self._calls: dict[int, _Tunnel] = {}
        self._count = 0
        self._closing = 0
        self._is_cut = False

    @asynccontextmanager
    async def call(self) -> AsyncIterator[ByteStream]:
        if self._is_cut:
            raise AgentLost("it was stopped")
        self._count += 1
        number = frames.FIRST_CALL + self._count % frames.FIRST_CALL
        self._calls[number] = tunnel = _Tunnel(self._link, number)
        try:
            await tunnel.tell(frames.OPENED)
            yield tunnel
        finally:
            del self._calls[number]
            if not tunnel.closed:
                with anyio.move_on_after(1, shield=True):
                    await tunnel.aclose()

    def cut(self) -> None:
        """No more frames will come."""
        self._is_cut = True
        for tunnel in self._calls.values():
            tunnel.take(frames.CLOSED, 0, b"")

    def take(self, kind: int, payload: bytes) -> None:
        """Never waits, so one stalled connection holds up neither the others nor the output."""
        if len(payload) < frames.TUNNEL.size:
            raise AgentLost("its agent sent a malformed frame")
        number, amount = frames.TUNNEL.unpack_from(payload)
        if kind == frames.OPENED:
            if number in self._open or len(self._open) >= frames.MAX_TUNNELS:
                raise AgentLost("its agent opened too many connections")
            if self._closing > _MOST_CLOSING:
                raise AgentLost("its agent opens connections, but has stopped reading")
            self._open[number] = _Tunnel(self._link, number)
            self._tasks.start_soon(self._see_through, number)
        elif tunnel := self._open.get(number) or self._calls.get(number):
            tunnel.take(kind, amount, payload[frames.TUNNEL.size :])

    async def _see_through(self, number: int) -> None:
        tunnel = self._open[number]
        with tunnel.in_use:
            await self._serve(tunnel)
        del self._open[number]
        self._closing += 1
        await tunnel.aclose()
        self._closing -= 1


class _Tunnel(ByteStream):
    def __init__(self, link: AgentLink, number: int) -> None:
        self.in_use = anyio.CancelScope()
        self.closed = False  # by the agent
        self._link = link
        self._number = number
        self._unread = bytearray()
        self._credit = frames.TUNNEL_WINDOW_BYTES
        self._finished = False
        self._changed = anyio.Event()

    def take(self, kind: int, amount: int, data: bytes) -> None:
        if kind == frames.BYTES and data:
            self._unread += data
            if len(self._unread) > frames.TUNNEL_WINDOW_BYTES:
                raise AgentLost("its agent sent more than there was room for")
        elif kind == frames.CREDIT:
            self._credit = min(self._credit + amount, frames.TUNNEL_WINDOW_BYTES)
        elif kind == frames.FINISHED:
            self._finished = True
        elif kind == frames.CLOSED:
            self.closed = self._finished = True
            self.in_use.cancel()
        self._changed.set()
        self._changed = anyio.Event()

    async def receive(self, max_bytes: int = 65536) -> bytes:
        while not self._unread:
            if self._finished:
                raise anyio.EndOfStream
            await self._changed.wait()
        piece = bytes(self._unread[:max_bytes])
        del self._unread[:max_bytes]
        if not self.closed:
            await self.tell(frames.CREDIT, len(piece))
        return piece

    async def send(self, item: bytes) -> None:
        while item:
            while not (self._credit or self.closed):
                await self._changed.wait()
            if self.closed:
                raise anyio.BrokenResourceError
            piece, item = item[: self._credit], item[self._credit :]
            self._credit -= len(piece)
            await self.tell(frames.BYTES, 0, piece)

    async def send_eof(self) -> None:
        await self.tell(frames.FINISHED)

    async def aclose(self) -> None:
        await self.tell(frames.CLOSED)

    async def tell(self, kind: int, amount: int = 0, data: bytes = b"") -> None:
        with suppress(AgentLost):  # whoever reads the agent's frames finds out too
            await self._link.send(kind, frames.TUNNEL.pack(self._number, amount) + data)
