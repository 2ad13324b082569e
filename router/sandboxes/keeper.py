"""A heavy worker's sandboxes: it makes them, takes paused ones over, and answers for them."""

import logging
from contextlib import suppress
from functools import partial

import anyio
import msgspec
import nats.errors
from anyio.abc import TaskGroup, TaskStatus
from msgspec.structs import replace

from router.principal import Principal
from router.requests import answer_requests, parsed
from router.sandboxes import addresses, snapshots
from router.sandboxes.admission import first_info, terms_of
from router.sandboxes.box import Boxes
from router.sandboxes.hosted import HostedSandbox
from router.sandboxes.records import Progress, SandboxRecord, no_such_sandbox
from router.station import Station
from twolane import RequestError, ServiceError
from twolane import _sandbox_messages as messages
from twolane._sandbox_types import SandboxInfo, SandboxSpec

_log = logging.getLogger("twolane")
_LEAVE_WITHIN_S = 25


class Keeper:
    _tasks: TaskGroup

    def __init__(self, station: Station, boxes: Boxes, host: str) -> None:
        self._station = station
        self._storage = station.storage
        self._records = station.storage.sandboxes
        self._boxes = boxes
        self._host = host
        self._hosted: set[HostedSandbox] = set()
        self._stop: anyio.Event | None = None

    async def serve(self, stop: anyio.Event, *, task_status: TaskStatus[None]) -> None:
        self._stop = stop
        async with anyio.create_task_group() as self._tasks:
            await self._storage.roster.refresh()
            await self._adopt()
            await self._storage.roster.follow(self._listen_for)
            task_status.started()
            await stop.wait()
            with anyio.move_on_after(_LEAVE_WITHIN_S):
                async with anyio.create_task_group() as leaving:
                    for hosted in list(self._hosted):
                        leaving.start_soon(hosted.leave)
            self._tasks.cancel_scope.cancel()

    async def _adopt(self) -> None:
        """What this host's last worker left."""
        own: list[tuple[Principal, SandboxRecord]] = []
        images: list[str] = []
        for principal in self._storage.principals:
            records = await self._records.all(principal.name)
            own += ((principal, each) for each in records if each.info.host == self._host)
            images += (each.info.id for each in await self._records.snapshots(principal.name))
        kept = [record.remains for _, record in own if record.remains]
        with suppress(ServiceError):  # without an engine, resuming one will tell
            kept = await self._boxes.adopt(kept, images)
        for principal, record in own:
            if record.remains in kept:
                await self._tasks.start(self._keep, principal, record)
                continue
            because = "it was gone from the engine" if record.remains else "its worker died"
            record.become_lost(because)
            if await self._records.save(principal.name, record):
                await self._storage.audit.note(
                    principal.name, "sandbox", f"lost: {because}", job=record.info.id
                )

    async def _listen_for(self, principal: Principal) -> None:
        async def answer(verb: str, data: bytes) -> object:
            if verb == "remove_image":
                await self._boxes.remove_image(data.decode())
                return {}
            if self._stop and self._stop.is_set():
                raise ServiceError("no_room", "The worker is stopping. Try again.")
            return await self._start(principal, msgspec.json.decode(data, type=SandboxSpec), verb)

        for host in (None, self._host):
            subject = addresses.of_host(principal, host, "*")
            await answer_requests(self._storage.connection, subject, answer, self._tasks)

    async def _start(self, principal: Principal, spec: SandboxSpec, verb: str) -> SandboxInfo:
        """A new sandbox, or one that was lost."""
        terms = await terms_of(spec, principal, self._station)
        info = first_info(spec, terms, self._host)
        record = SandboxRecord(spec=spec, info=info, progress=Progress())
        lost = await self._records.find(principal.name, info.id) if verb == "revive" else None
        if lost and lost.info.state == "lost":
            info = replace(info, created_s=lost.info.created_s, lost=lost.info.lost)
            record = replace(
                lost, spec=spec, info=info, progress=Progress(steps=lost.progress.steps)
            )
        elif verb == "revive":
            raise no_such_sandbox(info.id) if lost is None else _taken()
        if not await self._records.save(principal.name, record):
            raise _taken()
        hosted: HostedSandbox = await self._tasks.start(self._keep, principal, record)
        try:
            if spec.snapshot and not lost:
                await snapshots.lay_out(self._storage, principal, spec.snapshot, info.workspace)
            await hosted.start(terms, await self._saved_image(principal, spec))
        except BaseException:
            with anyio.move_on_after(5, shield=True):
                await hosted.give_up(lost)
            raise
        return hosted.info

    async def _saved_image(self, principal: Principal, spec: SandboxSpec) -> str | None:
        found = await self._records.snapshots(principal.name) if spec.snapshot else []
        here = [each.info.id for each in found if each.host == self._host]
        return spec.snapshot if spec.snapshot in here else None

    async def _keep(
        self, principal: Principal, record: SandboxRecord, *, task_status: TaskStatus[HostedSandbox]
    ) -> None:
        self._hosted.add(hosted := HostedSandbox(self._station, self._boxes, principal, record))
        subscription = await answer_requests(
            self._storage.connection,
            addresses.of_sandbox(principal, record.info.id, "*"),
            partial(self._answer, principal, hosted),
            self._tasks,
        )
        task_status.started(hosted)
        try:
            await hosted.live()
        except Exception:
            _log.exception("The sandbox %s met a fault in the service.", record.info.id)
            await hosted.leave()
        self._hosted.discard(hosted)
        with suppress(nats.errors.Error):
            await subscription.drain()  # type: ignore[no-untyped-call]

    async def _answer(
        self, principal: Principal, hosted: HostedSandbox, verb: str, data: bytes
    ) -> object:
        asked = partial(parsed, data, principal.name, self._storage.attachments)
        match verb:
            case "open":
                opening = await asked(messages.OpenCall)
                call = (await hosted.awake()).open(opening)
                await call.write(opening)
                return await call.page(0)
            case "read":
                reading = await asked(messages.ReadCall)
                return await hosted.call(reading.call).page(reading.after)
            case "write":
                writing = await asked(messages.WriteCall)
                await hosted.call(writing.call).write(writing)
                return {}
            case "keep" | "close":
                call = hosted.call((await asked(messages.CallRequest)).call)
                call.keep() if verb == "keep" else call.end()
                return {}
            case "kill":
                await hosted.kill()
                return {}
            case "metrics":
                return await hosted.metrics()
            case "snapshot":
                name = (await asked(messages.SnapshotRequest)).name
                return await snapshots.take_snapshot(self._storage, principal, hosted, name)
            case "pause":
                await hosted.pause(memory=(await asked(messages.PauseRequest)).memory)
            case "resume":
                await hosted.resume((await asked(messages.ResumeRequest)).idle_s)
            case "update":
                await hosted.update(await asked(messages.UpdateRequest))
            case "info":
                await hosted.require_presence()
            case _:
                raise RequestError("invalid_request", f"A sandbox cannot {verb[:40]!r}.")
        return hosted.info


def _taken() -> RequestError:
    return RequestError("sandbox_taken", "Another request has just started this sandbox.")
