"""A client's view of one workspace."""

import builtins
import io
import os
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import TypeAlias

from twolane import _transfer
from twolane._channel import Channel
from twolane._errors import RequestError
from twolane._git_export import export_git
from twolane._history import BlameSpan, Difference, FileInfo, LogEntry
from twolane._messages import (
    ApplyRequest,
    BlameRequest,
    CommitRequest,
    ForkRequest,
    RevertRequest,
    StoredFile,
    WriteRequest,
)
from twolane._remote import Remote
from twolane._result import Commit

LocalPath: TypeAlias = str | os.PathLike[str]


class Workspace:
    """Paths are relative to its root. `at` picks a version, and the default is the newest.

    A method that commits returns None if that would have changed nothing.
    """

    def __init__(self, channel: Channel, name: str) -> None:
        self.name = name
        self._channel = channel
        self._remote = Remote(channel, name)

    async def read(self, path: str, *, at: int | None = None) -> bytes:
        return b"".join([chunk async for chunk in self.stream(path, at=at)])

    async def stream(self, path: str, *, at: int | None = None) -> AsyncGenerator[bytes, None]:
        """A file in pieces."""
        file = (await self._remote.listing(path, at)).file
        if file.kind != "file":
            raise RequestError("not_a_file", f"{path!r} in {self.name} is a {file.kind}.")
        async for chunk in self._channel.download(file.content):
            yield chunk

    async def list(
        self, path: str = "", *, at: int | None = None, recursive: bool = False
    ) -> builtins.list[FileInfo]:
        """What is in a directory, or a file by itself."""
        walk = self._remote.walk(await self._remote.listing(path, at), recursive=recursive)
        found = [
            FileInfo(path=where, kind=file.kind, size=file.content.size, executable=file.executable)
            async for where, file in walk
        ]
        return sorted(found, key=lambda each: each.path)

    async def write(
        self, path: str, data: str | bytes, *, labels: Mapping[str, str] = {}
    ) -> Commit | None:
        source = io.BytesIO(data.encode() if isinstance(data, str) else data)
        file = StoredFile("file", await self._channel.upload(source, "put"))
        return await self._remote.commit("write", WriteRequest, labels, files={path: file})

    async def remove(self, *paths: str, labels: Mapping[str, str] = {}) -> Commit | None:
        """Files, or directories with all that is in them."""
        return await self._remote.commit("write", WriteRequest, labels, files=dict.fromkeys(paths))

    async def put(
        self,
        local: LocalPath,
        path: str | None = None,
        *,
        delete: bool = False,
        labels: Mapping[str, str] = {},
    ) -> Commit | None:
        """Commit a local file or folder, sending only what the workspace lacks.

        By default a file keeps its name, and a folder's contents go to the root. With `delete`,
        what the folder lacks is removed.
        """
        return await _transfer.put(self._remote, Path(local), path or "", labels, delete=delete)

    async def get(self, path: str, local: LocalPath, *, at: int | None = None) -> None:
        """Copy a file, or a folder's contents, to `local`, fetching only what differs there."""
        await _transfer.get(self._remote, path, Path(local), at)

    async def log(
        self,
        path: str = "",
        *,
        job: str | None = None,
        labels: Mapping[str, str] = {},
        limit: int | None = None,
    ) -> builtins.list[LogEntry]:
        """Commits, newest first."""
        return await self._remote.log(limit, path=path, job=job, labels=dict(labels))

    async def watch(self, *, after: int | None = None) -> AsyncGenerator[LogEntry, None]:
        """Each commit from now on, or after that version, in order and for ever."""
        seen = (await self._remote.log_page(limit=0)).newest if after is None else after
        while True:
            newest = (await self._remote.log_page(after=seen, limit=0, wait=True)).newest
            if newest > seen:
                for commit in reversed(await self._remote.log(None, newest, after=seen)):
                    yield commit
                seen = newest

    async def diff(
        self, old: int | None = None, new: int | None = None, *, path: str = ""
    ) -> builtins.list[Difference]:
        """The files and links that differ. By default, those of the newest commit."""
        return [
            Difference(path=change.path, kind=change.kind, patch=change.patch)
            async for change in self._remote.changes(old, new, path, patches=True)
            if change.kind
        ]

    async def blame(self, path: str, *, at: int | None = None) -> builtins.list[BlameSpan]:
        request = BlameRequest(self.name, path, at)
        return await self._channel.ask("ws.blame", request, builtins.list[BlameSpan], slow=True)

    async def revert(
        self,
        to: int | None = None,
        *,
        job: str | None = None,
        principal: str | None = None,
        force: bool = False,
        labels: Mapping[str, str] = {},
    ) -> Commit | None:
        """Go back `to` a version, or undo one job's changes alone, as a new commit."""
        return await self._remote.commit(
            "revert", RevertRequest, labels, to=to, job=job, principal=principal, force=force
        )

    async def apply(
        self,
        job: str,
        *,
        principal: str | None = None,
        force: bool = False,
        labels: Mapping[str, str] = {},
    ) -> Commit | None:
        """Commit the changes that were set aside when a job was stopped or clashed."""
        return await self._remote.commit(
            "apply", ApplyRequest, labels, job=job, principal=principal, force=force
        )

    async def fork(
        self, name: str, *, at: int | None = None, labels: Mapping[str, str] = {}
    ) -> Commit | None:
        """Start the workspace `name` from this one, without copying any contents."""
        fork = Remote(self._channel, name)
        return await fork.commit("fork", ForkRequest, labels, source=self.name, at=at)

    async def export_git(self, local: LocalPath) -> int:
        """Write a git repository with the whole history. Returns its number of commits."""
        return await export_git(self._remote, Path(local))

    async def delete(self) -> None:
        """Remove its files and its history, for good."""
        await self._remote.commit("delete", CommitRequest, {})
