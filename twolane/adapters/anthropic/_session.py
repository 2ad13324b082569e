"""An agent session's sandbox, for as long as this worker holds the session."""

import hashlib
import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anthropic import APIError
from anthropic.lib.environments import DEFAULT_MEMORY_SYNC_INTERVAL, MEMORY_FLUSH_TIMEOUT
from anthropic.lib.tools import ToolError

from twolane import Client, RequestError, Sandbox, TwolaneError
from twolane.adapters.anthropic._guest.places import WORKSPACE
from twolane.adapters.anthropic._guest_link import GuestLink
from twolane.adapters.anthropic._mounted_store import MountedStore

logger = logging.getLogger(__name__)

LABEL = "anthropic_session"
IDLE_S = 60  # how long a sandbox outlives a worker that was killed
_WAITS_FOR_ROOM_S = 120
_MOST_NOTES = 20
_RENEWED = (
    f"The sandbox was lost, and this is a new one. {WORKSPACE} and the memory stores are as they "
    "were last saved. Other files, variables and processes are gone."
)


def workspace_of(session_id: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_]{1,50}", session_id):
        return f"anthropic-{session_id}"
    return f"anthropic-{hashlib.sha256(session_id.encode()).hexdigest()[:40]}"


class AgentSession:
    """What a function that makes custom tools is given."""

    def __init__(self, session: "Session") -> None:
        self.id = session.id
        self.workspace = session.workspace
        self._session = session

    async def sandbox(self) -> Sandbox:
        """The one that the six tools use. Ask at each call, since a lost one is replaced."""
        async with self._session.turn() as guest:
            return guest.sandbox


class Session:
    """The sandbox is made at the first call, so a session that only talks takes no room."""

    def __init__(
        self, client: Client, session_id: str, fields: Mapping[str, Any], skills: Path, key: str
    ) -> None:
        self.id = session_id
        self.workspace = client.workspace(workspace_of(session_id))
        self.stores: list[MountedStore] = []
        self._client = client
        self._fields = fields
        self._skills = skills
        self._key = key
        self._guest: GuestLink | None = None
        self._is_prepared = False
        self._notes: list[str] = []
        self._turn = anyio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[GuestLink]:
        """A running sandbox, with its skills and memories, for one caller at a time."""
        async with self._turn:
            try:
                if self._guest and not await self._is_running(self._guest.sandbox):
                    await self._discard()
                    self._notes.append(_RENEWED)
                yield self._guest or await self._open()
            except (TwolaneError, APIError) as error:
                logger.warning("A call of the session %s failed: %s", self.id, error)
                raise ToolError(f"The sandbox could not complete this call: {error}") from None

    def take_notes(self) -> str:
        """What the agent has not been told yet."""
        notes, self._notes = self._notes, []
        for store in self.stores:
            notes += store.notes
            store.notes = []
        while self._guest and self._guest.steps:
            step = self._guest.steps.pop(0)
            notes += [refusal.message for refusal in step.refused_hosts]
            notes += [
                f"{clash.path}: not kept in the workspace, as another writer changed it first."
                for clash in step.set_aside
            ]
            notes += [
                f"{left.path}: will not outlast this sandbox ({left.reason})."
                for left in step.uncommitted
                if left.reason in ("denied", "holds_secret")
            ]
        notes = list(dict.fromkeys(notes))
        if (more := len(notes) - _MOST_NOTES) > 0:
            notes[_MOST_NOTES:] = [f"And {more} more."]
        return "\n".join(f"[{note}]" for note in notes).encode(errors="replace").decode()

    async def sync(self, guest: GuestLink, store: MountedStore, **how: bool) -> None:
        """The call has done its work by now, so a failure here does not hide its result."""
        try:
            with anyio.fail_after(MEMORY_FLUSH_TIMEOUT):
                await store.sync(guest, **how)
        except (ToolError, TwolaneError, TimeoutError) as error:
            store.unsaved.add(store.root)
            why = str(error) or "it takes too long"
            store.notes.append(f"{store.root}: changes may not be saved yet: {why}")

    async def tend(self) -> None:
        """Keeps the sandbox from expiring, and saves what background jobs write to memory."""
        while True:
            await anyio.sleep(DEFAULT_MEMORY_SYNC_INTERVAL)
            async with self._turn:
                if guest := self._guest:
                    with suppress(TwolaneError):  # the next call deals with a lost sandbox
                        await guest.sandbox.update(idle_s=IDLE_S)
                        for store in self.stores:
                            await self.sync(guest, store, pulls=False)

    async def close(self) -> None:
        with anyio.move_on_after(4 * MEMORY_FLUSH_TIMEOUT, shield=True):
            async with self._turn:
                if guest := self._guest:
                    for store in self.stores:
                        store.notes = []
                        await self.sync(guest, store, pulls=False, is_last=True)
                        for note in store.notes if store.unsaved else ():
                            logger.warning("At the end of the session %s: %a", self.id, note)
                await self._discard()

    async def _open(self) -> GuestLink:
        labels = {LABEL: self.id}
        if not self._is_prepared:
            # Those of a worker that died or lost the lease must stop writing to the workspace.
            for old in await self._client.sandboxes.list(labels=labels):
                await _kill(self._client.sandboxes.get(old.id))
            for skill in sorted(self._skills.glob("*/")):
                await self.workspace.put(skill, f"skills/{skill.name}", delete=True, labels=labels)
            self._is_prepared = True
        guest = GuestLink(await self._create({**self._fields.get("labels", {}), **labels}))
        try:
            await guest.prepare(self._key)
            for store in self.stores:
                await store.mount(guest)
        except BaseException:
            await _kill(guest.sandbox)
            raise
        self._guest = guest
        return guest

    async def _create(self, labels: dict[str, str]) -> Sandbox:
        ours = {"workspace": self.workspace.name, "labels": labels, "idle_s": IDLE_S}
        deadline = anyio.current_time() + _WAITS_FOR_ROOM_S
        while True:
            try:
                return await self._client.sandboxes.create(**{**self._fields, **ours})
            except TwolaneError as error:
                if error.code != "no_room" or anyio.current_time() > deadline:
                    raise
            await anyio.sleep(2)

    async def _is_running(self, sandbox: Sandbox) -> bool:
        try:
            if (state := (await sandbox.info()).state) == "paused":
                state = (await sandbox.resume()).state
        except RequestError:
            return False
        return state == "running"

    async def _discard(self) -> None:
        guest, self._guest = self._guest, None
        if guest:
            await _kill(guest.sandbox)


async def _kill(sandbox: Sandbox) -> None:
    with anyio.move_on_after(60, shield=True), suppress(TwolaneError):  # else it expires
        await sandbox.kill()
