"""What an attempt writes to stdout and stderr, held in bounded memory."""

import base64
import codecs
import tempfile
import threading
from collections.abc import AsyncIterator, Callable

import msgspec
from msgspec import Struct

from router.lane import StreamName
from workspace.entry import CHUNK_BYTES

KEPT_BYTES = 64 << 20
_EXCERPT_BYTES = 128 * 1024
_MAX_ENCODED_BYTES = 320 * 1024  # a control character takes six bytes of JSON


class Excerpt(Struct, frozen=True):
    text: str = ""
    base64: str | None = None
    dropped_bytes: int = 0

    @classmethod
    def of(cls, data: bytes, dropped_bytes: int = 0) -> "Excerpt":
        try:
            return cls(data.decode(), None, dropped_bytes)
        except UnicodeDecodeError:
            return cls(
                data.decode(errors="replace"), base64.b64encode(data).decode(), dropped_bytes
            )


class Recording:
    """One stream: its first `KEPT_BYTES`, on disk once they are many, and its very end."""

    def __init__(self) -> None:
        self.size = 0
        self._kept = tempfile.SpooledTemporaryFile(2 * _EXCERPT_BYTES)  # noqa: SIM115
        self._kept_size = 0
        self._tail = bytearray()
        self._lock = threading.Lock()

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._kept_size == self.size < KEPT_BYTES:
                try:
                    self._kept.seek(self.size)
                    self._kept_size += self._kept.write(data[: KEPT_BYTES - self.size])
                except (OSError, ValueError):
                    pass  # a full disk ends what is kept, and not the job
            self.size += len(data)
            self._tail += data[-_EXCERPT_BYTES:]
            del self._tail[:-_EXCERPT_BYTES]

    def read(self, offset: int, size: int = CHUNK_BYTES) -> bytes:
        with self._lock:
            if not 0 <= offset < self._kept_size:
                return b""
            self._kept.seek(offset)
            return self._kept.read(size)

    async def chunks(self) -> AsyncIterator[bytes]:
        for offset in range(0, self._kept_size, CHUNK_BYTES):
            yield self.read(offset)

    def excerpt(self) -> Excerpt:
        """All of it, or as much of its head and tail as a result has room for."""
        room = _EXCERPT_BYTES
        while True:
            if self.size <= room:
                data = bytes(self._tail)
            else:
                tail = bytes(self._tail[-room // 2 :])
                cut_character = len(tail[:3]) - len(tail[:3].lstrip(bytes(range(0x80, 0xC0))))
                data = whole_characters(self.read(0, room // 2)) + tail[cut_character:]
            excerpt = Excerpt.of(data, self.size - len(data))
            if len(msgspec.json.encode(excerpt)) <= _MAX_ENCODED_BYTES:
                return excerpt
            room //= 2

    def close(self) -> None:
        with self._lock:
            self._kept.close()


class Transcript:
    """An `Output`. `on_write` may be called from any thread."""

    def __init__(self, on_write: Callable[[], None]) -> None:
        self.streams: dict[StreamName, Recording] = {}
        self._on_write = on_write

    def write(self, stream: StreamName, data: bytes) -> None:
        if stream not in self.streams:
            self.streams = self.streams | {stream: Recording()}  # a reader may be iterating
        self.streams[stream].write(data)
        self._on_write()

    def close(self) -> None:
        for recording in self.streams.values():
            recording.close()


def whole_characters(data: bytes) -> bytes:
    """Without the start of a character whose other bytes are still to come."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(data[-3:])
    return data[: len(data) - len(decoder.getstate()[0])]
