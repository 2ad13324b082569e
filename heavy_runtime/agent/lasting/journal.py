"""What the sandbox has lately run and printed, for a person to look back on."""

import time

from .. import frames
from .call import Call

_MOST_BYTES = 256 * 1024
_SHORT_LINE_BYTES = 1024


class Journal:
    def __init__(self) -> None:
        self._text = bytearray()
        self._is_cut = False

    def note(self, event: str) -> None:
        start = "\n" if self._text and not self._text.endswith(b"\n") else ""
        line = f"{start}[{time.strftime('%H:%M:%S', time.gmtime())}] {event}\n"
        self.add(line.encode(errors="replace"))

    def add(self, output: bytes) -> None:
        self._text += output
        if len(self._text) > _MOST_BYTES:
            del self._text[:-_MOST_BYTES]
            self._is_cut = True

    async def read(self, call: Call) -> None:
        # The rest of a line that was cut is dropped, unless it is much of what there is to see.
        start = self._text.find(b"\n", 0, _SHORT_LINE_BYTES) + 1 if self._is_cut else 0
        if text := bytes(self._text[start:]):
            await call.send(frames.STDOUT, text)
