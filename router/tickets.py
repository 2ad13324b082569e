"""Lets clients move chunks, without a hash alone granting access to anything."""

import hmac
import secrets
from contextlib import suppress

from nats.aio.client import Client as Connection

from twolane import RequestError
from twolane._result import Blob
from workspace.blobs import Blobs, file_too_large
from workspace.entry import CHUNK_BYTES, INLINE_BYTES, MAX_FILE_BYTES, Content
from workspace.stream import WRITE_ONCE, Stream, Taken

_KEY_SUBJECT = "_twolane.v1.settings.ticket_key"


async def signing_key(connection: Connection) -> bytes:
    """The first process to ask makes it."""
    settings = Stream(connection, "TWOLANE_SETTINGS")
    await settings.ensure("_twolane.v1.settings.*", **WRITE_ONCE)
    while not (stored := await settings.last(_KEY_SUBJECT)):
        with suppress(Taken):
            await settings.append(_KEY_SUBJECT, secrets.token_bytes(32))
    return stored.data


class Tickets:
    """A ticket reads `store.hash.size.signature`, and is good for one principal."""

    def __init__(self, key: bytes, store: str, blobs: Blobs) -> None:
        self.store = store
        self.blobs = blobs
        self._key = key

    def issue(self, principal: str, content: Content) -> Blob:
        tickets = [
            self._ticket(principal, name, min(CHUNK_BYTES, content.size - number * CHUNK_BYTES))
            for number, name in enumerate(content.chunks)
        ]
        return Blob(size=content.size, tickets=tickets, inline=content.inline)

    def redeem(self, principal: str, blob: Blob) -> Content:
        """Only the one way of cutting bytes into chunks is accepted, as `Content` promises."""
        if blob.size > MAX_FILE_BYTES:
            raise file_too_large()
        if 0 <= blob.size <= INLINE_BYTES and len(blob.inline) == blob.size and not blob.tickets:
            return Content(blob.size, blob.inline)
        chunks = [self._verified(principal, ticket) for ticket in blob.tickets]
        sizes = [size for _, size in chunks]
        if blob.size <= INLINE_BYTES or sum(sizes) != blob.size or set(sizes[:-1]) - {CHUNK_BYTES}:
            raise RequestError(
                "invalid_blob",
                f"A blob of up to {INLINE_BYTES} bytes goes inline, and a larger one as tickets "
                f"for chunks of {CHUNK_BYTES} bytes, whose sizes add up to its own.",
            )
        return Content(blob.size, chunks=tuple(name for name, _ in chunks))

    async def put(self, principal: str, chunk: bytes) -> str:
        if not 0 < len(chunk) <= CHUNK_BYTES:
            raise RequestError("invalid_blob", f"A chunk holds 1 to {CHUNK_BYTES} bytes.")
        return self._ticket(principal, await self.blobs.write_chunk(chunk), len(chunk))

    async def get(self, principal: str, ticket: str) -> bytes:
        return await self.blobs.read_chunk(self._verified(principal, ticket)[0])

    def _ticket(self, principal: str, name: bytes, size: int) -> str:
        claim = f"{self.store}.{name.hex()}.{size}"
        signature = hmac.digest(self._key, f"{principal}.{claim}".encode(), "sha256")
        return f"{claim}.{signature[:16].hex()}"

    def _verified(self, principal: str, ticket: str) -> tuple[bytes, int]:
        with suppress(ValueError):
            _, name, size, _ = ticket.split(".")
            chunk = bytes.fromhex(name), int(size)
            if hmac.compare_digest(self._ticket(principal, *chunk).encode(), ticket.encode()):
                return chunk
        raise RequestError("invalid_ticket", "This ticket was not given to you for this use.")
