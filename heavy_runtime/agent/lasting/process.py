"""One process that a caller started: its streams, its terminal and its end."""

import asyncio
import fcntl
import os
import signal
import struct
import termios
from contextlib import suppress
from typing import Any

from .. import frames
from .backlog import Backlog
from .call import Refusal
from .descriptors import read_now, readable, write_all
from .journal import Journal
from .spawning import Spawner

_LAST_READS = 64  # empty any pipe, and end even if a child that lives on keeps writing


class Process:
    def __init__(self, spawner: Spawner, request: dict[str, Any], journal: Journal) -> None:
        self.request = request
        self._journal = journal
        self.backlog = Backlog()
        self.ended = asyncio.Event()
        self._timed_out = False
        self._feeding = asyncio.Lock()
        self._outputs: dict[int, int] = {}  # the kind of frame for each descriptor
        self._input: int | None = None
        theirs = self._open_terminal() if request["terminal"] else self._open_pipes()
        try:
            self._child = spawner.spawn(
                request["command"],
                theirs,
                env=({"TERM": "xterm-256color"} if request["terminal"] else {}) | request["env"],
                cwd=request["cwd"],
                user=request["user"],
                in_terminal=bool(request["terminal"]),
            )
        except BaseException:
            for descriptor in self._ours():
                os.close(descriptor)
            raise
        finally:
            for descriptor in set(theirs):
                os.close(descriptor)
        for descriptor in self._ours():
            os.set_blocking(descriptor, False)
        self.pid = self._child.pid
        self.signal = self._child.signal
        command = request["command"]
        shown = command[-1] if command[-2:-1] == ["-c"] else " ".join(command)
        journal.note(f"{self.pid} started: {shown}")

    def _open_pipes(self) -> tuple[int, int, int]:
        stdin, self._input = os.pipe()
        (out, stdout), (err, stderr) = os.pipe(), os.pipe()
        self._outputs = {out: frames.STDOUT, err: frames.STDERR}
        return stdin, stdout, stderr

    def _open_terminal(self) -> tuple[int, int, int]:
        ours, theirs = os.openpty()
        self._outputs, self._input = {ours: frames.STDOUT}, os.dup(ours)
        self.resize(self.request["terminal"])
        return theirs, theirs, theirs

    def _ours(self) -> list[int]:
        return [*self._outputs, *([] if self._input is None else [self._input])]

    @property
    def exit(self) -> dict[str, Any]:
        status = self._child.status.result()
        return {
            "type": "exited",
            "exit_code": status if status >= 0 else 128 - status,
            "signal": -status if status < 0 else None,
            "timed_out": self._timed_out,
        }

    def resize(self, size: dict[str, int]) -> None:
        if not self.request["terminal"] or self._input is None:
            raise Refusal("no_terminal", "This process has no terminal.")
        packed = struct.pack("HHHH", size["rows"], size["columns"], 0, 0)
        fcntl.ioctl(self._input, termios.TIOCSWINSZ, packed)

    async def feed(self, data: bytes) -> None:
        async with self._feeding:
            if self._input is not None:
                with suppress(OSError):  # it has closed its end
                    return await write_all(self._input, data)
            raise Refusal("no_stdin", "This process's stdin is closed.")

    async def close_input(self) -> None:
        async with self._feeding:
            if self._input is not None and self.request["terminal"] and not self.ended.is_set():
                await write_all(self._input, b"\x04")
            elif self._input is not None:
                os.close(self._input)
                self._input = None

    async def relay(self) -> None:
        """Until it ends, though its children may keep its streams open."""
        status, timer = self._child.status, None
        if timeout_s := self.request["timeout_s"]:
            timer = asyncio.get_running_loop().call_later(timeout_s, self._time_out)
        while not status.done():
            await readable(self._outputs, status)
            await self._forward()
        if timer:
            timer.cancel()
        for _ in range(_LAST_READS):
            if not await self._forward():
                break
        self._journal.note(f"{self.pid} exited with {self.exit['exit_code']}")
        self.backlog.end()
        self.ended.set()

    async def let_go(self) -> None:
        """What its children still write is dropped, since a closed pipe would kill them."""
        while self._outputs and not self.request["terminal"]:
            await readable(self._outputs)
            await self._forward(keep=False)
        while self._outputs:
            os.close(self._outputs.popitem()[0])
        await self.close_input()

    async def _forward(self, *, keep: bool = True) -> bool:
        any_read = False
        for descriptor, kind in list(self._outputs.items()):
            if (data := read_now(descriptor)) == b"":
                del self._outputs[descriptor]
                os.close(descriptor)
            elif data and keep:
                any_read = True
                self._journal.add(data)
                await self.backlog.add(kind, data)
        return any_read

    def _time_out(self) -> None:
        self._timed_out = not self._child.status.done()
        self.signal(signal.SIGKILL)
