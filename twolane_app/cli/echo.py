"""Shows a job's output live, and exactly once, though pieces may be lost or withdrawn."""

import base64
import sys
from contextlib import suppress
from typing import Literal

from twolane import Output, Result, SyncClient
from twolane_app.cli.terminal import complain

STREAMS: tuple[Literal["stdout", "stderr"], ...] = ("stdout", "stderr")


class _Stream:
    def __init__(self, name: str) -> None:
        self.name = name
        self.shown = bytearray()
        self.offset = 0  # in the present attempt's output

    def add(self, data: bytes) -> None:
        # A job that runs again mostly says the same again, and that is not shown twice.
        repeated = self.shown[self.offset : self.offset + len(data)]
        if not data.startswith(repeated):
            self.start_again()
            repeated = bytearray()
        self._show(data[len(repeated) :])
        self.offset += len(data)

    def start_again(self) -> None:
        complain(f"The job ran again, so its {self.name} up to here is withdrawn.")
        agreed, self.shown = self.shown[: self.offset], bytearray()
        self._show(agreed)

    def _show(self, data: bytes | bytearray) -> None:
        self.shown += data
        out = getattr(sys, self.name).buffer
        with suppress(BrokenPipeError):
            out.write(data)
            out.flush()


class Echo:
    def __init__(self) -> None:
        self._streams = {name: _Stream(name) for name in STREAMS}
        self._attempt = 0

    def hear(self, output: Output) -> None:
        self._follow(output.attempt)
        stream = next((each for each in self._streams.values() if each.name == output.stream), None)
        if stream and output.offset == stream.offset:  # after a gap, the rest comes at the end
            stream.add(base64.b64decode(output.base64) if output.base64 else output.text.encode())

    def complete(self, client: SyncClient, result: Result) -> None:
        self._follow(len(result.route.attempts))
        for name, stream in self._streams.items():
            exact = getattr(result, f"{name}_base64")
            excerpt = base64.b64decode(exact) if exact else getattr(result, name).encode()
            size = len(excerpt) + getattr(result, f"{name}_dropped_bytes")
            if size == len(excerpt):
                stream.add(excerpt[stream.offset :])
            else:
                stream.add(client.logs(result.id, name, offset=stream.offset))
            if stream.offset < len(stream.shown):
                stream.start_again()
            if lost := max(size - stream.offset, 0):
                tail = excerpt[-min(lost, len(excerpt) // 2) :]
                complain(f"{lost - len(tail):,} bytes of {name} were not kept. Its end follows.")
                stream.add(tail)

    def _follow(self, attempt: int) -> None:
        if attempt != self._attempt:
            self._attempt = attempt
            for stream in self._streams.values():
                stream.offset = 0
