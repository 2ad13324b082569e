"""Pulls from one queue, a few jobs ahead and never more than the worker has room for."""

import time
from collections.abc import Callable
from contextlib import suppress

import nats.errors
from msgspec import Struct
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from router.principal import CONSUMER, Principal
from workspace.stream import Stream

_PULL_LASTS_S = 2


class Delivery(Struct, frozen=True):
    principal: Principal
    from_heavy_queue: bool
    message: Msg
    count: int  # how often it has been delivered
    sequence: int
    time_s: float

    async def answer(self, verdict: bytes) -> None:
        # If this is lost, the job is delivered again and found to have ended.
        with suppress(nats.errors.Error):
            await self.message.respond(verdict)


class Intake:
    def __init__(
        self,
        principal: Principal,
        queue: Stream,
        window: int,
        room: Callable[[], int],
        on_delivery: Callable[[Delivery], None],
    ) -> None:
        self._principal = principal
        self._queue = queue
        self._window = window
        self._room = room
        self._on_delivery = on_delivery
        self._inbox = queue.connection.new_inbox()
        self._subscription: Subscription | None = None
        self._wanted = 0
        self._pulled_at = 0.0

    async def open(self) -> None:
        self._subscription = await self._queue.connection.subscribe(
            self._inbox, cb=self._receive, pending_bytes_limit=0
        )
        await self.top_up()

    async def close(self) -> None:
        if subscription := self._subscription:
            self._subscription = None
            with suppress(nats.errors.Error):
                await subscription.drain()  # type: ignore[no-untyped-call]

    async def top_up(self) -> None:
        now = time.monotonic()
        if now - self._pulled_at > _PULL_LASTS_S + 0.5:
            self._wanted = 0  # a restarted server forgets pulls without a word
        if self._subscription is None or self._wanted > self._window // 2:
            return
        if (window := min(self._window, self._room())) <= self._wanted:
            return
        count, self._wanted, self._pulled_at = window - self._wanted, window, now
        with suppress(nats.errors.Error):
            await self._queue.connection.publish(
                f"$JS.API.CONSUMER.MSG.NEXT.{self._queue.name}.{CONSUMER}",
                b'{"batch":%d,"expires":%d}' % (count, _PULL_LASTS_S * 10**9),
                reply=self._inbox,
            )

    async def _receive(self, message: Msg) -> None:
        if message.reply:
            self._wanted = max(self._wanted - 1, 0)
            # Both forms of ack subject have these numbers after the consumer's name.
            count, sequence, _, time_ns = message.reply.split(f".{CONSUMER}.")[-1].split(".")[:4]
            from_heavy_queue = self._queue is self._principal.heavy
            numbers = int(count), int(sequence), int(time_ns) / 1e9
            self._on_delivery(Delivery(self._principal, from_heavy_queue, message, *numbers))
        elif unfilled := (message.headers or {}).get("Nats-Pending-Messages"):
            self._wanted = max(self._wanted - int(unfilled), 0)
        await self.top_up()
