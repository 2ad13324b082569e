"""A client's requests to the service, and the blobs that carry what is too large for one."""

import hashlib
import io
from collections.abc import AsyncIterator, Mapping
from typing import IO, Literal, TypeVar

import msgspec
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from twolane._connection import request
from twolane._errors import RequestError, ServiceError, TwolaneError
from twolane._job import MAX_JOB_BYTES
from twolane._messages import CHUNK_BYTES, INLINE_BYTES, PREFIX, Bytes, Envelope, Refusal, Ticket
from twolane._result import Blob

T = TypeVar("T")

_SLOW_S = 3600
_MAX_DIRECT_BYTES = 1000 * 1000  # leaves room for headers on a server with NATS's default limit


class Channel:
    def __init__(self, connection: Connection, prefix: str = PREFIX) -> None:
        """The service acts for a principal with that principal's `prefix`."""
        self.connection = connection
        self.prefix = prefix

    async def send(self, subject: str, payload: bytes = b"", *, slow: bool = False) -> bytes:
        return (await self.request(subject, payload, slow=slow)).data

    async def request(self, subject: str, payload: bytes, *, slow: bool = False) -> Msg:
        timeout_s = _SLOW_S if slow else None
        reply = await request(
            self.connection,
            f"{self.prefix}.{subject}",
            payload,
            timeout_s=timeout_s,
            of_jetstream=subject.startswith("jobs."),  # the one subject that a stream answers
        )
        if reply.data.startswith(b'{"error":{"code":"'):
            raise raised_for(msgspec.json.decode(reply.data, type=Refusal))
        return reply

    async def ask(self, subject: str, message: object, shape: type[T], *, slow: bool = False) -> T:
        """A `slow` request, whose work grows with the history, is not sent again while it lasts."""
        reply = await self.send(subject, await self.wrapped(encoded(message)), slow=slow)
        if reply.startswith(b'{"blob":'):
            reply = await self.read(msgspec.json.decode(reply, type=Envelope).blob)
        return msgspec.json.decode(reply, type=shape)

    async def wrapped(self, payload: bytes) -> bytes:
        if len(payload) <= _MAX_DIRECT_BYTES:
            return payload
        if len(payload) > MAX_JOB_BYTES:  # its size is enough for the service to refuse it
            return encoded(Envelope(Blob(size=len(payload))))
        return encoded(Envelope(await self.upload(io.BytesIO(payload), "attach")))

    async def upload(
        self, source: IO[bytes], use: Literal["put", "attach"], known: Mapping[str, str] = {}
    ) -> Blob:
        """`known` has tickets by their chunk's hash, for chunks that need not be sent."""
        size, tickets = 0, []
        while chunk := source.read(CHUNK_BYTES):
            size += len(chunk)
            if size <= INLINE_BYTES:
                return Blob(size=size, inline=chunk)
            ticket = known.get(hashlib.sha256(chunk).hexdigest()) if known else None
            if ticket is None:
                ticket = msgspec.json.decode(
                    await self.send(f"blobs.{use}", chunk), type=Ticket
                ).ticket
            tickets.append(ticket)
        return Blob(size=size, tickets=tickets)

    async def download(self, blob: Blob) -> AsyncIterator[bytes]:
        if blob.inline:
            yield blob.inline
        for ticket in blob.tickets:
            yield (await self.ask("blobs.get", Ticket(ticket), Bytes)).data

    async def read(self, blob: Blob) -> bytes:
        return b"".join([chunk async for chunk in self.download(blob)])


def raised_for(refusal: Refusal) -> TwolaneError:
    raised = RequestError if refusal.fault == "request" else ServiceError
    return raised(refusal.error.code, refusal.error.message)


def hash_in(ticket: str) -> str:
    return ticket.split(".")[1]


def encoded(message: object) -> bytes:
    try:
        return msgspec.json.encode(message)
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError("invalid_json", f"This cannot be sent as JSON: {error}.") from None
