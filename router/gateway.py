"""Serves the request subjects. It keeps no state, so any number of gateways can share them."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
import msgspec
from anyio.abc import TaskStatus

from router.admission import unwrapped
from router.file_desk import FileDesk
from router.job_desk import JobDesk
from router.principal import Principal
from router.requests import Handler, answer_requests
from router.storage import Storage
from twolane import RequestError
from twolane._messages import (
    ListRequest,
    LogRequest,
    LogsRequest,
    Names,
    SecretRequest,
    Ticket,
    WriteRequest,
)

T = TypeVar("T")

# What a principal's account sends to the service, and what it hears from it.
REQUEST_SUBJECTS = (
    "run",
    "explain",
    "jobs.>",
    "status.>",
    "cancel.>",
    "logs.>",
    "ws.>",
    "blobs.>",
    "secrets.>",
)
EVENT_SUBJECTS = ("results.>", "output.>")


async def serve_gateway(storage: Storage, *, task_status: TaskStatus[None]) -> None:
    async with anyio.create_task_group() as tasks:
        for principal in storage.principals:
            for subject, handler in _handlers(storage, principal).items():
                await answer_requests(storage.connection, principal.public(subject), handler, tasks)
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
