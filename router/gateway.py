"""Serves the request subjects. It keeps no state, so any number of gateways can share them."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeAlias, TypeVar

import anyio
import msgspec
import nats.errors
from anyio.abc import TaskGroup, TaskStatus
from nats.aio.msg import Msg

from router.admission import unwrapped
from router.file_desk import FileDesk
from router.job_desk import JobDesk
from router.principal import Principal
from router.storage import Storage
from twolane import Error, RequestError, TwolaneError
from twolane._messages import (
    ListRequest,
    LogRequest,
    LogsRequest,
    Names,
    Refusal,
    SecretRequest,
    Ticket,
    WriteRequest,
)

T = TypeVar("T")
# Takes what the subject's wildcard matched, and the payload. Bytes in return are JSON already.
Handler: TypeAlias = Callable[[str, bytes], Awaitable[object]]

# What a principal's account sends to the service, and what it hears from it.
REQUEST_SUBJECTS = (
    "run",
    "jobs.>",
    "status.>",
    "cancel.>",
    "logs.>",
    "ws.>",
    "blobs.>",
    "secrets.>",
)
EVENT_SUBJECTS = ("results.>", "output.>")

_log = logging.getLogger("twolane")


async def serve_gateway(storage: Storage, *, task_status: TaskStatus[None]) -> None:
    async with anyio.create_task_group() as tasks:
        for principal in storage.principals:
            for subject, handler in _handlers(storage, principal).items():
                await _subscribe(storage, principal.public(subject), handler, tasks)
        await storage.presence.state()  # a round trip, after which the server has the subscriptions
        task_status.started()
        await anyio.sleep_forever()


def _handlers(storage: Storage, principal: Principal) -> dict[str, Handler]:
    jobs, files = JobDesk(storage, principal), FileDesk(storage, principal)

    async def parsed(data: bytes, shape: type[T]) -> T:
        data = await unwrapped(data, principal.name, storage.attachments)
        try:
            return msgspec.json.decode(data or b"{}", type=shape)
        except (ValueError, RecursionError) as error:
            raise RequestError("invalid_request", f"The request is malformed: {error}.") from None

    def taking(shape: type[T], answer: Callable[[T], Awaitable[object]]) -> Handler:
        async def handle(_: str, data: bytes) -> object:
            return await answer(await parsed(data, shape))

        return handle

    async def logs(job_id: str, data: bytes) -> object:
        return await jobs.logs(job_id, await parsed(data, LogsRequest))

    async def secrets(action: str, data: bytes) -> Names:
        if action == "set":
            request = await parsed(data, SecretRequest)
            await storage.secrets.set(request.name, request.value)
        elif action == "remove":
            await storage.secrets.remove((await parsed(data, SecretRequest)).name)
        elif action != "list":
            raise RequestError("invalid_request", "Secrets take `set`, `remove` and `list`.")
        return Names(await storage.secrets.names())

    return {
        "secrets.>": secrets,
        "run": lambda _, data: jobs.run(data),
        "status.>": jobs.status,
        "cancel.>": lambda job_id, _: jobs.cancel(job_id),
        "logs.>": logs,
        "ws.list": taking(ListRequest, files.list),
        "ws.write": taking(WriteRequest, files.write),
        "ws.log": taking(LogRequest, files.log),
        "blobs.put": lambda _, data: files.put_file_chunk(data),
        "blobs.attach": lambda _, data: files.put_attachment_chunk(data),
        "blobs.get": taking(Ticket, files.get_chunk),
    }


async def _subscribe(storage: Storage, subject: str, handler: Handler, tasks: TaskGroup) -> None:
    async def answer(message: Msg) -> None:
        reply = await _reply_from(handler, message.subject[len(subject) - 1 :], message.data)
        if message.reply:
            with suppress(nats.errors.Error):  # the caller will ask again
                await storage.connection.publish(message.reply, reply)

    async def on_request(message: Msg) -> None:
        if not tasks.cancel_scope.cancel_called:
            tasks.start_soon(answer, message)

    await storage.connection.subscribe(subject, queue="gateways", cb=on_request)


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
