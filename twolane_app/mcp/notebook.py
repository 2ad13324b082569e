"""The sandbox in which the server's lasting state lives."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import anyio

from twolane import Client, RequestError, Sandbox, TwolaneError

# Paused, it costs no CPU. The end is for a server that was killed outright.
_LIFE = {"on_idle": "pause", "auto_resume": True, "keep_paused_s": 4 * 3600}


class Notebook:
    """Made when it is first needed, and again if it has gone."""

    def __init__(self, client: Client, fields: Mapping[str, Any]) -> None:
        limits = {name: it for name, it in fields.get("limits", {}).items() if name != "timeout_s"}
        self._client = client
        self._fields = {**fields, **_LIFE, "limits": limits}  # that limit is for each call
        self._sandbox: Sandbox | None = None
        self._changing = anyio.Lock()

    async def sandbox(self) -> tuple[Sandbox, bool]:
        """And whether it takes the place of one whose state was lost."""
        async with self._changing:
            earlier = self._sandbox
            if earlier and await _is_usable(earlier):
                return earlier, False
            await self._kill()
            with anyio.CancelScope(shield=True):  # or nobody would know of it
                self._sandbox = await self._client.sandboxes.create(**self._fields)
            assert self._sandbox
            return self._sandbox, earlier is not None

    async def close(self) -> None:
        async with self._changing:
            await self._kill()

    async def _kill(self) -> None:
        if self._sandbox:
            with suppress(TwolaneError):
                await self._sandbox.kill()


async def _is_usable(sandbox: Sandbox) -> bool:
    try:
        return (await sandbox.info()).state != "lost"
    except RequestError as error:
        if error.code != "unknown_sandbox":
            raise
        return False
