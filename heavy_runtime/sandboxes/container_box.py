"""A `Box` that is a container with a lasting agent."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any

import anyio
import msgspec
from anyio import to_thread
from msgspec import Meta, Struct
from msgspec.structs import replace

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLink, AgentLost
from heavy_runtime.change_collector import ChangeCollector, TooManyChanges
from heavy_runtime.container_supply import CLEAN_UP_S
from heavy_runtime.file_sender import send_entries
from heavy_runtime.plant import Plant
from heavy_runtime.proxy import proxy_environment, serve_proxy
from heavy_runtime.sandboxes.exchange import Exchange
from heavy_runtime.tunnels import FRAMES as TUNNEL_FRAMES
from heavy_runtime.tunnels import Tunnels
from router.sandboxes.box import BoxLost, Collected, Plan, Reading, Remains
from twolane import RequestError, ServiceError
from twolane._operations import Operation
from workspace.entry import MAX_FILE_BYTES, Entry
from workspace.snapshot import ContentStore, Snapshot

logger = logging.getLogger(__name__)

_PATIENCE_S = 120
_PART_WITHIN_S = 30
_MOST_MISSED = 100_000

_Amount = Annotated[int, Meta(ge=0, le=1 << 60)]


class _Report(Struct):
    cpu_ms: Annotated[float, Meta(ge=0, le=1e15)]
    memory_bytes: _Amount


class ContainerBox:
    def __init__(self, plant: Plant, link: AgentLink, plan: Plan, place: Remains) -> None:
        self._plant = plant
        self._engine = plant.engine
        self._link = link
        self._plan = plan
        self._place = place
        self._tasks = anyio.create_task_group()
        self._tunnels = Tunnels(link, self._tasks, lambda it: serve_proxy(it, plan.egress))
        self._received_bytes = 0
        self._relaying = asyncio.create_task(self._relay())

    async def _relay(self) -> AgentLost | None:
        """Until the agent is lost, or has fallen silent as it was told to."""
        loss = None
        async with self._tasks:
            try:
                expected = {*TUNNEL_FRAMES, frames.DONE}
                while (frame := await self._link.receive(expected, None))[0] != frames.DONE:
                    self._tunnels.take(*frame)
            except AgentLost as error:
                loss = error
            finally:
                self._tunnels.cut()
            self._tasks.cancel_scope.cancel()
        return loss

    async def lost(self) -> BoxLost:
        await asyncio.wait([self._relaying])
        loss = None if self._relaying.cancelled() else self._relaying.result()
        return await self._explained(str(loss or "it was stopped"))

    async def _explained(self, because: str) -> BoxLost:
        with suppress(ServiceError):
            if await to_thread.run_sync(self._engine.ran_out_of_memory, self._place.container):
                return BoxLost(f"{because}, after it ran out of memory")
        return BoxLost(because)

    @asynccontextmanager
    async def perform(self, operation: Operation | dict[str, Any]) -> AsyncIterator[Exchange]:
        try:
            async with self._tunnels.call() as tunnel:
                exchange = Exchange(tunnel)
                await exchange.link.send(frames.RUN, msgspec.json.encode(operation))
                yield exchange
        except AgentLost as loss:
            raise await self._explained(str(loss)) from None

    async def _ask(
        self, op: str, shape: Any = None, *, within_s: float | None = _PATIENCE_S, **fields: Any
    ) -> Any:
        with anyio.move_on_after(within_s):
            async with self.perform({"op": op, **fields}) as exchange:
                return await exchange.value(shape)
        raise BoxLost(f"it did not answer for {within_s:g} s")

    async def begin(self) -> None:
        plan = self._plan
        if plan.saved_image:
            await self._ask("unpack", within_s=None)
        await self._ask(
            "begin",
            within_s=max(plan.budget.timeout_s, _PATIENCE_S),
            env=proxy_environment(plan.job.allow_hosts or [], b"fetch") | plan.env,
            start_script=plan.setup.start_script,
            left_out=plan.left_out,
        )

    async def await_unwatched_end(self) -> None:
        await self._ask("await_end", within_s=None)

    async def collect(self, base: Snapshot) -> Collected:
        most_bytes = 2 * (self._plan.budget.write_bytes + MAX_FILE_BYTES) + self._received_bytes
        async with self.perform({"op": "collect"}) as exchange:
            collector = ChangeCollector(exchange.link, base, most_bytes)
            try:
                return Collected(await collector.collect(), collector.left_out, collector.error)
            except TooManyChanges:
                message = "More files changed than one commit holds. Move some out of /workspace."
                raise RequestError("too_many_changes", message) from None

    async def settle(self, held: Collection[str]) -> None:
        await self._ask("settle", held=list(held))

    async def receive(
        self, entries: Iterable[tuple[str, Entry | None]], contents: ContentStore
    ) -> list[str]:
        missed: list[str] = []
        async with self.perform({"op": "receive"}) as exchange:
            self._received_bytes += await send_entries(exchange.link, contents, entries)
            await exchange.link.send(frames.SEAL)
            expected = {frames.DOUBTFUL, frames.DONE}
            while (frame := await exchange.link.receive(expected))[0] != frames.DONE:
                missed.append(frame[1][:4096].decode(errors="replace"))
                if len(missed) > _MOST_MISSED:
                    raise AgentLost("too many of its files stood in the way of a commit")
        return missed

    async def measure(self) -> Reading:
        report = await self._ask("measure", _Report)
        return Reading(report.cpu_ms, report.memory_bytes)

    async def written_bytes(self) -> int:
        engine, place = self._engine, self._place
        inside: int | None = await self._ask("measure_disk", _Amount | None, within_s=None)
        if inside is None:
            whole = await to_thread.run_sync(engine.volume_bytes, place.volume)
            inside = max(0, whole - self._received_bytes)
        return inside + await to_thread.run_sync(engine.written_bytes, place.container)

    async def end_processes(self) -> None:
        await self._ask("end_processes")

    async def save_image(self, name: str) -> None:
        await self._ask("pack", within_s=None)
        try:
            image = self._plant.sweeper.saved_image(name)
            await to_thread.run_sync(self._engine.save_image, self._place.container, image)
        finally:
            await self._ask("drop_pack")

    async def pause(self, *, with_memory: bool) -> Remains:
        remains, engine = replace(self._place, kind="frozen"), self._engine
        to_disk = (
            with_memory
            and engine.can_checkpoint(self._plan.setup.runtime)
            and not await self._ask("holds_deleted_files", bool)
        )
        with suppress(AgentLost):
            await self._link.send(frames.STOP)
        await asyncio.wait([self._relaying], timeout=_PART_WITHIN_S)
        if not self._relaying.done() or self._relaying.result():
            raise BoxLost("its agent did not get ready to pause")
        self._link.close()
        if to_disk and await to_thread.run_sync(engine.checkpoint, remains.container):
            remains = replace(remains, kind="checkpointed")
        else:
            await to_thread.run_sync(engine.freeze, remains.container)
        note_pause(self._plant, remains)
        return remains

    async def remove(self) -> None:
        self._relaying.cancel()
        await asyncio.wait([self._relaying])
        self._link.close()
        await discard(self._plant, self._place)


def note_pause(plant: Plant, remains: Remains) -> None:
    if remains.kind == "frozen":
        plant.admission.reserve(remains.container, remains.memory_bytes, force=True)
    else:
        plant.admission.release(remains.container)


async def discard(plant: Plant, place: Remains) -> None:
    plant.admission.release(place.container)
    with anyio.move_on_after(CLEAN_UP_S, shield=True):
        try:
            await to_thread.run_sync(plant.engine.remove, place.container)
            await to_thread.run_sync(plant.engine.remove_volume, place.volume)
        except ServiceError as error:
            logger.warning("The container %s is left to the next sweep. %s", place.container, error)
