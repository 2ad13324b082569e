"""A route's handler, with its errors answered."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from twolane import TwolaneError

Handler: TypeAlias = Callable[[Request], Awaitable[Response]]


class Endpoint:
    """Answers a handler's errors too, even those that its response meets before it has begun."""

    def __init__(self, handle: Handler, refuse: Callable[[TwolaneError], Response]) -> None:
        self._handle, self._refuse = handle, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await (await self._handle(Request(scope, receive)))(scope, receive, send)
        except TwolaneError as error:
            await self._refuse(error)(scope, receive, send)
        except ClientDisconnect:
            pass
