"""Where sandboxes get their containers, and how much of the engine they may take."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from anyio import to_thread

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLink, AgentLost
from heavy_runtime.container import resources_for
from heavy_runtime.plant import Plant
from heavy_runtime.sandboxes.container_box import ContainerBox, discard, note_pause
from router.sandboxes.box import Box, BoxLost, Plan, Remains
from twolane import ServiceError

_WAKE_WITHIN_S = 30


class ContainerBoxes:
    def __init__(self, connected: Callable[[], Awaitable[Plant]]) -> None:
        self._connected = connected

    async def start(self, plan: Plan) -> Box:
        plant = await self._connected()
        resources = resources_for(plan.budget.cpus, plan.budget.memory_bytes)
        if plan.saved_image:
            image = plant.sweeper.saved_image(plan.saved_image)
        else:
            image = await plant.images.resolve(plan.job.image, plan.job.packages)
        plant.admission.reserve(claim := object(), resources.memory_bytes)
        try:
            container = await plant.supply.take_for_good(image, plan.setup, resources)
        finally:
            plant.admission.release(claim)
        place = Remains(
            kind="frozen",
            container=container.name,
            volume=container.checkout.name,
            memory_bytes=resources.memory_bytes,
        )
        plant.admission.reserve(place.container, place.memory_bytes, force=True)
        return ContainerBox(plant, container.link, plan, place)

    async def resume(self, plan: Plan, remains: Remains) -> Box:
        plant = await self._connected()
        if remains.kind == "checkpointed":
            plant.admission.reserve(remains.container, remains.memory_bytes)
        wake = plant.engine.thaw if remains.kind == "frozen" else plant.engine.restore
        try:
            link = AgentLink(await to_thread.run_sync(wake, remains.container))
        except ServiceError as error:
            if error.code == "engine_refused":
                raise BoxLost(f"it could not be woken ({error.message})") from error
            note_pause(plant, remains)
            raise
        try:
            await link.send(frames.HELLO)
            await link.receive({frames.HELLO}, _WAKE_WITHIN_S)
        except AgentLost as loss:
            link.close()
            raise BoxLost(str(loss)) from None
        return ContainerBox(plant, link, plan, remains)

    async def holds(self, remains: Remains) -> bool:
        plant = await self._connected()
        state = await to_thread.run_sync(plant.engine.state, remains.container)
        return state == ("paused" if remains.kind == "frozen" else "exited")

    async def discard(self, remains: Remains) -> None:
        with suppress(ServiceError):  # without an engine, the next worker sweeps
            plant = await self._connected()
            if remains.kind == "frozen":  # gVisor passes no signal to a frozen container
                with suppress(ServiceError):
                    (await to_thread.run_sync(plant.engine.thaw, remains.container)).close()
            await discard(plant, remains)

    async def adopt(self, paused: list[Remains], saved_images: Collection[str]) -> list[Remains]:
        plant = await self._connected()
        spared = {name for each in paused for name in (each.container, each.volume)}
        await to_thread.run_sync(plant.sweeper.sweep_lasting, plant.engine, spared, saved_images)
        kept = []
        for each in paused:
            if await self.holds(each):
                note_pause(plant, each)
                kept.append(each)
            else:
                await self.discard(each)
        return kept

    async def remove_image(self, name: str) -> None:
        plant = await self._connected()
        with suppress(ServiceError):  # left to the next sweep
            await to_thread.run_sync(plant.engine.remove_image, plant.sweeper.saved_image(name))
