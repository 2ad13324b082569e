"""The tunnels that share the container's stdio."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from .. import frames, host

_PIECE_BYTES = 64 * 1024
_TICK_S = 5
_MOST_SILENT_TICKS = 24  # counted, since a clock would go on while the machine sleeps


class Tunnel:
    def __init__(self, number: int) -> None:
        self.number = number
        self._received = bytearray()
        self._credit = frames.TUNNEL_WINDOW_BYTES
        self._finished = False
        self._changed = asyncio.Event()

    def take(self, kind: int, amount: int, data: bytes) -> None:
        self._received += data
        self._credit += amount
        self._finished |= kind == frames.FINISHED
        self._changed.set()

    async def read(self, most: int = _PIECE_BYTES) -> bytes:
        """Nothing at the end."""
        while not (self._received or self._finished):
            await self._change()
        if data := bytes(self._received[:most]):
            del self._received[:most]
            self.tell(frames.CREDIT, len(data))
        return data

    async def write(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            while not self._credit:
                await self._change()
            piece, unsent = unsent[: self._credit], unsent[self._credit :]
            self._credit -= len(piece)
            self.tell(frames.BYTES, 0, bytes(piece))

    def tell(self, kind: int, amount: int = 0, data: bytes = b"") -> None:
        host.send(kind, frames.TUNNEL.pack(self.number, amount) + data)

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()


Serve = Callable[[Tunnel], Coroutine[Any, Any, None]]


class Link:
    def __init__(self, serve_call: Serve) -> None:
        self._serve_call = serve_call
        self._open: dict[int, tuple[Tunnel, asyncio.Task[None]]] = {}
        self._room = asyncio.Semaphore(frames.MAX_TUNNELS)
        self._count = 0
        self._silent_ticks = 0
        self._awake = asyncio.Event()
        self._parting: asyncio.Task[None] | None = None

    async def serve(self) -> None:
        """Until the host falls silent without having said that it would."""
        asyncio.get_running_loop().add_reader(host.INPUT, self._receive)
        while self._silent_ticks < _MOST_SILENT_TICKS:
            await asyncio.sleep(_TICK_S)
            self._silent_ticks += not self._parting

    async def reach_proxy(self, serve: Serve) -> None:
        async with self._room:
            await self._awake.wait()
            self._count = (self._count + 1) % frames.FIRST_CALL
            tunnel = Tunnel(self._count)
            tunnel.tell(frames.OPENED)
            await asyncio.wait([self._start(tunnel, serve)])

    def _receive(self) -> None:
        kind, payload = host.receive()
        self._silent_ticks = 0
        if kind == frames.HELLO:
            self._parting = None
            self._awake.set()
            host.send(frames.HELLO)
        elif kind == frames.STOP:
            self._awake.clear()
            self._parting = asyncio.create_task(self._part())
        else:
            number, amount = frames.TUNNEL.unpack_from(payload)
            if kind == frames.OPENED:
                self._start(Tunnel(number), self._serve_call)
            elif number in self._open:  # else it crossed with our closing
                tunnel, task = self._open[number]
                tunnel.take(kind, amount, payload[frames.TUNNEL.size :])
                if kind == frames.CLOSED and number >= frames.FIRST_CALL:
                    task.cancel()
                elif kind == frames.CLOSED:  # what the proxy sent before is still to be passed on
                    tunnel.take(frames.FINISHED, 1 << 62, b"")

    def _start(self, tunnel: Tunnel, serve: Serve) -> asyncio.Task[None]:
        def close(_: object) -> None:
            del self._open[tunnel.number]
            tunnel.tell(frames.CLOSED)

        task = asyncio.create_task(serve(tunnel))
        task.add_done_callback(close)
        self._open[tunnel.number] = tunnel, task
        return task

    async def _part(self) -> None:
        """After DONE nothing is sent until the next HELLO, which may be another worker's."""
        while self._open:
            tasks = [task for _, task in self._open.values()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        host.send(frames.DONE)
