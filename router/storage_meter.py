"""Holds a principal to its quota of storage."""

import hashlib
import time

import anyio

from router.principal import Principal
from router.storage import Storage
from twolane import ServiceError
from workspace.footprint import Footprint

_MB = 1 << 20
_MEASURE_EVERY_S = 1
_MEASURING_SHARE = 0.05  # of the gateway's time, however many workspaces there are
_UPLOAD_COUNTS_FOR_S = 600  # as long as `gc` spares a chunk that nothing names


class StorageMeter:
    """It counts kept jobs and results, recent uploads, and the workspaces that it may write."""

    def __init__(self, storage: Storage, principal: Principal) -> None:
        self._storage = storage
        self._principal = principal
        self._footprints: dict[str, Footprint] = {}
        self._uploads: dict[bytes, tuple[int, float]] = {}
        self._used_bytes = 0
        self._measure_at = 0.0
        self._measuring = anyio.Lock(fast_acquire=True)

    async def admit(self, size: int) -> None:
        """Raises `ServiceError` unless there is room for so many more bytes."""
        if not (most_mb := self._principal.key.quota.storage_mb):
            return
        async with self._measuring:
            if (began := time.monotonic()) >= self._measure_at:
                self._used_bytes = await self._measure()
                took_s = time.monotonic() - began
                self._measure_at = began + max(_MEASURE_EVERY_S, took_s / _MEASURING_SHARE)
        if self._used_bytes + size > most_mb * _MB:
            name = self._principal.name
            raise ServiceError(
                "storage_full",
                f"{name} holds {self._used_bytes / _MB:.1f} MB and may hold {most_mb} MB, so this "
                "was not accepted. Delete a workspace, or have admin run `twolane ws gc --keep` "
                f"or `twolane keys limit {name} --storage-mb`.",
            )
        self._used_bytes += size

    async def admit_chunk(self, chunk: bytes) -> None:
        if self._principal.key.quota.storage_mb:
            await self.admit(len(chunk))
            self._uploads[hashlib.sha256(chunk).digest()] = len(chunk), time.monotonic()

    async def _measure(self) -> int:
        principal, store = self._principal, self._storage.store
        names = [it for it in await store.names() if principal.key.scope_of(it, to_write=True)]
        self._footprints = {
            name: self._footprints.get(name) or Footprint(store.workspace(name)) for name in names
        }
        used = (await principal.jobs.state()).bytes + (await principal.results.state()).bytes
        chunks: dict[bytes, int] = {}
        for footprint in self._footprints.values():
            await footprint.refresh()
            used += footprint.inline_bytes
            chunks |= footprint.chunks
        since = time.monotonic() - _UPLOAD_COUNTS_FOR_S
        self._uploads = {
            name: (size, at)
            for name, (size, at) in self._uploads.items()
            if at > since and name not in chunks
        }
        return used + sum(chunks.values()) + sum(size for size, _ in self._uploads.values())
