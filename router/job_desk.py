"""Answers requests about jobs: run, status, cancel and logs."""

import asyncio
import base64
import uuid
from contextlib import aclosing
from functools import partial

import anyio
import msgspec

from router.accepted import Accepted
from router.admission import id_in, parse_job, unwrapped
from router.control import Order, ask_worker, cancellations_subject
from router.endings import end_job
from router.job_cleaner import first_unfinished
from router.lane import StreamName
from router.principal import Principal
from router.results import CANCELLED, bare_result
from router.storage import Storage
from twolane import Error, Job, RequestError, Result, Status
from twolane._announcements import announced, listening
from twolane._job import is_name
from twolane._messages import Bytes, Cancelled, CancelRequest, LogsRequest, Standing
from workspace.entry import CHUNK_BYTES
from workspace.stream import Taken

_WORKER_STOPS_WITHIN_S = 6  # well within the time that a client waits for a reply
_CANCELS_AT_ONCE = 32
_standing = msgspec.json.Decoder(Standing).decode


class JobDesk:
    def __init__(self, storage: Storage, principal: Principal) -> None:
        self._storage = storage
        self._principal = principal

    async def run(self, data: bytes) -> bytes | Result:
        """Even a malformed job is stored, so that a worker refuses it as it would any other."""
        principal = self._principal
        job_id = await self._id_in(data) or uuid.uuid4().hex
        subject = principal.public(f"results.{job_id}")
        async with listening(self._storage.connection, subject) as announcement:
            try:
                await principal.jobs.append(principal.public(f"jobs.{job_id}"), data)
            except Taken:
                if answer := await self._mismatch(job_id, data) or await principal.result(job_id):
                    return answer
            return await announced(announcement, partial(principal.result, job_id))

    async def status(self, job_id: str, data: bytes) -> bytes | Result | Standing:
        """If a job comes with the request, and is not the one under this id, it is rejected."""
        if not is_name(job_id):
            return Standing(job_id, Status.UNKNOWN)
        holds_job = b'"language"' in data or b'"blob"' in data
        if holds_job and (rejection := await self._mismatch(job_id, data)):
            return rejection
        if result := await self._principal.result(job_id):
            return result
        if not (accepted := await self._accepted(job_id)):
            return Standing(job_id, Status.UNKNOWN)
        if await ask_worker(self._storage.connection, accepted, Order("status")) is not None:
            return Standing(job_id, Status.RUNNING)
        return await self._principal.result(job_id) or Standing(job_id, Status.QUEUED)

    async def cancel(self, job_id: str) -> bytes | Standing:
        accepted = await self._accepted(job_id)
        return await self._cancel(accepted) if accepted else Standing(job_id, Status.UNKNOWN)

    async def cancel_all(self, request: CancelRequest) -> Cancelled:
        principal, found = self._principal, list[str]()
        first = await first_unfinished(principal)
        async with aclosing(principal.jobs.replay_all(principal.public("jobs.>"), first)) as jobs:
            async for stored in jobs:
                job = await self.job_of(accepted := Accepted.stored_as(principal, stored))
                if job and request.labels.items() <= job.labels.items():
                    found.append(accepted.id)
        cancelled: set[str] = set()
        newest_first = reversed(found)  # or each job that is stopped would make room for the next

        async def work() -> None:
            for job_id in newest_first:
                if not await principal.result(job_id):
                    reply = await self.cancel(job_id)
                    if isinstance(reply, bytes) and _standing(reply).status is Status.CANCELLED:
                        cancelled.add(job_id)

        await asyncio.gather(*(work() for _ in range(_CANCELS_AT_ONCE)))
        return Cancelled([job_id for job_id in found if job_id in cancelled])

    async def end_queued(
        self, accepted: Accepted, job: Job | None, status: Status, error: Error
    ) -> None:
        """End a job that no worker answers for, and tell any that is about to start it."""
        await end_job(self._storage, accepted, job, bare_result(accepted.id, status, error, job))
        subject = cancellations_subject(self._principal)
        await self._storage.connection.publish(subject, b"%d" % accepted.sequence)

    async def job_of(self, accepted: Accepted) -> Job | None:
        """None if it is malformed."""
        return await self._parsed(accepted.data, accepted.id)

    async def _cancel(self, accepted: Accepted) -> bytes:
        connection = self._storage.connection
        # Its worker should end it if it can, as only the worker has its output and its changes.
        with anyio.move_on_after(_WORKER_STOPS_WITHIN_S):
            while await ask_worker(connection, accepted, Order("cancel")) is not None:
                await anyio.sleep(0.02)
        while not (result := await self._principal.result(accepted.id)):
            job = await self.job_of(accepted)
            await self.end_queued(accepted, job, Status.CANCELLED, CANCELLED)
        return result

    async def logs(self, job_id: str, request: LogsRequest) -> Bytes:
        """Output from an offset on, in pages. An empty page is the end of what there is."""
        accepted = await self.require(job_id)
        order = Order("output", request.stream, max(request.offset, 0))
        if data := await ask_worker(self._storage.connection, accepted, order):
            return Bytes(data)
        if not (stored := await self._principal.result(job_id)):
            return Bytes(b"")
        result = msgspec.json.decode(stored, type=Result)
        if blob := getattr(result, f"{order.stream}_blob"):
            number, start = divmod(order.offset, CHUNK_BYTES)
            if number >= len(blob.tickets):
                return Bytes(blob.inline[order.offset :])
            chunk = await self._storage.attachments.get(self._principal.name, blob.tickets[number])
            return Bytes(chunk[start:])
        exact = getattr(result, f"{order.stream}_base64")
        whole = base64.b64decode(exact) if exact else getattr(result, order.stream).encode()
        return Bytes(whole[order.offset :])

    async def output_so_far(self, accepted: Accepted, stream: StreamName) -> str:
        """Of a running job, shortened as its result's would be."""
        excerpt = await ask_worker(self._storage.connection, accepted, Order("excerpt", stream))
        return (excerpt or b"").decode()

    async def require(self, job_id: str) -> Accepted:
        if accepted := await self._accepted(job_id):
            return accepted
        raise RequestError("unknown_job", f"There is no job {job_id[:128]!r}.")

    async def _accepted(self, job_id: str) -> Accepted | None:
        principal = self._principal
        stored = is_name(job_id) and await principal.jobs.last(principal.public(f"jobs.{job_id}"))
        return Accepted.stored_as(principal, stored) if stored else None

    async def _id_in(self, message: bytes) -> str | None:
        try:
            return id_in(await unwrapped(message, self._principal.name, self._storage.attachments))
        except RequestError:
            return None

    async def _parsed(self, data: bytes, job_id: str) -> Job | None:
        try:
            data = await unwrapped(data, self._principal.name, self._storage.attachments)
            return parse_job(data, job_id)
        except RequestError:
            return None

    async def _mismatch(self, job_id: str, data: bytes) -> Result | None:
        first = await self._accepted(job_id)
        if first is None or first.data == data:
            return None
        job = await self._parsed(data, job_id)
        if job and job == await self._parsed(first.data, job_id):
            return None
        message = f"The id {job_id} belongs to a different job, which stands. Use a new id."
        return bare_result(job_id, Status.REJECTED, Error("id_taken", message), job)
