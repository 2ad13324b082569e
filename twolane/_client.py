"""The async client."""

import codecs
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal, TypeAlias

import anyio
import anyio.to_thread
import msgspec
import nats.errors
from msgspec.structs import replace
from nats.aio.msg import Msg

from twolane._announcements import announced, listening
from twolane._autostart import service_url
from twolane._channel import Channel, encoded
from twolane._connection import ApiError, open_connection
from twolane._errors import RequestError, ServiceError
from twolane._groups import Groups
from twolane._history import WorkspaceInfo
from twolane._job import NAME_RULE, Job, LaneName, is_name
from twolane._keys import Keys
from twolane._messages import (
    AuditRequest,
    Bytes,
    Cancelled,
    CancelRequest,
    CollectRequest,
    HistoryRequest,
    LogsRequest,
    NamesRequest,
    Standing,
    UsageRequest,
    WorkspacePage,
)
from twolane._records import AuditEntry, Collected, JobInfo, UsageTotal
from twolane._result import Explanation, Output, Result, Status
from twolane._sandbox import Sandboxes
from twolane._secrets import Secrets
from twolane._workspace import Workspace

JobLike: TypeAlias = Job | Mapping[str, Any] | str | bytes | None

_decode_result = msgspec.json.Decoder(Result).decode
_decode_standing = msgspec.json.Decoder(Standing).decode
_decode_output = msgspec.json.Decoder(Output).decode


class _Ack(msgspec.Struct):
    error: ApiError | None = None


_decode_ack = msgspec.json.Decoder(_Ack).decode


class Client:
    """Made by `twolane.connect`. A job is a `Job`, a mapping, JSON text, or keyword arguments."""

    def __init__(self, channel: Channel) -> None:
        self.groups = Groups(channel)
        self.keys = Keys(channel)
        self.sandboxes = Sandboxes(channel)
        self.secrets = Secrets(channel)
        self._channel = channel
        self._connection = channel.connection

    async def run(
        self,
        job: JobLike = None,
        /,
        *,
        on_output: Callable[[Output], None] | None = None,
        **fields: Any,
    ) -> Result:
        """Send a job and wait for its result, however long it takes and whatever its status."""
        job_id, payload = _prepared(job, fields)
        payload = await self._channel.wrapped(payload)
        if job_id is None:  # the service says what is wrong with it
            return await self._whole(await self._channel.send("run", payload))
        async with (
            self._hearing_output(job_id, on_output),
            listening(self._connection, f"{self._channel.prefix}.results.{job_id}") as announcement,
        ):
            result = await self._send(job_id, payload)
            return await self._whole(
                result or await announced(announcement, partial(self._ask, job_id))
            )

    async def submit(self, job: JobLike = None, /, **fields: Any) -> str:
        """Send a job, and return its id once it is safely stored."""
        job_id, payload = _prepared(job, fields)
        if job_id is None:
            raise RequestError("invalid_job", f"A job is a JSON object whose id is {NAME_RULE}.")
        earlier = await self._send(job_id, await self._channel.wrapped(payload))
        if earlier and (error := _decode_result(earlier).error) and error.code == "id_taken":
            raise RequestError(error.code, error.message)
        return job_id

    async def explain(self, job: JobLike = None, /, **fields: Any) -> Explanation:
        """Runs nothing. Raises `RequestError` for a job that would be rejected."""
        payload = await self._channel.wrapped(_prepared(job, fields)[1])
        return msgspec.json.decode(await self._channel.send("explain", payload), type=Explanation)

    async def result(self, job_id: str) -> Result:
        """Wait for the result of a job that was sent earlier, by any client of this principal."""
        async with listening(
            self._connection, f"{self._channel.prefix}.results.{_checked(job_id)}"
        ) as announcement:
            result = await self._ask(job_id)
            return await self._whole(
                result or await announced(announcement, partial(self._ask, job_id))
            )

    async def results(
        self,
        group: str,
        *,
        labels: Mapping[str, str] | None = None,
        ack_wait_s: float | None = None,
        idle_s: float | None = None,
    ) -> AsyncGenerator[Result, None]:
        """As a member of a durable group, which is made if need be.

        A result is acknowledged when the loop asks for the next. With `idle_s`, the loop ends once
        none has come for that long.
        """
        await self.groups.create(group, labels=labels, ack_wait_s=ack_wait_s)
        async with aclosing(self.groups._drain(group, idle_s)) as queue:
            async for result in queue:
                yield await self._whole(result)

    async def status(self, job_id: str) -> Status:
        return _decode_standing(await self._channel.send(f"status.{_checked(job_id)}")).status

    async def cancel(self, job_id: str) -> Result:
        """The job's result: `cancelled`, unless it had already ended."""
        reply = await self._channel.send(f"cancel.{_checked(job_id)}")
        return await self._whole(_known(reply))

    async def cancel_all(self, labels: Mapping[str, str]) -> list[str]:
        """Cancel every queued or running job that has all of these labels. Returns their ids."""
        request = CancelRequest(dict(labels))
        return (await self._channel.ask("cancel", request, Cancelled, slow=True)).cancelled

    async def jobs(
        self,
        search: str = "",
        *,
        status: str | None = None,
        lane: LaneName | None = None,
        workspace: str | None = None,
        principal: str | None = None,
        before_s: float | None = None,
        limit: int = 50,
    ) -> list[JobInfo]:
        """Kept jobs that have each word of `search`, newest first."""
        request = HistoryRequest(
            search=search,
            status=status,
            lane=lane,
            workspace=workspace,
            principal=principal,
            before_s=before_s,
            limit=limit,
        )
        return await self._channel.ask("history", request, list[JobInfo], slow=True)

    async def logs(
        self, job_id: str, stream: Literal["stdout", "stderr"] = "stdout", *, offset: int = 0
    ) -> bytes:
        """A job's exact output from `offset` on, as far as it is kept, even while it runs."""
        subject, data = f"logs.{_checked(job_id)}", bytearray()
        while True:
            page = await self._channel.ask(subject, LogsRequest(stream, offset + len(data)), Bytes)
            if not page.data:
                return bytes(data)
            data += page.data

    def workspace(self, name: str) -> Workspace:
        return Workspace(self._channel, name)

    async def workspaces(self) -> list[WorkspaceInfo]:
        """Those that this principal may read."""
        found: list[WorkspaceInfo] = []
        after: str | None = ""
        while after is not None:
            page = await self._channel.ask("ws.names", NamesRequest(after), WorkspacePage)
            found, after = found + page.workspaces, page.next
        return found

    async def gc(
        self,
        workspace: str | None = None,
        *,
        keep: int | None = None,
        keep_days: float | None = None,
        grace_s: float = 600,
    ) -> Collected:
        """Remove chunks that nothing names and, only with `keep` or `keep_days`, old history."""
        request = CollectRequest(
            workspace=workspace, keep=keep, keep_days=keep_days, grace_s=grace_s
        )
        return await self._channel.ask("ws.gc", request, Collected, slow=True)

    async def audit(
        self,
        *,
        principal: str | None = None,
        workspace: str | None = None,
        job: str | None = None,
        event: str | None = None,
        since_s: float = 0,
        limit: int = 100,
    ) -> list[AuditEntry]:
        """The latest entries, oldest first. All but admin see only their own."""
        request = AuditRequest(
            principal=principal,
            workspace=workspace,
            job=job,
            event=event,
            since_s=since_s,
            limit=limit,
        )
        return await self._channel.ask("audit", request, list[AuditEntry], slow=True)

    async def usage(
        self, by: str = "principal", *, principal: str | None = None, since_s: float = 0
    ) -> list[UsageTotal]:
        """Totals by `principal`, `workspace` or `label:NAME`."""
        request = UsageRequest(by=by, principal=principal, since_s=since_s)
        return await self._channel.ask("usage", request, list[UsageTotal], slow=True)

    async def _whole(self, encoded: bytes) -> Result:
        """With what the result only refers to."""
        result, read = _decode_result(encoded), self._channel.read
        if result.value_blob:
            value = msgspec.json.decode(await read(result.value_blob))
            result = replace(result, value=value, value_blob=None)
        if result.artifacts:
            whole = [it.holding(await read(it.blob)) if it.blob else it for it in result.artifacts]
            result = replace(result, artifacts=whole)
        return result

    async def _send(self, job_id: str, payload: bytes) -> bytes | None:
        """If the id was used before, this may already return a result."""
        error = _decode_ack(await self._channel.send(f"jobs.{job_id}", payload)).error
        if error and not error.means_taken:
            message = f"The job was not accepted: {error.description}."
            raise error.as_refusal() or ServiceError("not_accepted", message)
        return await self._ask(job_id, payload) if error else None

    async def _ask(self, job_id: str, job: bytes = b"") -> bytes | None:
        reply = _known(await self._channel.send(f"status.{job_id}", job))
        return reply if _decode_standing(reply).status.ended else None

    @asynccontextmanager
    async def _hearing_output(
        self, job_id: str, on_output: Callable[[Output], None] | None
    ) -> AsyncIterator[None]:
        if on_output is None:
            yield
            return

        async def hear(message: Msg) -> None:
            on_output(_decode_output(message.data))

        subscription = await self._connection.subscribe(
            f"{self._channel.prefix}.output.{job_id}", cb=hear
        )
        try:
            yield
            while subscription.pending_msgs:
                await anyio.sleep(0)
        finally:
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()


@asynccontextmanager
async def connect(url: str | None = None) -> AsyncIterator[Client]:
    """Connect to `url`, else to `NATS_URL`, else to the local service, starting it if need be."""
    connection = await open_connection(url or await anyio.to_thread.run_sync(service_url), "client")
    try:
        yield Client(Channel(connection))
    finally:
        with anyio.move_on_after(2, shield=True):
            await connection.close()


def _prepared(job: JobLike, fields: dict[str, Any]) -> tuple[str | None, bytes]:
    """The job's id, made up if it has none, and its JSON. No id means that it is malformed."""
    if isinstance(job, str | bytes):
        text = job.encode(errors="surrogatepass") if isinstance(job, str) else job
        try:
            job = msgspec.json.decode(text.removeprefix(codecs.BOM_UTF8), type=dict[str, Any])
        except (ValueError, RecursionError):
            return None, text
    given = msgspec.to_builtins(job) if isinstance(job, Job) else job or {}
    merged = {**given, **fields}
    for name in merged.keys() & {"code", "stdin", "files"}:
        if name != "code" or str(merged.get("language")).lower() != "wasm":
            merged[name] = _as_text(name, merged[name])
    if merged.get("id") is None:
        merged["id"] = uuid.uuid4().hex
    return merged["id"] if is_name(merged["id"]) else None, encoded(merged)


def _as_text(field: str, value: Any) -> Any:
    """JSON would turn bytes into base64, which only a wasm job's `code` should be."""
    if isinstance(value, Mapping):
        return {name: _as_text(field, each) for name, each in value.items()}
    try:
        return value.decode() if isinstance(value, bytes | bytearray) else value
    except UnicodeDecodeError:
        message = f"`{field}` takes text, and these bytes are not UTF-8. Put them in a workspace."
        raise RequestError("invalid_text", message) from None


def _checked(job_id: str) -> str:
    if not is_name(job_id):
        raise RequestError("invalid_id", f"A job's id is {NAME_RULE}, and {job_id!r} is not.")
    return job_id


def _known(reply: bytes) -> bytes:
    standing = _decode_standing(reply)
    if standing.status is Status.UNKNOWN:
        raise RequestError("unknown_job", f"There is no job {standing.id!r}.")
    return reply
