"""The few things that twolane asks of a JetStream stream."""

import itertools
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Any

import anyio
import msgspec
import nats.errors
from msgspec import Struct
from msgspec.structs import replace
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig, DeliverPolicy

from twolane import ServiceError
from twolane._connection import PATIENCE_S, ApiError, request

_API = "$JS.API"
_NO_MESSAGE, _NO_CONSUMER, _NO_STREAM = 10037, 10014, 10059
_NOT_A_CLUSTER, _NAME_IN_USE = 10074, 10058
_REPLICAS = 3
_PLACEMENT_S = 120  # a new cluster places no stream until its nodes have reported to each other
_REPLAY_SILENCE_S, _REPLICA_SILENCE_S = 1, 2
_READS_BEFORE_CONSUMER = 1000

WRITE_ONCE = {"max_msgs_per_subject": 1, "discard": "new", "discard_new_per_subject": True}


class Taken(Exception):
    """Another message got there first, or this one did on an earlier try."""


class Message(Struct, frozen=True):
    subject: str
    seq: int
    time: datetime
    data: bytes = b""


class State(Struct, frozen=True):
    messages: int
    bytes: int
    first_seq: int
    last_seq: int
    subjects: dict[str, int] = {}
    consumer_count: int = 0


class _Place(Struct, frozen=True):
    stream_seq: int


class _ConsumerConfig(Struct, frozen=True):
    ack_wait: int = 0  # in nanoseconds
    metadata: dict[str, str] = {}


class Consumer(Struct, frozen=True):
    config: _ConsumerConfig
    delivered: _Place
    ack_floor: _Place
    num_pending: int
    num_ack_pending: int


class _Reply(Struct, frozen=True):
    error: ApiError | None = None
    seq: int = 0
    message: Message | None = None
    state: State | None = None
    total: int = 0
    consumers: list[Consumer] = []

    def refused_as(self, code: int) -> bool:
        return self.error is not None and self.error.err_code == code


_decode_reply = msgspec.json.Decoder(_Reply).decode


class Stream:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection = connection
        self.name = name

    @property
    def is_in_cluster(self) -> bool:
        return len(self.connection.servers) > 1

    async def ensure(self, subjects: str, **settings: Any) -> None:
        """Create the stream unless it exists. An operator's changes to it are left alone."""
        reply = await self._ask(f"STREAM.INFO.{self.name}")
        if reply.refused_as(_NO_STREAM):
            # The shortest window, as ids are made write-once by subject and never by header.
            config = {"name": self.name, "subjects": [subjects], "duplicate_window": 100_000_000}
            for replicas in (_REPLICAS, 1):
                wanted = config | settings | {"num_replicas": replicas}
                reply = await self._ask(f"STREAM.CREATE.{self.name}", wanted, _PLACEMENT_S)
                if not reply.refused_as(_NOT_A_CLUSTER):
                    break
        if not reply.refused_as(_NAME_IN_USE):  # by another host, which started at the same time
            self._checked(reply)

    async def configure(self, **settings: Any) -> None:
        """Change these settings, if they differ, and no others."""
        info = (await request(self.connection, f"{_API}.STREAM.INFO.{self.name}")).data
        self._checked(_decode_reply(info))
        config = msgspec.json.decode(info)["config"]
        if any(config.get(name) != wanted for name, wanted in settings.items()):
            self._checked(await self._ask(f"STREAM.UPDATE.{self.name}", config | settings))

    async def ensure_consumer(self, name: str, **settings: Any) -> None:
        config = {"durable_name": name, "ack_policy": "explicit", **settings}
        body = {"stream_name": self.name, "config": config}
        self._checked(await self._ask(f"CONSUMER.CREATE.{self.name}.{name}", body))

    async def append(self, subject: str, data: bytes, *, after: int | None = None) -> int:
        """Store a message durably. With `after`, only if that is the subject's last sequence."""
        headers = None if after is None else {"Nats-Expected-Last-Subject-Sequence": str(after)}
        reply = _decode_reply(await self._send(subject, data, headers))
        if reply.error and reply.error.means_taken:
            raise Taken
        return self._checked(reply).seq

    async def confirm(self, sequence: int, data: bytes) -> None:
        """Raises `Taken` if the cluster has another message where this one was acknowledged.

        A leader whose disk is full can fail to store a message that its followers have, and then
        acknowledge a rival that they refuse. By then it answers no reads, so its successor does.
        """
        if self.is_in_cluster and (stored := await self.at(sequence)) and stored.data != data:
            raise Taken

    async def last(self, subject: str) -> Message | None:
        return await self._get({"last_by_subj": subject})

    async def at(self, sequence: int) -> Message | None:
        """For a sequence that was once stored. None means that it has been removed."""
        if message := await self._get({"seq": sequence}):
            return message
        await self._reach(sequence)
        return await self._get({"seq": sequence})

    async def first_from(self, sequence: int, subject: str = ">") -> Message | None:
        return await self._get({"seq": sequence, "next_by_subj": subject})

    async def scan(self, subject: str = ">") -> AsyncGenerator[Message, None]:
        """One request a message: for streams that hold few."""
        sequence = 0
        while message := await self.first_from(sequence + 1, subject):
            sequence = message.seq
            yield message

    async def first_from_any_replica(self, subject: str) -> bytes | None:
        """Quicker than `first_from` for large messages, but it may miss one that is there."""
        # Not the last, as only a forward read lets the server drop a block once it is through.
        which = msgspec.json.encode({"seq": 1, "next_by_subj": subject})
        try:
            reply = await self.connection.request(
                f"{_API}.DIRECT.GET.{self.name}", which, _REPLICA_SILENCE_S
            )
        except nats.errors.Error:
            return None
        return None if reply.headers and "Status" in reply.headers else reply.data

    async def replay(
        self, subject: str, first: int, last: int, *, with_data: bool = True
    ) -> AsyncGenerator[Message, None]:
        """The subject's messages, up to one that is known to exist, or else to the newest."""
        # In a cluster a consumer needs the meta leader, and one that meets a partition can leave a
        # node unhealthy until it restarts. So there only a long replay is worth one.
        reads = _READS_BEFORE_CONSUMER if self.is_in_cluster else 0
        sequence = first - 1
        while sequence < last:
            for _ in range(reads):
                if not (read := await self._first_from_known(sequence + 1, subject, last)):
                    return  # the rest was removed meanwhile
                yield read if with_data else replace(read, data=b"")
                if (sequence := read.seq) >= last:
                    return
            async with aclosing(self._pushed(subject, sequence + 1, with_data)) as pushed:
                async for message in pushed:
                    yield message
                    if (sequence := message.seq) >= last:
                        return
            reads = _READS_BEFORE_CONSUMER

    async def _pushed(
        self, subject: str, first: int, with_data: bool
    ) -> AsyncGenerator[Message, None]:
        """Until its consumer fails or falls silent, as it does with the one node that it is on."""
        start = ConsumerConfig(deliver_policy=DeliverPolicy.BY_START_SEQUENCE, opt_start_seq=first)
        try:
            subscription = await self.connection.jetstream(timeout=_REPLAY_SILENCE_S).subscribe(
                subject,
                stream=self.name,
                ordered_consumer=True,
                config=start,
                headers_only=not with_data,
            )
        except (nats.errors.Error, TimeoutError):
            return
        try:
            with suppress(nats.errors.Error, TimeoutError):
                for count in itertools.count(1):
                    message = await subscription.next_msg(_REPLAY_SILENCE_S)
                    place, stored_at = message.metadata.sequence, message.metadata.timestamp
                    if place.consumer != count:  # one was lost on its way
                        return
                    yield Message(message.subject, place.stream, stored_at, message.data)
        finally:
            with anyio.move_on_after(1, shield=True), suppress(Exception):
                await subscription.unsubscribe()

    async def _first_from_known(self, sequence: int, subject: str, known: int) -> Message | None:
        if message := await self.first_from(sequence, subject):
            return message
        await self._reach(known)
        return await self.first_from(sequence, subject)

    async def _reach(self, sequence: int) -> None:
        """A leader that is cut off answers for some seconds yet, and lacks the newest messages."""
        with anyio.move_on_after(PATIENCE_S):
            while (await self.state()).last_seq < sequence:
                await anyio.sleep(0.1)
            return
        message = f"The stream {self.name} lacks its message {sequence}. Check the NATS cluster."
        raise ServiceError("storage_failed", message)

    async def replay_all(
        self, subject: str, first: int = 1, *, with_data: bool = True
    ) -> AsyncGenerator[Message, None]:
        """What is there now."""
        if (last := await self.last(subject)) and last.seq >= first:
            async with aclosing(
                self.replay(subject, first, last.seq, with_data=with_data)
            ) as found:
                async for message in found:
                    yield message

    async def subjects(self, pattern: str = ">") -> list[str]:
        found: list[str] = []
        while True:
            body = {"subjects_filter": pattern, "offset": len(found)}
            reply = self._checked(await self._ask(f"STREAM.INFO.{self.name}", body))
            page = reply.state.subjects if reply.state else {}
            found += page
            if not page or len(found) >= reply.total:
                return found

    async def first_since(self, time_s: float) -> int:
        """The sequence from which on no message is older."""
        state = await self.state()
        low, high = max(state.first_seq, 1), state.last_seq + 1
        while low < high:
            middle = (low + high) // 2
            message = await self.first_from(middle)
            if message and message.time.timestamp() < time_s:
                low = message.seq + 1
            else:
                high = middle
        return low

    async def state(self) -> State:
        state = self._checked(await self._ask(f"STREAM.INFO.{self.name}")).state
        assert state
        return state

    async def consumer(self, name: str) -> Consumer | None:
        data = await self._send(f"{_API}.CONSUMER.INFO.{self.name}.{name}", b"")
        if (reply := _decode_reply(data)).refused_as(_NO_CONSUMER):
            return None
        self._checked(reply)
        return msgspec.json.decode(data, type=Consumer)

    async def consumers(self) -> list[Consumer]:
        """The first 256."""
        return self._checked(await self._ask(f"CONSUMER.LIST.{self.name}")).consumers

    async def remove_consumer(self, name: str) -> None:
        self._checked(await self._ask(f"CONSUMER.DELETE.{self.name}.{name}"))

    async def pull(self, consumer: str, wait_s: float) -> Msg | None:
        # Not by `request`, as a message comes under its own subject and not the inbox's.
        inbox = await self.connection.subscribe(self.connection.new_inbox())
        wish = {"batch": 1} | (
            {"expires": int(wait_s * 1e9)} if wait_s > 0.01 else {"no_wait": True}
        )
        subject = f"{_API}.CONSUMER.MSG.NEXT.{self.name}.{consumer}"
        try:
            await self.connection.publish(subject, msgspec.json.encode(wish), reply=inbox.subject)
            message = await inbox.next_msg(max(wait_s, 0) + _REPLAY_SILENCE_S)
        except TimeoutError:
            return None
        finally:
            with suppress(nats.errors.Error):
                await inbox.unsubscribe()
        return message if message.reply else None

    async def ack_floor(self, consumer: str) -> int:
        found = await self.consumer(consumer)
        return found.ack_floor.stream_seq if found else 0

    async def unacknowledged(self, consumer: str) -> int:
        found = await self.consumer(consumer)
        return found.num_pending + found.num_ack_pending if found else 0

    async def purge(self, *, subject: str | None = None, before: int | None = None) -> None:
        body = {"filter": subject, "seq": before}
        self._checked(await self._ask(f"STREAM.PURGE.{self.name}", body))

    async def _get(self, which: dict[str, Any]) -> Message | None:
        reply = await self._ask(f"STREAM.MSG.GET.{self.name}", which)
        if reply.refused_as(_NO_MESSAGE):
            return None
        return self._checked(reply).message

    async def _ask(
        self, operation: str, body: dict[str, Any] | None = None, patience_s: float = PATIENCE_S
    ) -> _Reply:
        payload = msgspec.json.encode(body) if body else b""
        return _decode_reply(await self._send(f"{_API}.{operation}", payload, None, patience_s))

    async def _send(
        self,
        subject: str,
        data: bytes,
        headers: dict[str, str] | None = None,
        patience_s: float = PATIENCE_S,
    ) -> bytes:
        reply = await request(
            self.connection,
            subject,
            data,
            headers=headers,
            patience_s=patience_s,
            of_jetstream=True,
        )
        return reply.data

    def _checked(self, reply: _Reply) -> _Reply:
        if reply.error:
            raise reply.error.as_refusal() or ServiceError(
                "storage_failed",
                f"JetStream refused a request on the stream {self.name}: "
                f"{reply.error.description}. Check the NATS server's disk and limits.",
            )
        return reply
