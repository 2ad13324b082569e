"""Contents, as chunks named by their hash."""

import hashlib
from collections.abc import AsyncIterable, AsyncIterator

from cachetools import LRUCache
from nats.aio.client import Client as Connection

from twolane import RequestError, ServiceError
from workspace.entry import CHUNK_BYTES, INLINE_BYTES, MAX_FILE_BYTES, Content
from workspace.stream import Stream

CONTENT_LOST = "content_lost"
_CACHE_BYTES = 16 << 20


class Blobs:
    def __init__(self, connection: Connection, name: str) -> None:
        self.chunks = Stream(connection, f"TWOLANE_{name.upper()}")
        self._prefix = f"_twolane.v1.{name}"
        self._cache: LRUCache[bytes, bytes] = LRUCache(_CACHE_BYTES, getsizeof=len)

    async def ensure(self) -> None:
        # Writing a chunk again replaces it, so its age says when it was last wanted.
        await self.chunks.ensure(f"{self._prefix}.*", max_msgs_per_subject=1, allow_direct=True)

    async def write_chunk(self, data: bytes) -> bytes:
        name = hashlib.sha256(data).digest()
        await self.chunks.append(f"{self._prefix}.{name.hex()}", data)
        self._cache[name] = data
        return name

    async def read_chunk(self, name: bytes) -> bytes:
        if (data := self._cache.get(name)) is not None:
            return data
        subject = f"{self._prefix}.{name.hex()}"
        data = await self.chunks.first_from_any_replica(subject)
        if data is None and (message := await self.chunks.last(subject)):
            data = message.data
        if data is None or hashlib.sha256(data).digest() != name:
            fault = "is no longer kept" if data is None else "is damaged in the store"
            raise ServiceError(CONTENT_LOST, f"The chunk {name.hex()[:16]} {fault}.")
        self._cache[name] = data
        return data

    async def secure(self, name: bytes, *, anew: bool) -> bool:
        """Whether the chunk is stored. Written `anew`, it is safe from a sweep under way."""
        subject = f"{self._prefix}.{name.hex()}"
        if not anew:
            return bool(await self.chunks.subjects(subject))
        if stored := await self.chunks.last(subject):
            await self.chunks.append(subject, stored.data)
        return stored is not None

    async def write(self, data: bytes | AsyncIterable[bytes]) -> Content:
        if isinstance(data, bytes) and len(data) <= INLINE_BYTES:
            return Content(len(data), data)
        size, names = 0, []
        async for chunk in _in_chunks(data):
            size += len(chunk)
            if size <= INLINE_BYTES:
                return Content(size, chunk)
            if size > MAX_FILE_BYTES:
                raise file_too_large()
            names.append(await self.write_chunk(chunk))
        return Content(size, chunks=tuple(names))

    async def write_as_chunks(self, chunks: AsyncIterable[bytes]) -> Content:
        """Never inline, however small: for bytes that have to be kept out of a message."""
        sized = [(len(chunk), await self.write_chunk(chunk)) async for chunk in chunks]
        return Content(sum(size for size, _ in sized), chunks=tuple(name for _, name in sized))

    async def stream(self, content: Content) -> AsyncIterator[bytes]:
        for start in range(0, len(content.inline), CHUNK_BYTES):
            yield content.inline[start : start + CHUNK_BYTES]
        for name in content.chunks:
            yield await self.read_chunk(name)

    async def read(self, content: Content) -> bytes:
        return content.inline or b"".join([chunk async for chunk in self.stream(content)])


def file_too_large() -> RequestError:
    return RequestError("too_large", f"A file may hold at most {MAX_FILE_BYTES // 1000**3} GB.")


async def _in_chunks(data: bytes | AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    if isinstance(data, bytes):
        for start in range(0, len(data), CHUNK_BYTES):
            yield data[start : start + CHUNK_BYTES]
        return
    held = bytearray()
    async for piece in data:
        held += piece
        while len(held) >= CHUNK_BYTES:
            yield bytes(held[:CHUNK_BYTES])
            del held[:CHUNK_BYTES]
    if held:
        yield bytes(held)
