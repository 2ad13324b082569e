"""The three pipes to the agent: stdout, stderr and events."""

from __future__ import annotations

import fcntl
import io
import json
import os
import sys
import termios
import threading
import time
from contextlib import suppress
from typing import Any

_MAX_DISPLAY_BYTES = 8 << 20
_POLL_S = 0.0002
_MOST_POLLS = 500


class _Pipe(io.FileIO):
    """Lets the agent empty the pipe that was written before, which keeps the three in order."""

    _last: _Pipe | None = None

    def write(self, data: Any) -> int:
        last, _Pipe._last = _Pipe._last, self
        if last and last is not self:
            last._wait_until_read()
        return super().write(data)

    def _wait_until_read(self) -> None:
        with suppress(OSError, ValueError):  # the code has closed or redirected it
            for _ in range(_MOST_POLLS):
                if not any(fcntl.ioctl(self.fileno(), termios.FIONREAD, bytes(4))):
                    return
                time.sleep(_POLL_S)


class Channel:
    def __init__(self, events: int) -> None:
        os.set_inheritable(events, False)
        self._events = io.BufferedWriter(_Pipe(events, "w"))
        self._sending = threading.Lock()
        self._streams = sys.stdout, sys.stderr = _lines_to(1), _lines_to(2)

    def flush(self) -> None:
        for stream in self._streams:
            with suppress(OSError, ValueError):
                stream.flush()

    def send(self, **event: object) -> None:
        self.flush()
        with self._sending:
            # The first newline ends an event that an interrupt cut short.
            self._events.write(f"\n{json.dumps(event)}\n".encode())
            self._events.flush()

    def display(self, formats: dict[str, Any], *, is_value: bool = False) -> None:
        kept, room = {}, _MAX_DISPLAY_BYTES
        for size, name in sorted((len(json.dumps(each)), name) for name, each in formats.items()):
            if (room := room - size) >= 0:
                kept[name] = formats[name]
            else:
                print(f"A display's {name} is left out: the limit is 8 MiB.", file=sys.stderr)
        if kept:
            self.send(display={"formats": kept, "is_value": is_value})


def _lines_to(descriptor: int) -> io.TextIOWrapper:
    buffer = io.BufferedWriter(_Pipe(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, "utf-8", "backslashreplace", line_buffering=True)
