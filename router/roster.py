"""The principals, kept up to date in every process as keys change."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from router.keys import ADMIN, Key, KeyStore
from router.principal import Principal
from twolane import ServiceError

_CHANGED = "_twolane.v1.keys_changed"
_LOOK_EVERY_S = 3  # in case word of a change was missed


class Roster:
    def __init__(self, connection: Connection, *, accounts: bool) -> None:
        self.accounts = accounts
        self.keys = KeyStore(connection)
        self.principals = {ADMIN: Principal(connection, Key(name=ADMIN), own_account=accounts)}
        self._connection = connection
        self._followers: list[Callable[[Principal], Awaitable[None]]] = []
        self._watchers: list[Callable[[], Awaitable[None]]] = []
        self._seen = 0
        self._lock = anyio.Lock()

    async def follow(self, serve: Callable[[Principal], Awaitable[None]]) -> None:
        """Have `serve` called once for each principal, present or to come."""
        await self.refresh()
        async with self._lock:
            self._followers.append(serve)
            for principal in self.principals.values():
                await serve(principal)

    async def watch(self, on_change: Callable[[], Awaitable[None]]) -> None:
        """Have `on_change` called now, and whenever a key has changed. Not from a follower."""
        async with self._lock:
            self._watchers.append(on_change)
            await on_change()

    async def keep_fresh(self) -> None:
        async def on_change(_: Msg) -> None:
            await self.refresh()

        await self._connection.subscribe(_CHANGED, cb=on_change)
        while True:
            await anyio.sleep(_LOOK_EVERY_S)
            with suppress(ServiceError):
                await self.refresh()

    async def refresh(self) -> None:
        async with self._lock:
            if (
                not self.accounts
                or (newest := (await self.keys.stream.state()).last_seq) == self._seen
            ):
                return
            for key in await self.keys.all():
                if key.name in self.principals:
                    self.principals[key.name].key = key
                    continue
                principal = Principal(self._connection, key, own_account=True)
                for serve in self._followers:
                    await serve(principal)
                self.principals = self.principals | {key.name: principal}  # others may be iterating
            for on_change in self._watchers:
                await on_change()
            self._seen = newest

    async def save(self, key: Key) -> None:
        await Principal(self._connection, key, own_account=True).ensure()
        await self.keys.save(key)
        await self._connection.publish(_CHANGED)
        await self.refresh()
