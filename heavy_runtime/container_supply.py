"""Where an attempt gets a container that no job has used, and where that container then goes."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress

import anyio
from anyio import to_thread
from msgspec.structs import replace

from heavy_runtime.agent_link import AgentLost
from heavy_runtime.agent_volume import install_agent
from heavy_runtime.checkout import Cache, Checkout, Holder
from heavy_runtime.checkout_shelf import CheckoutShelf
from heavy_runtime.container import Container, Model, resources_for
from heavy_runtime.container_pool import AFTER_JOB_S, ContainerPool, Order
from heavy_runtime.container_sweeper import LASTING
from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.engine import (
    IMAGE_MISSING,
    NO_ENGINE,
    UNKNOWN_RUNTIME,
    Engine,
    Labels,
    Resources,
)
from heavy_runtime.file_sender import cached_paths_for
from router.budgets import MB, default_limits
from router.lane import Attempt, Setup
from twolane import ServiceError

CLEAN_UP_S = 60
_USUAL_RESOURCES = resources_for(default_limits.cpus or 1, (default_limits.memory_mb or 1) * MB)


class Loan:
    """What one attempt has of the supply."""

    container: Container | None = None
    checkout: Checkout | None = None  # if it is leased from the shelf
    order: Order | None = None  # once it has been met


class ContainerSupply:
    def __init__(self, engine: Engine, labels: Labels, shelf: CheckoutShelf, pool: int) -> None:
        self.engine = engine
        self.pool = ContainerPool(pool, self._make, self._discard)
        self._labels = labels
        self._shelf = shelf
        self._alive: set[Container] = set()
        self._removals: set[asyncio.Task[None]] = set()
        self._unremoved: set[Checkout] = set()
        self._left_containers: set[str] = set()
        self._installing = anyio.Lock()

    @asynccontextmanager
    async def loan(self) -> AsyncIterator[Loan]:
        """Whatever is taken for the loan goes when the block ends."""
        loan = Loan()
        try:
            with self.pool.hushed():
                yield loan
        except BaseException:
            await self._take_back_and_wait(loan)
            raise
        # In the background, so that no result waits for it.
        self._take_back(loan, after_s=AFTER_JOB_S)

    async def take(self, loan: Loan, attempt: Attempt, image: str) -> Container:
        """A container that is ready. Fails with `ServiceError`."""
        setup, budget, workspace = attempt.setup, attempt.budget, attempt.snapshot.workspace
        image_id = await self._image_id(image)
        order = Order(
            Model(image=image, image_id=image_id, root=setup.root, runtime=setup.runtime),
            resources_for(budget.cpus, budget.memory_bytes),
        )
        holder = Holder(attempt.principal, workspace, setup.root) if workspace else None
        if holder and await self._find_checkout(loan, holder, order, attempt):
            assert loan.checkout
            with suppress(AgentLost):
                return await self._obtain(loan, replace(order, checkout=loan.checkout))
            loan.checkout.spoiled = True  # what its last job left may be the cause
            self._take_back(loan)
        container = await self._obtain_blank(loan, order)
        if holder:
            self._shelf.assign(container.checkout, holder)
            loan.checkout = container.checkout
        return container

    async def take_for_good(self, image: str, setup: Setup, resources: Resources) -> Container:
        """For a sandbox, which has to remove it and its checkout."""
        image_id = await self._image_id(image)
        model = Model(
            image=image, image_id=image_id, root=setup.root, runtime=setup.runtime, lasting=True
        )
        async with self.loan() as loan:
            container = await self._obtain_blank(loan, Order(model, resources))
            self._alive.discard(container)
            loan.container = None
        # Its first command comes next, and should not have to share the cores.
        self.pool.hush_briefly()
        return container

    async def _obtain_blank(self, loan: Loan, order: Order) -> Container:
        try:
            return await self._obtain(loan, order)
        except AgentLost as loss:
            raise ServiceError(
                "container_lost",
                f"A container of the image {order.model.image} did not start: {loss}. "
                "Check that the image is made for Linux on this engine's processor.",
            ) from loss

    async def _find_checkout(
        self, loan: Loan, holder: Holder, order: Order, attempt: Attempt
    ) -> bool:
        def suits(checkout: Checkout) -> bool:
            """A job that only reads, at an old version say, must not cost others their cache."""
            paths = checkout.cache.paths
            return attempt.updates_cache or cached_paths_for(attempt, paths) == paths

        while not (checkout := self._shelf.lease(holder, suits)):
            if not (lender := self._shelf.lender(holder)):
                return False
            if lender.sealed.is_set():
                return await self._borrow(loan, holder, order, lender)
            await lender.sealed.wait()
        loan.checkout = checkout
        return True

    async def _borrow(self, loan: Loan, holder: Holder, order: Order, lender: Checkout) -> bool:
        """In a container of its own, since no job may see what the lender's job is writing."""
        paths, changed_at = lender.cache.paths, lender.cache.changed_at
        loan.checkout = checkout = self._shelf.blank()
        self._shelf.assign(checkout, holder)
        loan.container = Container(self.engine, order.model, order.resources, checkout, lender)
        self._alive.add(loan.container)
        try:
            await loan.container.ready()
            await loan.container.copy_cache_of(lender, paths)
        except (ServiceError, AgentLost):
            self._take_back(loan)
            return False
        checkout.cache = Cache(paths=paths, changed_at=changed_at, taken_as_is=True)
        self._discard_loaned(loan)
        return True

    async def _obtain(self, loan: Loan, order: Order) -> Container:
        loan.container = self.pool.take(order.model, order.checkout)
        if loan.container and await loan.container.answers():
            with suppress(ServiceError):  # some engines cannot, and start another instead
                await loan.container.resize(order.resources)
                loan.order = order
                return loan.container
        try:
            return await self._start(loan, order)
        except ServiceError as error:
            if error.code in (NO_ENGINE, IMAGE_MISSING, UNKNOWN_RUNTIME):
                raise
        # The likeliest cause is an agent's volume that is new, or was pruned.
        async with self._installing:
            await to_thread.run_sync(install_agent, self.engine, DEFAULT_IMAGE, self._labels)
        return await self._start(loan, order)

    async def _start(self, loan: Loan, order: Order) -> Container:
        self._discard_loaned(loan)
        loan.container = self._make(order)
        await loan.container.ready()
        loan.order = order
        return loan.container

    def _make(self, order: Order) -> Container:
        checkout = order.checkout or self._shelf.blank()
        if order.model.lasting:
            checkout.labels = checkout.labels | LASTING
        self._alive.add(container := Container(self.engine, order.model, order.resources, checkout))
        return container

    async def _image_id(self, image: str) -> str:
        """Asked for each job, so that none runs in an image that has been replaced."""
        image_id = await to_thread.run_sync(self.engine.image_id, image, abandon_on_cancel=True)
        self.pool.note_image(image, image_id)
        if image_id is None:
            raise ServiceError(IMAGE_MISSING, f"Docker lacks the image {image}.")
        if image == DEFAULT_IMAGE:
            resources = self.pool.usual.resources if self.pool.usual else _USUAL_RESOURCES
            self.pool.keep_usual(Order(Model(image=image, image_id=image_id), resources))
        return image_id

    def _take_back(self, loan: Loan, after_s: float = 0) -> None:
        checkout, order = loan.checkout, loan.order
        self._discard_loaned(loan, after_s)
        loan.checkout = loan.order = None
        if checkout:
            self._shelf.give_back(checkout)
            if checkout in self._drop_surplus():
                checkout = None
        if order:
            # Starting within a very small job's limits would take long, or fail.
            is_small = order.resources.cpus < 1 or order.resources.memory_bytes < 128 * MB
            resources = _USUAL_RESOURCES if is_small else order.resources
            self.pool.expect(Order(order.model, resources, checkout))

    async def _take_back_and_wait(self, loan: Loan) -> None:
        self._take_back(loan)
        if self._removals:
            with anyio.move_on_after(CLEAN_UP_S, shield=True):
                await asyncio.wait(self._removals)

    def _discard_loaned(self, loan: Loan, after_s: float = 0) -> None:
        if loan.container:
            self._discard(loan.container, after_s)
            loan.container = None

    def _discard(self, container: Container, after_s: float = 0) -> None:
        async def remove() -> None:
            await asyncio.sleep(after_s)
            if not await container.remove():
                self._left_containers.add(container.name)

        self._alive.discard(container)
        container.checkout.vacated = self._in_background(remove())
        if container.checkout.holder is None:
            self._in_background(self._remove_checkout(container.checkout))

    def _drop_surplus(self, *, closing: bool = False) -> list[Checkout]:
        surplus = self._shelf.surplus(closing=closing)
        for checkout in surplus:
            self.pool.release(checkout)
            self._in_background(self._remove_checkout(checkout))
        return surplus

    async def _remove_checkout(self, checkout: Checkout) -> None:
        checkout.forget()
        if checkout.vacated:
            await asyncio.wait([checkout.vacated])
        try:
            await to_thread.run_sync(self.engine.remove_volume, checkout.name)
            self._unremoved.discard(checkout)
        except ServiceError:  # its cache may be being copied
            self._unremoved.add(checkout)

    def _in_background(self, removal: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._removals.add(task := asyncio.create_task(removal))
        task.add_done_callback(self._removals.discard)
        return task

    async def tidy(self) -> None:
        """Let go of what has gone unused or stale, and have the pool filled."""
        self.pool.evict_unwanted()
        self._drop_surplus()
        for name in list(self._left_containers):
            await to_thread.run_sync(self.engine.remove, name)
            self._left_containers.remove(name)
        for checkout in list(self._unremoved):
            await self._remove_checkout(checkout)
        await self._image_id(DEFAULT_IMAGE)

    async def close(self) -> None:
        self._drop_surplus(closing=True)
        for container in list(self._alive):
            self._discard(container)
        if self._removals:
            await asyncio.wait(self._removals)
