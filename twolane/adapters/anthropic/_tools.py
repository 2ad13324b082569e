"""The six tools of `agent_toolset_20260401`, each carried out in the session's sandbox."""

import posixpath
from contextlib import suppress
from typing import Any, cast

import anyio
from anthropic.lib.tools import (
    BetaAsyncFunctionTool,
    BetaFunctionToolResultType,
    ToolError,
    beta_async_tool,
)

from twolane import TwolaneError
from twolane.adapters.anthropic._guest.places import WORKSPACE, is_within
from twolane.adapters.anthropic._guest_link import Answer
from twolane.adapters.anthropic._session import Session
from twolane.adapters.anthropic._threads import Threads

NAMES = ("bash", "read", "write", "edit", "glob", "grep")
_LONGEST_COMMAND_S = 295.0  # the SDK gives a call up at 325 s


class SandboxTools:
    """Another session's change to a memory never arrives just before `bash` or `write`.

    Those could overwrite it unseen. It is merged with theirs afterwards, and the agent is told.
    """

    def __init__(self, session: Session, threads: Threads) -> None:
        self._session = session
        self._threads = threads
        self._stores = [store.root for store in session.stores]
        self._read_only = [store.root for store in session.stores if store.read_only]

    def all(self) -> list[BetaAsyncFunctionTool[Any]]:
        tools = [beta_async_tool(getattr(self, name), name=name) for name in NAMES]
        # The SDK calls this before it gives the work item back, while its token is still good.
        tools[0].close = self._session.close
        return tools

    async def bash(
        self, command: str | None = None, restart: bool | None = None, timeout_ms: int | None = None
    ) -> BetaFunctionToolResultType:
        timeout_s = _LONGEST_COMMAND_S
        if timeout_ms and 0 < timeout_ms < 1000 * timeout_s:
            timeout_s = timeout_ms / 1000
        shell = await self._threads.shell_for(command)
        async with self._session.turn() as guest:
            try:
                answer = await guest.ask(
                    "shell.bash", shell=shell, command=command, restart=restart, timeout_s=timeout_s
                )
            except BaseException:  # such as an interrupt, after which the command would go on
                with anyio.move_on_after(10, shield=True), suppress(TwolaneError, ToolError):
                    await guest.ask("shell.stop", shell=shell)
                    for store in self._session.stores:
                        await self._session.sync(guest, store, pulls=True)
                raise
            for store in self._session.stores:
                pulls = store.is_stale or answer.cut_short or store.root in (command or "")
                await self._session.sync(guest, store, pulls=pulls, deletes=not answer.cut_short)
        return self._result(answer)

    async def read(
        self, file_path: str, view_range: list[int] | None = None
    ) -> BetaFunctionToolResultType:
        answer = await self._ask(
            "files.read", file_path, file_path=file_path, view_range=view_range
        )
        for store in self._session.stores:
            store.unseen.discard(answer.path or "")
        return self._result(answer)

    async def write(self, file_path: str, content: str) -> BetaFunctionToolResultType:
        unseen = [path for store in self._session.stores for path in store.unseen]
        return await self._change(
            "files.write", None, file_path=file_path, content=content, unseen=unseen
        )

    async def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool | None = None
    ) -> BetaFunctionToolResultType:
        return await self._change(
            "files.edit",
            file_path,
            file_path=file_path,
            old_string=old_string,
            new_string=new_string,
            replace_all=replace_all,
        )

    async def glob(self, pattern: str, path: str | None = None) -> BetaFunctionToolResultType:
        return self._result(await self._ask("search.glob", path, pattern=pattern, path=path))

    async def grep(self, pattern: str, path: str | None = None) -> BetaFunctionToolResultType:
        return self._result(await self._ask("search.grep", path, pattern=pattern, path=path))

    async def _ask(self, function: str, fresh: str | None, /, **arguments: Any) -> Answer:
        """The store that holds the path `fresh` is brought up to date first."""
        path = posixpath.normpath(posixpath.join(WORKSPACE, fresh or ""))
        async with self._session.turn() as guest:
            for store in self._session.stores:
                if is_within(path, [store.root]):
                    await self._session.sync(guest, store, pulls=True)
            return await guest.ask(function, stores=self._stores, **arguments)

    async def _change(
        self, function: str, fresh: str | None, /, **arguments: Any
    ) -> BetaFunctionToolResultType:
        answer = await self._ask(function, fresh, read_only=self._read_only, **arguments)
        for store in self._session.stores:
            if answer.path and is_within(answer.path, [store.root]):
                async with self._session.turn() as guest:
                    await self._session.sync(guest, store, pulls=False)
                if store.unsaved & {answer.path, store.root}:
                    answer = Answer(text=f"{answer.path} is not saved to memory.", failed=True)
        return self._result(answer)

    def _result(self, answer: Answer) -> BetaFunctionToolResultType:
        """Notes are a block of their own, so that a file's text stays exact."""
        blocks: list[Any] = [{"type": "text", "text": answer.text or "(no output)"}]
        if answer.media_type:
            source = {"type": "base64", "media_type": answer.media_type, "data": answer.text}
            kind = "image" if answer.media_type.startswith("image/") else "document"
            blocks = [{"type": kind, "source": source}]
        if notes := self._session.take_notes():
            blocks.append({"type": "text", "text": notes})
        if answer.failed:
            raise ToolError(blocks)
        return cast(BetaFunctionToolResultType, blocks)
