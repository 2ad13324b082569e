"""A kernel: the process that holds one context's state, and runs one cell of code at a time.

Its output is its own stdout and stderr. Its last two arguments are descriptors: from the first it
reads requests, and to the second it writes events, a line of JSON each. For every request those are
`{"begun": true}`, any `{"display": ...}` and `{"done": true, "error": ...}`. SIGINT interrupts it.
"""

import asyncio
import fcntl
import json
import os
import signal
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .. import frames
from .call import Call
from .descriptors import read_now, readable, write_all
from .spawning import Spawner

_MAX_EVENT_BYTES = 9 << 20  # the kernels keep a display to 8 MiB
_BACKLOG_BYTES = 64 * 1024  # of each stream, between calls
_TICK_S = 0.05
_GRACE_TICKS = 80  # counted, since a clock would go on while the sandbox is paused


class Kernel:
    def __init__(self, spawner: Spawner, command: Sequence[str], cwd: str) -> None:
        requests, events, stdout, stderr = (os.pipe() for _ in range(4))
        stdin = os.open(os.devnull, os.O_RDONLY)
        # The kernel's ends stay open here too, so that no pipe ends and only its status tells.
        self._descriptors = [stdin, *requests, *events, *stdout, *stderr]
        self._requests, self._events = requests[1], events[0]
        self._outputs = {frames.STDOUT: stdout[0], frames.STDERR: stderr[0]}
        self._inbound = [self._events, *self._outputs.values()]
        for descriptor in (self._requests, *self._inbound):
            os.set_blocking(descriptor, False)
        self._backlogs = {descriptor: bytearray() for descriptor in self._outputs.values()}
        self._unfinished_event = bytearray()
        self._begun = False
        self._chores: list[asyncio.Task[None]] = []  # of the cell that is running
        self.ending: dict[str, Any] | None = None  # the last cell's `done` event
        self.interrupted = False
        try:
            self._child = spawner.spawn(
                [*command, str(requests[0]), str(events[1])],
                (stdin, stdout[1], stderr[1]),
                env={"PYTHONUNBUFFERED": "1"},
                cwd=cwd,
                more_descriptors=(requests[0], events[1]),
            )
        except BaseException:
            self.close()
            raise
        self.status = self._child.status

    def submit(self, request: bytes, timeout_s: float | None) -> None:
        """`follow` must come next, and be taken to its end."""
        self._stop_idling()
        self.ending, self._begun, self.interrupted = None, False, False
        self._chores = [asyncio.create_task(write_all(self._requests, request))]
        if timeout_s:
            self.interrupt(after_s=timeout_s)

    def interrupt(self, after_s: float = 0) -> None:
        """It is killed if it will not stop."""
        self._chores.append(asyncio.create_task(self._insist(after_s)))

    async def follow(self, call: Call | None) -> None:
        """Until the cell or the kernel ends. If this is cancelled, it may be taken up again."""
        for kind, descriptor in self._outputs.items():
            backlog, self._backlogs[descriptor] = self._backlogs[descriptor], bytearray()
            if call and backlog:
                await call.send(kind, bytes(backlog))
        is_dead = False
        while not (self.ending or is_dead):
            await readable(self._inbound, self.status)
            is_dead = self.status.done()
            # Counted first, so that all output from before these events is passed on before them.
            event_bytes = _unread_bytes(self._events)
            for kind, descriptor in self._outputs.items():
                if (data := read_now(descriptor)) and call:
                    await call.send(kind, data)
            displays = self._take_events(os.read(self._events, event_bytes) if event_bytes else b"")
            if call:
                await call.give(*displays)
        self._end_chores()
        for descriptor in self._inbound:
            asyncio.get_running_loop().add_reader(descriptor, self._keep_tail, descriptor)

    def kill(self) -> None:
        self._child.signal(signal.SIGKILL)

    def close(self) -> None:
        self._stop_idling()
        asyncio.get_running_loop().remove_writer(self._requests)
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _take_events(self, data: bytes) -> list[dict[str, Any]]:
        """Gives those that are for the caller."""
        *ends, rest = data.split(b"\n")
        displays = []
        for end in ends:
            line, self._unfinished_event = self._unfinished_event + end, bytearray()
            with suppress(ValueError, RecursionError):  # an interrupt may cut an event short
                match json.loads(line):
                    case {"begun": True}:
                        self._begun = True
                    case {"display": display}:
                        displays.append({"display": display})
                    case {"done": True} as ending:
                        self.ending = ending
                        self._end_chores()
        if len(self._unfinished_event) < _MAX_EVENT_BYTES:
            self._unfinished_event += rest
        return displays

    async def _insist(self, after_s: float) -> None:
        await asyncio.sleep(after_s)
        if self.interrupted:
            return
        self.interrupted, signalled = True, False
        for _ in range(_GRACE_TICKS):
            if self._begun and not signalled:  # any sooner, it would be ignored or fatal
                self._child.signal(signal.SIGINT)
                signalled = True
            await asyncio.sleep(_TICK_S)
        self.kill()

    def _end_chores(self) -> None:
        while self._chores:
            self._chores.pop().cancel()

    def _keep_tail(self, descriptor: int) -> None:
        backlog = self._backlogs.get(descriptor, bytearray())  # events are dropped
        backlog += read_now(descriptor) or b""
        del backlog[:-_BACKLOG_BYTES]

    def _stop_idling(self) -> None:
        for descriptor in self._inbound:
            asyncio.get_running_loop().remove_reader(descriptor)


def _unread_bytes(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
