"""Durable queues of results."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from typing import Literal

import anyio
import nats.errors
from nats.aio.msg import Msg

from twolane._channel import Channel, encoded
from twolane._errors import RequestError, TwolaneError
from twolane._messages import GroupName, GroupRequest, PullRequest
from twolane._records import GroupInfo

_PULL_LASTS_S = 2


class Groups:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._give_backs: set[asyncio.Task[None]] = set()

    async def create(
        self,
        name: str,
        *,
        labels: Mapping[str, str] | None = None,
        start: Literal["oldest", "new"] = "oldest",
        ack_wait_s: float | None = None,
    ) -> GroupInfo:
        """Unless it exists. It gets the results that have all these labels."""
        request = GroupRequest(name, None if labels is None else dict(labels), start, ack_wait_s)
        return await self._channel.ask("groups.create", request, GroupInfo)

    async def delete(self, name: str) -> None:
        await self._channel.ask("groups.delete", GroupName(name), dict)

    async def list(self) -> list[GroupInfo]:
        return await self._channel.ask("groups.list", {}, list[GroupInfo])

    async def _drain(self, name: str, idle_s: float | None) -> AsyncGenerator[bytes, None]:
        while message := await self._next(name, math.inf if idle_s is None else idle_s):
            try:
                yield message.data
            except BaseException:
                await self._answer(message, b"-NAK")
                raise
            await self._answer(message, b"+ACK")

    async def _next(self, name: str, within_s: float) -> Msg | None:
        deadline = time.monotonic() + within_s
        while True:
            wait_s = min(max(deadline - time.monotonic(), 0), _PULL_LASTS_S)
            pulling = asyncio.create_task(
                self._channel.request(f"groups.next.{name}", encoded(PullRequest(wait_s)))
            )
            try:
                message = await asyncio.shield(pulling)
            except RequestError as error:
                if error.code == "still_looking":
                    continue
                raise
            except asyncio.CancelledError:
                self._give_backs.add(task := asyncio.create_task(self._give_back(pulling)))
                task.add_done_callback(self._give_backs.discard)
                raise
            if message.reply or time.monotonic() >= deadline:
                return message if message.reply else None

    async def _give_back(self, pulling: asyncio.Task[Msg]) -> None:
        """Or what comes for a loop that has gone would wait out its `ack_wait_s`."""
        with suppress(TwolaneError, nats.errors.Error):
            if (message := await pulling).reply:
                await self._answer(message, b"-NAK")

    async def _answer(self, message: Msg, verdict: bytes) -> None:
        # If this is lost, the result comes again.
        with anyio.CancelScope(shield=True), suppress(nats.errors.Error):
            await self._channel.connection.request(message.reply, verdict, 2)
