"""A client's view of one workspace."""

import io
import os
import posixpath
import uuid
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from twolane._channel import Channel, encoded, hash_in
from twolane._errors import RequestError
from twolane._history import FileInfo, LogEntry
from twolane._local_files import local_files, place_file
from twolane._messages import (
    Listing,
    ListRequest,
    LogPage,
    LogRequest,
    StoredFile,
    WriteRequest,
    Written,
)
from twolane._result import Blob, Commit

_LOG_PAGE = 1000
_MANIFEST_BYTES = 60 << 20  # a folder whose names and small files take more needs several commits


class Workspace:
    """Paths are relative to its root. `at` picks a version, and the default is the newest."""

    def __init__(self, channel: Channel, name: str) -> None:
        self.name = name
        self._channel = channel

    async def read(self, path: str, *, at: int | None = None) -> bytes:
        file = (await self._listing(path, at)).file
        if file.kind != "file":
            raise RequestError("not_a_file", f"{path!r} in {self.name} is a {file.kind}.")
        return await self._channel.read(file.content)

    async def write(
        self, path: str, data: str | bytes, *, labels: Mapping[str, str] = {}
    ) -> Commit | None:
        """Commit one file. Like `put`, this returns None if that changed nothing."""
        source = io.BytesIO(data.encode() if isinstance(data, str) else data)
        file = StoredFile("file", await self._channel.upload(source, "put"))
        return await self._commit({path: file}, labels)

    async def put(
        self,
        local: str | os.PathLike[str],
        path: str | None = None,
        *,
        labels: Mapping[str, str] = {},
    ) -> Commit | None:
        """Commit a local file or folder, sending only what the workspace lacks.

        By default a file keeps its name, and a folder's contents go to the root.
        """
        source = Path(local)
        if not source.is_dir() and (not path or path.endswith("/") or path == "."):
            path = posixpath.join(path or "", source.name)
        root = path or ""
        found = local_files(source)
        known = await self._tickets_by_hash(root)
        files: dict[str, StoredFile | None] = {}
        commit, room = None, _MANIFEST_BYTES
        for relative, each in found:
            if room < 0:
                commit, files, room = (
                    await self._commit(files, labels) or commit,
                    {},
                    _MANIFEST_BYTES,
                )
            if each.kind == "file":
                with each.path.open("rb") as opened:
                    content = await self._channel.upload(opened, "put", known)
            else:
                content = Blob(size=len(each.target), inline=each.target)
            inside, file = (
                posixpath.join(root, relative),
                StoredFile(each.kind, content, each.executable),
            )
            files[inside] = file
            room -= len(encoded((inside, file)))
        return await self._commit(files, labels) or commit

    async def get(self, path: str, local: str | os.PathLike[str], *, at: int | None = None) -> None:
        """Copy a file, or a folder's contents, to `local`. Other files there are left alone."""
        top = await self._listing(path, at)
        target = Path(local)
        if top.file.kind != "directory":
            target = target / posixpath.basename(top.path) if target.is_dir() else target
            target.parent.mkdir(parents=True, exist_ok=True)
            await place_file(target, top.file, self._channel.download(top.file.content))
            return
        target.mkdir(parents=True, exist_ok=True)
        async for found, file in self._walk(top, recursive=True):
            inside = target / found.removeprefix(top.path).lstrip("/")
            await place_file(inside, file, self._channel.download(file.content))

    async def list(
        self, path: str = "", *, at: int | None = None, recursive: bool = False
    ) -> list[FileInfo]:
        """What is in a directory, or a file by itself."""
        found = [each async for each in self._walk(await self._listing(path, at), recursive)]
        return [
            FileInfo(path=where, kind=file.kind, size=file.content.size, executable=file.executable)
            for where, file in sorted(found, key=lambda each: each[0])
        ]

    async def log(self, *, limit: int | None = None) -> "LogEntries":
        """Commits, newest first."""
        commits: LogEntries = []
        at = None
        while at != 0 and (limit is None or len(commits) < limit):
            count = _LOG_PAGE if limit is None else limit - len(commits)
            page = await self._channel.ask("ws.log", LogRequest(self.name, at, count), LogPage)
            commits += page.commits
            at = page.commits[-1].version - 1 if page.commits else 0
        return commits

    async def _listing(self, path: str, at: int | None, after: str = "") -> Listing:
        return await self._channel.ask("ws.list", ListRequest(self.name, path, at, after), Listing)

    async def _walk(self, top: Listing, recursive: bool) -> AsyncIterator[tuple[str, StoredFile]]:
        """Parents come before their children, and all from one version."""
        if top.file.kind != "directory":
            yield top.path, top.file
        page, pages_to_fetch = top, []
        while True:
            if page.next:
                pages_to_fetch.append((page.path, page.next))
            for name, file in page.children.items():
                yield (path := posixpath.join(page.path, name)), file
                if recursive and file.kind == "directory":
                    pages_to_fetch.append((path, ""))
            if not pages_to_fetch:
                return
            directory, after = pages_to_fetch.pop()
            page = await self._listing(directory, top.version, after)

    async def _tickets_by_hash(self, path: str) -> dict[str, str]:
        try:
            top = await self._listing(path, None)
        except RequestError as error:
            if error.code != "unknown_path":
                raise
            return {}
        walk = self._walk(top, recursive=True)
        return {
            hash_in(ticket): ticket async for _, file in walk for ticket in file.content.tickets
        }

    async def _commit(
        self, files: dict[str, StoredFile | None], labels: Mapping[str, str]
    ) -> Commit | None:
        request = WriteRequest(self.name, files, uuid.uuid4().hex, dict(labels))
        return (await self._channel.ask("ws.write", request, Written)).commit


LogEntries = list[LogEntry]  # inside the class, `list` is its method
