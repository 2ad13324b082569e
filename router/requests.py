"""Answers the requests on a subject, each in a task of its own, and whatever goes wrong."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeAlias

import msgspec
import nats.errors
from anyio.abc import TaskGroup
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from twolane import Error, RequestError, TwolaneError
from twolane._messages import Refusal

# Takes what the subject's wildcard matched, and the payload. Bytes in return are JSON already.
Handler: TypeAlias = Callable[[str, bytes], Awaitable[object]]

_log = logging.getLogger("twolane")


async def answer_requests(
    connection: Connection, subject: str, handler: Handler, tasks: TaskGroup
) -> None:
    async def answer(message: Msg) -> None:
        reply = await _reply_from(handler, message.subject[len(subject) - 1 :], message.data)
        if message.reply:
            with suppress(nats.errors.Error):  # the caller will ask again
                await connection.publish(message.reply, reply)

    async def on_request(message: Msg) -> None:
        if not tasks.cancel_scope.cancel_called:
            tasks.start_soon(answer, message)

    await connection.subscribe(subject, queue="twolane", cb=on_request)


async def _reply_from(handler: Handler, rest: str, data: bytes) -> bytes:
    try:
        reply = await handler(rest, data)
    except TwolaneError as error:
        callers = isinstance(error, RequestError)
        reply = Refusal(Error(error.code, error.message), "request" if callers else "service")
    except Exception as fault:
        _log.exception("A request met a fault in the service.")
        reply = Refusal(Error("internal_error", f"The service failed: {fault}"), "service")
    return reply if isinstance(reply, bytes) else msgspec.json.encode(reply)
