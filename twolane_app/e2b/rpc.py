"""Methods of the Connect protocol, in its JSON codec, as routes."""

import base64
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeAlias, TypeVar

import anyio
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from twolane import RequestError, TwolaneError
from twolane._operations import User
from twolane._sandbox import Sandbox
from twolane_app.e2b.access import Access
from twolane_app.e2b.errors import NO_RETRY, kind_of, not_supported, seen_from_inside
from twolane_app.e2b.framing import frame, messages_in
from twolane_app.e2b.home import user_named
from twolane_app.http.bodies import decoded, json_body, json_reply
from twolane_app.http.endpoint import Endpoint
from twolane_app.http.streaming import Streamed, Write

T = TypeVar("T")
Emit: TypeAlias = Callable[[object], Awaitable[None]]

_STREAM = "application/connect+json"
_PING_S = 50


class Message(Struct, frozen=True, kw_only=True, rename="camel"):
    """As in Protobuf, unknown fields are skipped."""


class Rpc(Struct, frozen=True):
    sandbox: Sandbox
    user: User
    timeout_s: float | None


class Methods:
    """Makes the routes of one service."""

    def __init__(self, access: Access, service: str) -> None:
        self._access, self._service = access, service

    def unary(
        self, name: str, shape: type[T], method: Callable[[Rpc, T], Awaitable[object]]
    ) -> Route:
        async def handle(request: Request) -> Response:
            rpc = self._admit(request, "application/json")
            return json_reply(await method(rpc, await json_body(request, shape)) or {})

        return self._route(name, Endpoint(handle, _refusal))

    def streaming_out(
        self,
        name: str,
        shape: type[T],
        method: Callable[[Rpc, T, Emit], Awaitable[None]],
        ping: object,
    ) -> Route:
        async def handle(request: Request) -> Response:
            rpc = self._admit(request, _STREAM)
            messages = messages_in(request.stream())
            message = decoded(await anext(messages, b""), shape)
            if await anext(messages, None) is not None:
                raise RequestError("invalid_request", f"{name} takes one message.")
            ping_s = _number(request, "keepalive-ping-interval") or _PING_S

            async def produce(write: Write) -> None:
                await _stream(lambda emit: method(rpc, message, emit), write, rpc.timeout_s)

            return Streamed(produce, _STREAM, ping=(frame(ping), ping_s))

        return self._route(name, Endpoint(handle, _stream_refusal))

    def streaming_in(
        self, name: str, shape: type[T], method: Callable[[Rpc, AsyncIterator[T]], Awaitable[None]]
    ) -> Route:
        async def handle(request: Request) -> Response:
            rpc = self._admit(request, _STREAM)
            await method(
                rpc, (decoded(each, shape) async for each in messages_in(request.stream()))
            )
            return Response(frame({}) + frame({}, is_last=True), media_type=_STREAM)

        return self._route(name, Endpoint(handle, _stream_refusal))

    def _route(self, name: str, endpoint: Endpoint) -> Route:
        return Route(f"/{self._service}/{name}", endpoint, methods=["POST"])

    def _admit(self, request: Request, media_type: str) -> Rpc:
        sandbox = self._access.sandbox(request, "access")
        if request.headers.get("content-type", "").partition(";")[0] != media_type:
            raise not_supported("this codec", f"Send {media_type}.")
        timeout_ms = _number(request, "connect-timeout-ms")
        return Rpc(sandbox, _user_of(request), timeout_ms / 1000 if timeout_ms else None)


async def _stream(
    method: Callable[[Emit], Awaitable[None]], write: Write, timeout_s: float | None
) -> None:
    has_begun, ending = False, {}

    async def emit(message: object) -> None:
        nonlocal has_begun
        has_begun = True
        await write(frame(message))

    try:
        with anyio.move_on_after(timeout_s) as deadline:
            await method(emit)
        if deadline.cancelled_caught:
            raise out_of_time(timeout_s)
    except TwolaneError as error:
        if has_begun and error.code == "unknown_sandbox":
            message = "The sandbox was killed or reached its end of life during this call."
            error = RequestError("not_running", message)
        ending = {"error": _described(error)}
    await write(frame(ending, is_last=True))


def out_of_time(timeout_s: float | None) -> RequestError:
    return RequestError("timed_out", f"The time limit of {timeout_s or 0:g} s has passed")


def _user_of(request: Request) -> User:
    """`Authorization` is no credential here. It only names a user."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        name = base64.b64decode(encoded).decode() if scheme == "Basic" else ""
    except ValueError:
        raise RequestError("invalid_request", "`Authorization` is not base64 of a name.") from None
    return user_named(name.partition(":")[0])


def _number(request: Request, header: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", text := request.headers.get(header, "0")):
        raise RequestError("invalid_request", f"`{header}` must be a number of up to ten digits.")
    return int(text)


def _described(error: TwolaneError) -> dict[str, Any]:
    error = seen_from_inside(error)
    return {"code": kind_of(error)[1], "message": error.message}


def _refusal(error: TwolaneError) -> Response:
    return json_reply(_described(error), kind_of(seen_from_inside(error))[0], NO_RETRY)


def _stream_refusal(error: TwolaneError) -> Response:
    if error.code == "unauthenticated":
        return _refusal(error)
    return Response(frame({"error": _described(error)}, is_last=True), media_type=_STREAM)
