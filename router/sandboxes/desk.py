"""Answers requests about sandboxes, by passing them to the worker that has each, if one has."""

import asyncio
import time
from contextlib import suppress

import anyio
import msgspec
import nats.errors
from msgspec.structs import replace

from router.admission import unwrapped
from router.presence import Presence
from router.principal import Principal
from router.requests import parsed
from router.sandboxes import addresses, snapshots
from router.sandboxes.admission import parse_spec
from router.sandboxes.records import SandboxRecord, lost_sandbox, no_such_sandbox
from router.storage import Storage
from twolane import RequestError, ServiceError
from twolane._sandbox_messages import ListSandboxes, ResumeRequest, SnapshotRequest
from twolane._sandbox_types import SandboxInfo, SandboxSpec, is_sandbox_id

_LOOK_EVERY_S = 3  # whether a worker that has not answered yet is still there
_LONGEST_S = 3600
_WORKER_RETURNS_WITHIN_S = 25
_TRIES_FOR_ROOM = 3
_NO_ROOM, _TAKEN = b'{"error":{"code":"no_room"', b'{"error":{"code":"sandbox_taken"'


class SandboxDesk:
    def __init__(self, storage: Storage, principal: Principal) -> None:
        self._storage = storage
        self._records = storage.sandboxes
        self._principal = principal
        self._presence = Presence(storage.presence, "")

    async def answer(self, subject: str, data: bytes) -> object:
        name, attachments = self._principal.name, self._storage.attachments
        match subject.split("."):
            case ["create"]:
                return await self._create(parse_spec(await unwrapped(data, name, attachments)))
            case ["list"]:
                return await self._list(await parsed(data, name, attachments, ListSandboxes))
            case ["snapshots"]:
                return [each.info for each in await self._records.snapshots(name)]
            case ["delete_snapshot"]:
                return await self._delete(await parsed(data, name, attachments, SnapshotRequest))
            case [sandbox_id, verb] if is_sandbox_id(sandbox_id) and verb.isidentifier():
                return await self._pass_on(sandbox_id, verb, data)
        raise no_such_sandbox(subject.partition(".")[0])

    async def _create(self, spec: SandboxSpec) -> object:
        host = None
        if spec.snapshot is not None:
            snapshot = await self._records.snapshot(self._principal.name, spec.snapshot)
            spec, host = snapshots.spec_from(snapshot, spec), snapshot.host
        return await self._place(spec, host, "create")

    async def _place(self, spec: SandboxSpec, host: str | None, verb: str) -> object:
        subject, sandbox_id = addresses.of_host(self._principal, host, verb), spec.id or ""
        for _ in range(_TRIES_FOR_ROOM):  # each goes to a worker at random
            reply = await self._ask(subject, msgspec.json.encode(spec), sandbox_id)
            if reply is None or not reply.startswith(_NO_ROOM):
                break
        if reply is None:
            problem = await self._presence.problem_now("heavy")
            away = f"The host {host} has this snapshot, and" if host else "The heavy worker"
            message = problem.message if problem else f"{away} does not answer. Try again."
            raise ServiceError("no_lane", message)
        return await self._pass_on(sandbox_id, "resume", b"") if reply.startswith(_TAKEN) else reply

    async def _list(self, request: ListSandboxes) -> list[SandboxInfo]:
        async def fresh(record: SandboxRecord) -> SandboxInfo | None:
            subject = addresses.of_sandbox(self._principal, record.info.id, "info")
            with suppress(nats.errors.Error, msgspec.ValidationError):
                reply = await self._storage.connection.request(subject, b"", _LOOK_EVERY_S)
                return msgspec.json.decode(reply.data, type=SandboxInfo)
            found = await self._as_it_stands(record.info.id)
            return found.info if found else None

        records = await self._records.all(self._principal.name)
        wanted = (each for each in records if request.labels.items() <= each.info.labels.items())
        found = filter(None, await asyncio.gather(*map(fresh, wanted)))
        return sorted(found, key=lambda info: info.created_s)

    async def _delete(self, request: SnapshotRequest) -> object:
        snapshot = await self._records.snapshot(self._principal.name, request.name or "")
        await snapshots.forget_snapshot(self._storage, self._principal, snapshot.info.id)
        subject = addresses.of_host(self._principal, snapshot.host, "remove_image")
        with suppress(nats.errors.Error):  # a host that is away removes it when it is back
            await self._storage.connection.request(subject, snapshot.info.id.encode(), 5)
        return {}

    async def _pass_on(self, sandbox_id: str, verb: str, data: bytes) -> object:
        subject = addresses.of_sandbox(self._principal, sandbox_id, verb)
        deadline = time.monotonic() + _WORKER_RETURNS_WITHIN_S
        while (reply := await self._ask(subject, data, sandbox_id)) is None:
            if not (record := await self._as_it_stands(sandbox_id)):
                raise no_such_sandbox(sandbox_id)
            if record.info.state == "lost":
                return await self._answer_for_lost(record, verb, data)
            if time.monotonic() > deadline:
                raise ServiceError("no_lane", "The sandbox's worker does not answer. Try again.")
            await anyio.sleep(0.1)
        return reply

    async def _as_it_stands(self, sandbox_id: str) -> SandboxRecord | None:
        """A host that is away may come back, so the loss is stored only when someone goes on."""
        record = await self._records.find(self._principal.name, sandbox_id)
        if record is None:
            return None
        if (host := record.info.host) and not await self._presence.has_host("heavy", host):
            record.become_lost(f"its host {host} does not answer")
        elif record.info.state == "lost" and (record.info.expires_s or 0) < time.time():
            await self._records.remove(self._principal.name, record)
            return None
        return record

    async def _answer_for_lost(self, record: SandboxRecord, verb: str, data: bytes) -> object:
        name = self._principal.name
        if verb == "info":
            return record.info
        if verb == "kill":
            await self._records.remove(name, record)
            await self._storage.audit.note(name, "sandbox", "killed", job=record.info.id)
            return {}
        if verb != "resume":
            raise lost_sandbox(record.info)
        request = await parsed(data, name, self._storage.attachments, ResumeRequest)
        if problem := await self._presence.problem_now("heavy"):
            raise ServiceError(problem.code, problem.message)
        if not await self._records.save(name, record):
            raise RequestError("sandbox_taken", "The sandbox has just changed. Try again.")
        spec = replace(record.spec, idle_s=request.idle_s or record.spec.idle_s)
        return await self._place(spec, None, "revive")

    async def _ask(self, subject: str, data: bytes, sandbox_id: str) -> bytes | None:
        """None if no worker is there, or stays there."""
        connection = self._storage.connection
        asking = asyncio.ensure_future(connection.request(subject, data, _LONGEST_S))
        info = addresses.of_sandbox(self._principal, sandbox_id, "info")
        try:
            while not (await asyncio.wait([asking], timeout=_LOOK_EVERY_S))[0]:
                try:
                    await connection.request(info, b"", 4 * _LOOK_EVERY_S)
                except (nats.errors.NoRespondersError, nats.errors.TimeoutError):
                    if not (await asyncio.wait([asking], timeout=1))[0]:
                        return None
            return asking.result().data
        except (nats.errors.NoRespondersError, nats.errors.TimeoutError):
            return None
        finally:
            asking.cancel()
