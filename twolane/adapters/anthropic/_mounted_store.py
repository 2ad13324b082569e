"""One session's copy of a memory store, kept in step with the store."""

import posixpath
import time
import uuid
from typing import NamedTuple

from anthropic import APIError, AsyncAnthropic
from anthropic.lib.environments import MIN_MEMORY_SYNC_INTERVAL
from anthropic.lib.tools import ToolError
from anthropic.types.beta.sessions import BetaManagedAgentsMemoryStoreResource

from twolane import RequestError
from twolane.adapters.anthropic._guest.folders import MOST_MEMORY_BYTES, NOT_A_FILE, TOO_LARGE
from twolane.adapters.anthropic._guest.places import WORKSPACE
from twolane.adapters.anthropic._guest_link import GuestLink
from twolane.adapters.anthropic._remote_store import Refused, RemoteStore

_UNSAVED = f"{WORKSPACE}/unsaved-memory"
_NO_MEMORY = {
    TOO_LARGE: f"a memory has at most {MOST_MEMORY_BYTES} bytes",
    NOT_A_FILE: "it is not a regular file that can be read",
}


class _Base(NamedTuple):
    """A file as it was when it last agreed with the store."""

    state: str  # its hash in the sandbox, which is not the content's if a secret was masked
    content: str


class MountedStore:
    def __init__(self, client: AsyncAnthropic, resource: BetaManagedAgentsMemoryStoreResource):
        default = f"/mnt/memory/{resource.memory_store_id}"
        self.root = posixpath.normpath(resource.mount_path or default)
        if not self.root.startswith("/mnt/"):
            message = f"A memory store is to be at {resource.mount_path!r}, which is not in /mnt."
            raise RequestError("invalid_path", message)
        self.read_only = resource.access not in (None, "read_write")
        self.unseen: set[str] = set()  # changed by others since the agent read them; absolute
        self.unsaved: set[str] = set()  # by the last sync; absolute
        self.notes: list[str] = []  # for the agent
        self._remote = RemoteStore(client, resource.memory_store_id)
        self._base: dict[str, _Base] = {}
        self._listed_at = 0.0

    async def mount(self, guest: GuestLink) -> None:
        """In a new sandbox."""
        await self._remote.refresh()
        self._listed_at, self._base = time.monotonic(), {}
        await self._bring_in(guest, (await self._scan(guest))[0], set(self._remote.known), {})

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self._listed_at >= MIN_MEMORY_SYNC_INTERVAL

    async def sync(
        self, guest: GuestLink, *, pulls: bool, deletes: bool = False, is_last: bool = False
    ) -> None:
        """Without `pulls`, only the files that the session has changed are touched.

        A file that is missing is deleted from the store with `deletes`. Otherwise a pull restores
        it: a command that was cut short may have moved it for a moment.
        """
        files, is_new = await self._scan(guest)
        changed = {p for p in files if p not in self._base or files[p] != self._base[p].state}
        missing = self._base.keys() - files.keys()
        kept: dict[str, str] = {}
        self.unsaved = set()
        if self.read_only:
            for path in sorted(changed | missing):
                self._note(path, "the store is read-only, so this change is undone")
            due = changed | missing
        else:
            due = await self._send(guest, files, changed, kept, is_last)
            is_wiped = is_new or (not files and len(missing) > 1)
            # After a failure, a missing file may be the only whole copy of one that was moved.
            if deletes and not is_wiped and not self.unsaved:
                due |= await self._delete(missing)
            elif pulls or deletes:
                for path in sorted(missing):
                    hint = ". To empty a store, remove a file at a time" if is_wiped else ""
                    self._note(path, f"restored, and not deleted from the store{hint}")
                due |= missing
        if pulls:
            due |= await self._changed_by_others(changed | missing)
        await self._bring_in(guest, files, due, kept, force=is_new)

    async def _scan(self, guest: GuestLink) -> tuple[dict[str, str], bool]:
        if (found := await guest.ask("folders.scan", root=self.root)).failed:
            raise ToolError(found.text)
        return found.files, found.is_new

    async def _send(
        self,
        guest: GuestLink,
        files: dict[str, str],
        changed: set[str],
        kept: dict[str, str],
        is_last: bool,
    ) -> set[str]:
        """Returns the paths that are to hold the store's version now, and fills `kept`."""
        due, outage = set(), None
        folder = f"{_UNSAVED}/{uuid.uuid4().hex[:8]}/{posixpath.basename(self.root)}"
        for path in sorted(changed):
            why = None
            try:
                if not outage:
                    await self._send_one(guest, path, files[path])
            except Refused as refusal:
                why = str(refusal)
            except APIError as error:
                outage = f"the store cannot be reached ({error.message[:200]})"
            if why or outage:
                self.unsaved.add(self.root + path)
            if outage and not is_last:
                self._note(path, f"not saved yet, as {outage}. It will be sent again")
                continue
            if why or outage:
                kept[path] = folder + path
                self._note(path, f"not saved, as {why or outage}. Yours is moved to {kept[path]}")
            due.add(path)
        return due

    async def _send_one(self, guest: GuestLink, path: str, state: str) -> None:
        if state in _NO_MEMORY:
            raise Refused(_NO_MEMORY[state])
        try:
            path.encode()
            data = b""
            async for piece in guest.sandbox.files.stream(self.root + path):
                if len(data := data + piece) > MOST_MEMORY_BYTES:
                    raise Refused(_NO_MEMORY[TOO_LARGE])
            text = data.decode()
        except UnicodeError:
            raise Refused("a memory and its name must be UTF-8 text") from None
        except RequestError as error:
            raise Refused(f"it cannot be read: {error}") from None
        base = self._base.get(path)
        await self._remote.save(path, text, base.content if base else None)
        self._base[path] = _Base(state, text)
        if self._remote.known[path].content != text:
            self.unseen.add(self.root + path)
            self._note(path, "saved, and merged with another session's change")

    async def _delete(self, paths: set[str]) -> set[str]:
        due = set()
        for path in sorted(paths):
            try:
                await self._remote.delete(path, self._base[path].content)
            except Refused as refusal:
                self._note(path, f"restored, and not deleted, as {refusal}")
            except APIError as error:
                self._note(path, f"not deleted yet, as the store fails ({error.message[:200]})")
                break
            due.add(path)
        return due

    async def _changed_by_others(self, ours: set[str]) -> set[str]:
        self._listed_at = time.monotonic()
        try:
            await self._remote.refresh()
        except APIError as error:
            self._note("", f"may be out of date, as the store fails ({error.message[:200]})")
        theirs = {path: memory.content for path, memory in self._remote.known.items()}
        before = {path: base.content for path, base in self._base.items()}
        paths = {p for p in (theirs | before).keys() - ours if theirs.get(p) != before.get(p)}
        for path in sorted(paths):
            verb = "deleted" if path not in theirs else "changed" if path in before else "added"
            self._note(path, f"{verb} by another session")
            (self.unseen.add if path in theirs else self.unseen.discard)(self.root + path)
        return paths

    async def _bring_in(
        self,
        guest: GuestLink,
        files: dict[str, str],
        paths: set[str],
        kept: dict[str, str],
        *,
        force: bool = True,
    ) -> None:
        """Makes those files as the store has them, unless they have changed since the scan."""
        known, changes = self._remote.known, []
        agreed = {p for p in paths if files.get(p) == (known[p].sha if p in known else None)}
        for path in paths - agreed:
            content = known[path].content if path in known else None
            changes.append(
                {
                    "path": path,
                    "expected": files.get(path),
                    "content": content,
                    "keep_in": kept.get(path),
                }
            )
        if changes or force:
            arguments = {"root": self.root, "changes": changes, "read_only": self.read_only}
            agreed.update((await guest.ask("folders.apply", **arguments)).done)
        for path in agreed:
            if memory := known.get(path):
                self._base[path] = _Base(memory.sha, memory.content)
            else:
                self._base.pop(path, None)

    def _note(self, path: str, what: str) -> None:
        self.notes.append(f"{self.root}{path}: {what}.")
