"""Receiving what a program changed. Nothing here touches the host's files, or trusts the agent."""

from collections.abc import AsyncIterator

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLink, AgentLost
from twolane import Error, RequestError
from workspace.entry import DIRECTORY, INLINE_BYTES, MAX_FILE_BYTES, Changes, Entry, Kind
from workspace.paths import clean_path, new_ancestors_of
from workspace.snapshot import Snapshot

_MOST_TARGET_BYTES = 4095
# The list of changes is held in memory. This is room for a million ordinary paths.
_MOST_LIST_BYTES = 384 << 20
_BYTES_PER_CHANGE = 256
_EXPECTED = {frames.ENTRY, frames.REMOVED, frames.DOUBTFUL, frames.IGNORED, frames.COLLECTED}


class TooManyChanges(Exception):
    pass


class ChangeCollector:
    def __init__(self, link: AgentLink, snapshot: Snapshot, most_bytes: int) -> None:
        self.left_out: list[str] = []  # only a sandbox names these here
        self._link = link
        self._snapshot = snapshot
        self._bytes_left = most_bytes
        self._list_bytes_left = _MOST_LIST_BYTES
        self._first_refusal: RequestError | None = None
        self._refusals = 0
        self._directories: set[str] = set()

    @property
    def error(self) -> Error | None:
        """About the changes that a workspace cannot hold, which were left out."""
        if self._first_refusal is None:
            return None
        first, others = self._first_refusal, self._refusals - 1
        fate = f"It and {others} more were" if others else "It was"
        return Error(first.code, f"{first.message} {fate} left out of the job's changes.")

    async def collect(self) -> Changes:
        changes: Changes = {}
        while True:
            kind, payload = await self._link.receive(_EXPECTED)
            if kind == frames.COLLECTED:
                return changes
            self._list(_BYTES_PER_CHANGE + len(payload))
            try:
                if kind == frames.REMOVED:
                    changes[_checked_path(payload)] = None
                elif kind == frames.DOUBTFUL:
                    changes.pop(payload.decode(errors="replace"), None)
                elif kind == frames.IGNORED:
                    self.left_out.append(payload[:300].decode(errors="replace"))
                else:
                    path, entry = await self._receive_entry(payload)
                    self._list_directories_of(path)
                    before = self._snapshot.entry(path)
                    if before is None or not before.same_as(entry):
                        changes[path] = entry
            except RequestError as refusal:
                self._first_refusal = self._first_refusal or refusal
                self._refusals += 1

    async def _receive_entry(self, payload: bytes) -> tuple[str, Entry]:
        if len(payload) < frames.ENTRY_HEADER.size:
            raise AgentLost("its agent sent half an entry")
        kind, executable, size, _ = frames.ENTRY_HEADER.unpack_from(payload)
        most = {
            frames.FILE: self._bytes_left,
            frames.SYMLINK: min(self._bytes_left, _MOST_TARGET_BYTES),
            frames.DIRECTORY: 0,
        }
        if size > most.get(kind, -1):
            raise AgentLost(f"its agent sent an impossible entry (kind {kind}, {size} bytes)")
        self._bytes_left -= size
        pieces = self._pieces(size)
        try:
            path = _checked_path(payload[frames.ENTRY_HEADER.size :])
            if size > MAX_FILE_BYTES:
                raise RequestError(
                    "file_too_large",
                    f"The file {path[:200]!r} is over {MAX_FILE_BYTES / 1e9:g} GB. Split it.",
                )
        except RequestError:
            async for _ in pieces:
                pass
            raise
        if kind == frames.DIRECTORY:
            return path, DIRECTORY
        if kind == frames.SYMLINK:
            self._list(size)
            target = b"".join([piece async for piece in pieces])
            if not target or b"\0" in target:
                raise AgentLost("its agent sent an impossible link")
            return path, Entry.symlink(target)
        self._list(size if size <= INLINE_BYTES else 0)
        return path, Entry(Kind.FILE, await self._snapshot.contents.write(pieces), executable)

    async def _pieces(self, size: int) -> AsyncIterator[bytes]:
        while size:
            _, piece = await self._link.receive({frames.DATA})
            if not 0 < len(piece) <= size:
                raise AgentLost("its agent sent a file that is not of the size it announced")
            size -= len(piece)
            yield piece

    def _list_directories_of(self, path: str) -> None:
        """A commit adds those that the agent did not name, and one path can have 2,000."""
        for directory in new_ancestors_of(path, self._directories):
            self._directories.add(directory)
            self._list(len(directory))

    def _list(self, held_bytes: int) -> None:
        self._list_bytes_left -= held_bytes
        if self._list_bytes_left < 0:
            raise TooManyChanges


def _checked_path(raw: bytes) -> str:
    reported = raw.decode(errors="surrogateescape")
    if not reported or clean_path(reported) != reported:
        raise AgentLost("its agent sent a path that no directory holds")
    return reported
