"""Containers that are started before any job asks for them."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import anyio
from msgspec import Struct

from heavy_runtime.agent_link import AgentLost
from heavy_runtime.checkout import Checkout
from heavy_runtime.container import Container, Model
from heavy_runtime.engine import Resources
from router.metrics import POOL_REQUESTS
from twolane import ServiceError

_HUSH_S = 0.15
AFTER_JOB_S = 0.015  # in which its result is committed and sent
_EXTRAS_KEPT_S = 300


class Order(Struct, frozen=True):
    model: Model
    resources: Resources
    checkout: Checkout | None = None  # or a blank one


class ContainerPool:
    """Holds `size` of the usual container, and as many again for recent images and workspaces."""

    def __init__(
        self,
        size: int,
        start: Callable[[Order], Container],
        discard: Callable[[Container], object],
    ) -> None:
        self._size = size
        self._start = start
        self._discard = discard
        self._usual: Order | None = None
        self._spares: list[Container] = []
        self._orders: list[Order] = []
        self._hushed_until: list[float] = []
        self._changed = anyio.Event()

    def __len__(self) -> int:
        return len(self._spares)

    def take(self, model: Model, checkout: Checkout | None) -> Container | None:
        """It may still be starting, or have died."""
        found = next((each for each in self._spares if _serves(each, model, checkout)), None)
        POOL_REQUESTS.labels("hit" if found else "miss").inc()
        if found:
            self._spares.remove(found)
            self._changed.set()
        if checkout:
            self.release(checkout)
        return found

    def release(self, checkout: Checkout) -> None:
        self._orders = [each for each in self._orders if each.checkout is not checkout]
        self._evict(lambda spare: spare.checkout is checkout)

    def keep_usual(self, order: Order) -> None:
        self._usual = order
        self.note_image(order.model.image, order.model.image_id)
        self._changed.set()

    def expect(self, order: Order) -> None:
        """A job like one that has just run is likely to follow."""
        if self._usual and order.model == self._usual.model and not order.checkout:
            self.keep_usual(order)
        elif self._size:
            self._orders = [*self._orders, order][-self._size :]
            self._changed.set()

    def note_image(self, image: str, image_id: str | None) -> None:
        def is_stale(model: Model) -> bool:
            return model.image == image and model.image_id != image_id

        self._orders = [each for each in self._orders if not is_stale(each.model)]
        if self._usual and is_stale(self._usual.model):
            self._usual = None
        self._evict(lambda spare: is_stale(spare.model))

    @property
    def usual(self) -> Order | None:
        return self._usual

    def evict_unwanted(self) -> None:
        unwanted = self._extras()[: -self._size]
        too_old = time.monotonic() - _EXTRAS_KEPT_S
        unwanted += [each for each in self._extras() if each.made_at < too_old]
        self._evict(unwanted.__contains__)

    @contextmanager
    def hushed(self) -> Iterator[None]:
        """Starting a container takes every core, so it waits for a short job to end."""
        self._hushed_until.append(until := time.monotonic() + _HUSH_S)
        try:
            yield
        finally:
            self._hushed_until.remove(until)
            self._changed.set()

    def hush_briefly(self) -> None:
        self._hushed_until.append(until := time.monotonic() + _HUSH_S)
        asyncio.get_running_loop().call_later(_HUSH_S, self._hushed_until.remove, until)

    async def refill_for_ever(self) -> None:
        while True:
            await self._changed.wait()
            self._changed = anyio.Event()
            await anyio.sleep(AFTER_JOB_S)
            while max(self._hushed_until, default=0) > time.monotonic():
                await anyio.sleep(2 * AFTER_JOB_S)
            if order := self._next_order():
                await self._fill(order)

    async def _fill(self, order: Order) -> None:
        self._spares.append(spare := self._start(order))
        self.evict_unwanted()
        with suppress(ServiceError, AgentLost):  # a job that meets the same fault reports it
            await spare.ready()
            self._changed.set()
            return
        self._evict(lambda each: each is spare)

    def _next_order(self) -> Order | None:
        if self._orders:
            return self._orders.pop()
        return self._usual if len(self._spares) - len(self._extras()) < self._size else None

    def _extras(self) -> list[Container]:
        usual = self._usual
        return [each for each in self._spares if not (usual and _serves(each, usual.model, None))]

    def _evict(self, is_unwanted: Callable[[Container], bool]) -> None:
        for spare in list(filter(is_unwanted, self._spares)):
            self._spares.remove(spare)
            self._discard(spare)


def _serves(spare: Container, model: Model, checkout: Checkout | None) -> bool:
    has_files = spare.checkout is checkout if checkout else spare.checkout.holder is None
    return has_files and spare.model == model
