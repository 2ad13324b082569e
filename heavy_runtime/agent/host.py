"""The agent's end of the frames."""

import os

from . import frames

INPUT, OUTPUT = 0, 1


def receive() -> tuple[int, bytes]:
    kind, length = frames.HEADER.unpack(_read(frames.HEADER.size))
    return kind, _read(length)


def send(kind: int, payload: bytes = b"") -> None:
    unsent = memoryview(frames.frame(kind, payload))
    while unsent:
        unsent = unsent[os.write(OUTPUT, unsent) :]


def _read(count: int) -> bytes:
    # Unbuffered, so that polling INPUT tells the truth.
    pieces = []
    while count:
        piece = os.read(INPUT, min(count, frames.MAX_PAYLOAD_BYTES))
        if not piece:
            # The worker has finished or died. The container ends with its first process.
            raise SystemExit
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)
