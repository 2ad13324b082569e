"""Admin's view of the principals' keys."""

import builtins
from collections.abc import Sequence

from twolane._channel import Channel
from twolane._messages import KeyRequest
from twolane._messages import Keys as KeysReply
from twolane._records import KeyInfo, Quota

Names = Sequence[str]


class Keys:
    """A grant is `WORKSPACE` or `WORKSPACE:PATH`, where either may be a pattern."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def add(
        self,
        name: str,
        *,
        read: Names = (),
        write: Names = (),
        profiles: Names = (),
        secrets: Names = (),
    ) -> KeyInfo:
        return await self._change("add", name, read, write, profiles, secrets)

    async def grant(
        self,
        name: str,
        *,
        read: Names = (),
        write: Names = (),
        profiles: Names = (),
        secrets: Names = (),
    ) -> KeyInfo:
        return await self._change("grant", name, read, write, profiles, secrets)

    async def withdraw(
        self,
        name: str,
        *,
        read: Names = (),
        write: Names = (),
        profiles: Names = (),
        secrets: Names = (),
    ) -> KeyInfo:
        return await self._change("withdraw", name, read, write, profiles, secrets)

    async def limit(self, name: str, quota: Quota) -> KeyInfo:
        """Replace its quota. What the new one leaves unset has no limit."""
        request = KeyRequest(name, quota=quota)
        return (await self._channel.ask("keys.limit", request, KeysReply)).keys[0]

    async def rotate(self, name: str) -> KeyInfo:
        """Give it a new password. Connections made with the old one are closed."""
        return await self._change("rotate", name)

    async def revoke(self, name: str) -> KeyInfo:
        return await self._change("revoke", name)

    async def show(self, name: str) -> KeyInfo:
        return await self._change("show", name)

    async def list(self) -> builtins.list[KeyInfo]:
        return (await self._channel.ask("keys.list", {}, KeysReply)).keys

    async def _change(self, action: str, name: str, *named: Names) -> KeyInfo:
        lists = ([each] if isinstance(each, str) else [*each] for each in named)
        grants = zip(("read", "write", "profiles", "secrets"), lists, strict=False)
        request = {"name": name, **dict(grants)}
        return (await self._channel.ask(f"keys.{action}", request, KeysReply)).keys[0]
