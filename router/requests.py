"""Answers the requests on a subject, each in a task of its own, and whatever goes wrong."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeAlias, TypeVar

import msgspec
import nats.errors
from anyio.abc import TaskGroup
from msgspec import Struct
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from router.admission import unwrapped
from router.tickets import Tickets
from twolane import Error, RequestError, TwolaneError
from twolane._messages import Refusal

# Takes what the subject's wildcard matched, and the payload. Bytes in return are JSON already.
Handler: TypeAlias = Callable[[str, bytes], Awaitable[object]]

T = TypeVar("T")

_log = logging.getLogger("twolane")


class Reply(Struct, frozen=True):
    data: bytes
    subject: str = ""  # on which the caller may answer in turn


async def answer_requests(
    connection: Connection, subject: str, handler: Handler, tasks: TaskGroup
) -> Subscription:
    async def answer(message: Msg) -> None:
        reply = await _reply_from(handler, message.subject[len(subject) - 1 :], message.data)
        if message.reply:
            with suppress(nats.errors.Error):  # the caller will ask again
                await connection.publish(message.reply, reply.data, reply=reply.subject)

    async def on_request(message: Msg) -> None:
        if not tasks.cancel_scope.cancel_called:
            tasks.start_soon(answer, message)

    return await connection.subscribe(subject, queue="twolane", cb=on_request)


async def _reply_from(handler: Handler, rest: str, data: bytes) -> Reply:
    try:
        reply = await handler(rest, data)
    except Exception as fault:
        reply = refusal_for(fault)
    if isinstance(reply, Reply):
        return reply
    return Reply(reply if isinstance(reply, bytes) else msgspec.json.encode(reply))


def refusal_for(fault: Exception) -> Refusal:
    if isinstance(fault, TwolaneError):
        callers = isinstance(fault, RequestError)
        return Refusal(Error(fault.code, fault.message), "request" if callers else "service")
    _log.error("A request met a fault in the service.", exc_info=fault)
    return Refusal(Error("internal_error", f"The service failed: {fault}"), "service")


async def parsed(data: bytes, principal: str, attachments: Tickets, shape: type[T]) -> T:
    data = await unwrapped(data, principal, attachments)
    try:
        return msgspec.json.decode(data or b"{}", type=shape)
    except (ValueError, RecursionError) as error:
        raise RequestError("invalid_request", f"The request is malformed: {error}.") from None
