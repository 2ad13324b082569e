"""The checkouts that a worker keeps between jobs: which one a job gets, and which ones go."""

import time
from collections.abc import Callable
from pathlib import Path

import anyio

from heavy_runtime.checkout import Checkout, Holder
from heavy_runtime.engine import Labels

CACHE_KEPT_S = 7 * 24 * 3600
_FILES_KEPT_S = 3600
_MOST_WITH_CACHE = 64
_MOST_WITHOUT_CACHE = 16
_MOST_BYTES = 20 << 30
_LEAST_BYTES = 1 << 20  # a smaller workspace is sent again sooner than its checkout is inspected


class CheckoutShelf:
    def __init__(self, directory: Path, labels: Labels, inherited: list[Checkout]) -> None:
        self._directory = directory
        self._labels = labels
        self._kept = inherited
        self._changed_at: dict[Holder | None, float] = {}  # of the caches of checkouts that went

    def blank(self) -> Checkout:
        return Checkout(self._directory, self._labels)

    def lease(self, holder: Holder, suits: Callable[[Checkout], bool]) -> Checkout | None:
        free = [
            each
            for each in self._of(holder)
            if not each.leased and self._is_current(each) and suits(each)
        ]
        if not free:
            return None
        checkout = max(free, key=lambda each: (bool(each.cache.paths), each.used_at))
        self.assign(checkout, holder)
        return checkout

    def assign(self, checkout: Checkout, holder: Holder) -> None:
        checkout.holder, checkout.leased, checkout.sealed = holder, True, anyio.Event()
        checkout.used_at = time.time()
        if checkout not in self._kept:
            self._kept.append(checkout)

    def lender(self, holder: Holder) -> Checkout | None:
        """A checkout in use that has the holder's latest cached paths."""
        busy = (each for each in self._of(holder) if each.leased and each.cache.paths)
        return next(filter(self._is_current, busy), None)

    def give_back(self, checkout: Checkout) -> None:
        checkout.leased, checkout.used_at = False, time.time()
        checkout.sealed.set()
        checkout.save()

    def surplus(self, *, closing: bool = False) -> list[Checkout]:
        """Takes off the shelf what is to be removed, the longest unused first to go."""
        free = sorted((c for c in self._kept if not c.leased), key=lambda c: -c.used_at)
        wanted = [each for each in free if self._is_wanted(each)]
        with_cache = [each for each in wanted if each.cache.paths][:_MOST_WITH_CACHE]
        without = [] if closing else [each for each in wanted if not each.cache.paths]
        room, staying = _MOST_BYTES, set()
        for each in (*with_cache, *without[:_MOST_WITHOUT_CACHE]):
            if each.size_bytes <= room:
                room -= each.size_bytes
                staying.add(each)
        going = [each for each in free if each not in staying]
        self._kept = [each for each in self._kept if each.leased or each in staying]
        for each in (each for each in going if not each.spoiled):
            earlier = self._changed_at.get(each.holder, 0)
            self._changed_at[each.holder] = max(earlier, each.cache.changed_at)
        holders = {each.holder for each in self._kept}
        self._changed_at = {key: at for key, at in self._changed_at.items() if key in holders}
        return going

    def _is_wanted(self, checkout: Checkout) -> bool:
        unused_s = time.time() - checkout.used_at
        if not self._is_current(checkout):
            return False
        if checkout.cache.paths:
            return unused_s < CACHE_KEPT_S
        return unused_s < _FILES_KEPT_S and checkout.sent_bytes >= _LEAST_BYTES

    def _is_current(self, checkout: Checkout) -> bool:
        """Whether no other job has since left the holder other cached paths."""
        if checkout.spoiled:
            return False
        own = checkout.cache
        if own.paths and own.changed_at < self._changed_at.get(checkout.holder, 0):
            return False
        latest = max((each.cache for each in self._of(checkout.holder)), key=lambda c: c.changed_at)
        return own.changed_at == latest.changed_at or not (own.paths or latest.paths)

    def _of(self, holder: Holder | None) -> list[Checkout]:
        return [each for each in self._kept if each.holder == holder and not each.spoiled]
