"""A workspace's subjects, with their pages put together."""

import posixpath
import uuid
from collections.abc import AsyncIterator, Mapping
from typing import Any

from twolane._channel import Channel
from twolane._errors import RequestError
from twolane._history import LogEntry
from twolane._messages import (
    CommitRequest,
    DiffPage,
    DiffRequest,
    Listing,
    ListRequest,
    LogPage,
    LogRequest,
    StoredChange,
    StoredFile,
    Written,
)
from twolane._result import Commit

_LOG_PAGE = 1000


class Remote:
    def __init__(self, channel: Channel, name: str) -> None:
        self.channel = channel
        self.name = name

    async def listing(self, path: str, at: int | None, after: str = "") -> Listing:
        return await self.channel.ask("ws.list", ListRequest(self.name, path, at, after), Listing)

    async def walk(
        self, top: Listing, *, recursive: bool = True
    ) -> AsyncIterator[tuple[str, StoredFile]]:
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
            page = await self.listing(directory, top.version, after)

    async def everything_at(self, path: str) -> dict[str, StoredFile]:
        try:
            return {found: file async for found, file in self.walk(await self.listing(path, None))}
        except RequestError as error:
            if error.code != "unknown_path":
                raise
            return {}

    async def log_page(self, **fields: Any) -> LogPage:
        request = LogRequest(workspace=self.name, **fields)
        return await self.channel.ask("ws.log", request, LogPage, slow=not request.wait)

    async def log(self, limit: int | None, at: int | None = None, **wanted: Any) -> list[LogEntry]:
        commits: list[LogEntry] = []
        while limit is None or len(commits) < limit:
            count = _LOG_PAGE if limit is None else limit - len(commits)
            page = await self.log_page(at=at, limit=count, **wanted)
            commits += page.commits
            if not page.commits or (at := page.commits[-1].version - 1) <= page.oldest:
                break
        return commits

    async def changes(
        self, old: int | None, new: int | None, path: str = "", *, patches: bool = False
    ) -> AsyncIterator[StoredChange]:
        after: str | None = ""
        while after is not None:
            request = DiffRequest(
                workspace=self.name, old=old, new=new, path=path, patches=patches, after=after
            )
            page = await self.channel.ask("ws.diff", request, DiffPage, slow=True)
            old, new, after = page.old, page.new, page.next
            for change in page.changes:
                yield change

    async def commit(
        self, action: str, shape: type[CommitRequest], labels: Mapping[str, str], **fields: Any
    ) -> Commit | None:
        request = shape(workspace=self.name, id=uuid.uuid4().hex, labels=dict(labels), **fields)
        return (await self.channel.ask(f"ws.{action}", request, Written)).commit
