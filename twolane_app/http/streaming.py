"""A response that is sent as it is made."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

import anyio
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from twolane import TwolaneError

Write: TypeAlias = Callable[[bytes], Awaitable[None]]


class Streamed(Response):
    """`produce` is cancelled if the client hangs up. The request's body must have been read.

    The status goes with the first write. An error before that is raised, and can still be
    answered. One after it cuts the connection, so that a part is never taken for the whole.
    """

    def __init__(
        self,
        produce: Callable[[Write], Awaitable[None]],
        media_type: str | None = None,
        *,
        ping: tuple[bytes, float] | None = None,
    ) -> None:
        """`ping` is what to send in between once the response has begun, and every how long."""
        self.status_code, self.media_type = 200, media_type
        self.init_headers()
        self._produce, self._ping = produce, ping
        self._has_begun = False
        self._sending = anyio.Lock(fast_acquire=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        failure, is_whole = None, False
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_cancel_on_hang_up, receive, tasks.cancel_scope)
            if self._ping:
                tasks.start_soon(self._keep_pinging, *self._ping)
            try:
                await self._produce(self._write)
                is_whole = True
            except TwolaneError as error:
                failure = error
            tasks.cancel_scope.cancel()
        if failure and not self._has_begun:
            raise failure
        if is_whole:
            if not self._has_begun:
                self.headers.setdefault("content-length", "0")
            await self._write(b"", more=False)

    async def _write(self, data: bytes, *, more: bool = True) -> None:
        async with self._sending:
            if not self._has_begun:
                self._has_begun = True
                head = {"status": self.status_code, "headers": self.raw_headers}
                await self._send({"type": "http.response.start", **head})
            await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def _keep_pinging(self, ping: bytes, every_s: float) -> None:
        while True:
            await anyio.sleep(every_s)
            if self._has_begun:
                await self._write(ping)


async def _cancel_on_hang_up(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
