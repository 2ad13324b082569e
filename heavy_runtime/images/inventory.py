"""The images that twolane made, and the removal of those that it no longer needs."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec import Struct

from heavy_runtime.default_image import DEFAULT_IMAGE, RECIPE_LABEL
from heavy_runtime.images.ledger import Ledger
from heavy_runtime.images.names import BUILT_LABEL, PACKAGES_LABEL, is_derived_name
from heavy_runtime.images.store import ImageStore, StoredImage
from twolane import Packages

Kind = Literal["default", "built", "packages", "superseded"]

_DAY_S = 86_400


class Listed(Struct, frozen=True, kw_only=True):
    name: str  # its id, if it has none
    id: str
    kind: Kind
    size_bytes: int
    packages: Packages | None
    last_used: datetime | None  # known only for the kinds that are collected


class Inventory:
    """An image inherits its base's labels, so a label alone never makes it ours to remove."""

    def __init__(self, store: ImageStore, ledger: Ledger) -> None:
        self._store, self._ledger = store, ledger

    def images(self) -> list[Listed]:
        return [*self._default(), *self._built(), *self._derived(), *self._superseded()]

    def collect(self, unused_days: float) -> list[Listed]:
        """Returns what it removed. Derived images go first, since they hold on to their base."""
        now = time.time()
        removed = [
            each for each in self._derived() if self._remove_if_unused(each, now, unused_days)
        ]
        return removed + [
            each for each in self._superseded() if self._remove_if_unused(each, now, unused_days)
        ]

    def _remove_if_unused(self, image: Listed, now: float, days: float) -> bool:
        last_use = self._ledger.last_use(image.name)
        if last_use is None:  # its days count from now
            self._ledger.note_use(image.name)
            last_use = now
        if now - last_use < days * _DAY_S:
            return False
        # A derived image's parent may be anyone's. A default's are the steps of its own build.
        if not self._store.discard(image.name, with_unnamed_parents=image.kind == "superseded"):
            return False
        self._ledger.forget(image.name)
        return True

    def _default(self) -> Iterator[Listed]:
        if image := self._store.find(DEFAULT_IMAGE):
            yield self._listed(DEFAULT_IMAGE, image, "default")

    def _built(self) -> Iterator[Listed]:
        for image in self._store.labelled(BUILT_LABEL):
            for name in image.names:
                if not is_derived_name(name):
                    yield self._listed(name.removesuffix(":latest"), image, "built")

    def _derived(self) -> Iterator[Listed]:
        for image in self._store.labelled(PACKAGES_LABEL):
            for name in filter(is_derived_name, image.names):
                yield self._listed(name, image, "packages")

    def _superseded(self) -> Iterator[Listed]:
        for image in self._store.labelled(RECIPE_LABEL):
            if not image.names and f"LABEL {RECIPE_LABEL}=" in self._store.last_step(image.id):
                yield self._listed(image.id, image, "superseded")

    def _listed(self, name: str, image: StoredImage, kind: Kind) -> Listed:
        packages = image.labels[PACKAGES_LABEL] if kind == "packages" else None
        last_use = self._ledger.last_use(name) if kind in ("packages", "superseded") else None
        return Listed(
            name=name,
            id=image.id,
            kind=kind,
            size_bytes=image.size_bytes,
            packages=msgspec.json.decode(packages, type=Packages) if packages else None,
            last_used=datetime.fromtimestamp(last_use, UTC) if last_use else None,
        )
