"""twolane for Pydantic AI."""

import asyncio
import errno
import math
import posixpath
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from twolane import Client, RequestError, Sandbox, SyncClient, TwolaneError
from twolane._sandbox_types import PathInfo
from twolane.adapters._either_client import async_client, on_loop_of
from twolane.adapters._extras import needing
from twolane.adapters._foreground import GONE, run_in_foreground

with needing("pydantic-ai"):
    from pydantic_ai import BinaryContent, Tool
    from pydantic_ai.workspaces import (
        CommandResult,
        FileEntry,
        WorkspaceOutputLimitError,
        WorkspaceRef,
        WorkspaceTimeoutError,
        WorkspaceUnavailableError,
    )

    from twolane.adapters._code_runner import DESCRIPTION, Code, CodeRunner, Language, Timeout

__all__ = ["TwolaneBackend", "run_code_tool"]

T = TypeVar("T")

_PROVIDER = "twolane"
_WORKING_DIRECTORY = "/workspace"
_MOST_OUTPUT_BYTES = 64 << 20
_MOST_LINKS = 40
# A conversation may go on after any pause, and nobody else is bound to end its sandbox.
_LIFE = {"on_idle": "pause", "auto_resume": True, "keep_paused_s": 24 * 3600}
_ERRNOS = {
    "unknown_path": errno.ENOENT,
    "path_exists": errno.EEXIST,
    "access_denied": errno.EACCES,
    "is_directory": errno.EISDIR,
    "not_directory": errno.ENOTDIR,
    "disk_full": errno.ENOSPC,
    "invalid_path": errno.EINVAL,
    "system_error": errno.EIO,
}


class TwolaneBackend:
    """A workspace back end. Its first use makes a sandbox of these fields, or finds `ref`'s."""

    def __init__(
        self, client: Client | SyncClient, *, ref: WorkspaceRef | None = None, **fields: Any
    ) -> None:
        if ref is not None and ref.provider != _PROVIDER:
            raise ValueError(f"This ref is of {ref.provider!r}, and not of {_PROVIDER!r}.")
        self._client = client
        self._sandboxes = async_client(client).sandboxes
        self._ref = ref
        self._fields = _LIFE | fields
        self._making: asyncio.Task[WorkspaceRef] | None = None

    @property
    def ref(self) -> WorkspaceRef | None:
        """Its `id` is the sandbox's."""
        return self._ref

    async def kill(self) -> None:
        """End the sandbox, if there is one. Its twolane workspace stays."""
        if self._ref or self._making:
            with suppress(WorkspaceUnavailableError):
                await self._do(Sandbox.kill)

    async def working_dir(self) -> str:
        return (await self._info(_WORKING_DIRECTORY)).path

    async def run(
        self,
        command: str | Sequence[str],
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("A string goes with `shell=True`, and a list of arguments without.")
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError("`timeout` has to be a number above 0, or None.")
        arguments = ["sh", "-c", command] if isinstance(command, str) else list(command)
        done = await self._do(lambda it: run_in_foreground(it, arguments, env or {}, timeout))
        output = {"stdout": done.stdout, "stderr": done.stderr}
        if done.timed_out:
            raise WorkspaceTimeoutError(f"The command was killed after {timeout} s.", **output)
        if done.dropped_bytes:
            message = "The command wrote more than 64 MiB to a stream. Send that to a file."
            raise WorkspaceOutputLimitError(message, limit=_MOST_OUTPUT_BYTES, **output)
        return CommandResult(exit_code=done.exit_code, **output)

    async def read_bytes(self, path: str) -> bytes:
        return await self._do(lambda it: it.files.read(path))

    async def write_bytes(self, path: str, data: bytes) -> None:
        await self._do(lambda it: it.files.write(path, data))

    async def stat(self, path: str) -> FileEntry:
        if (info := await self._info(path)).kind == "missing":
            raise FileNotFoundError(errno.ENOENT, "This link leads nowhere", path)
        return _entry(info)

    async def exists(self, path: str) -> bool:
        with suppress(OSError):
            return (await self._info(path)).kind != "missing"
        return False

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        return [_entry(each) for each in await self._do(lambda it: it.files.list(path))]

    async def make_dir(self, path: str) -> None:
        try:
            with suppress(FileExistsError):  # the sandbox says this only of a directory
                await self._do(lambda it: it.files.make_directory(path))
        except NotADirectoryError:
            if await self.exists(path):
                raise FileExistsError(errno.EEXIST, "A file has this name", path) from None
            raise

    async def move(self, src: str, dst: str) -> None:
        await self._do(lambda it: it.files.move(src, dst))

    async def remove(self, path: str) -> None:
        directory, name = posixpath.split((await self._info(path)).path)
        if posixpath.join(await self.realpath(directory), name) in ("/", _WORKING_DIRECTORY):
            raise ValueError("The working directory, and what holds it, cannot be removed.")
        await self._do(lambda it: it.files.remove(path))

    async def realpath(self, path: str) -> str:
        """A name at a time, so that it needs no program in the image."""
        resolved, names, links = "/", path.split("/"), 0
        while names:
            here, link = posixpath.normpath(posixpath.join(resolved, names.pop(0))), None
            if here != resolved and links < _MOST_LINKS:
                with suppress(FileNotFoundError, NotADirectoryError):
                    link = (await self._info(here)).link
            if link is None:
                resolved = here
            else:
                resolved = "/" if link.startswith("/") else resolved
                names, links = link.split("/") + names, links + 1
        if links == _MOST_LINKS:
            raise OSError(errno.ELOOP, "Its links go round in a loop", path)
        return resolved

    async def _info(self, path: str) -> PathInfo:
        return await self._do(lambda it: it.files.stat(path))

    async def _do(self, work: Callable[[Sandbox], Awaitable[T]]) -> T:
        async def in_sandbox() -> T:
            ref = self._ref
            if ref is None:  # one task for all callers, which no cancellation reaches
                self._making = self._making or asyncio.create_task(self._make())
                ref = await asyncio.shield(self._making)
            try:
                return await work(self._sandboxes.get(ref.id))
            except TwolaneError as error:
                if error.code in GONE:
                    raise WorkspaceUnavailableError(error.message) from error
                if error.code in _ERRNOS:
                    raise OSError(_ERRNOS[error.code], error.message) from error
                if isinstance(error, RequestError) and error.code.startswith("invalid_"):
                    raise ValueError(error.message) from error
                raise

        return await on_loop_of(self._client, in_sandbox)

    async def _make(self) -> WorkspaceRef:
        try:
            sandbox = await self._sandboxes.create(**self._fields)
            self._ref = WorkspaceRef(provider=_PROVIDER, id=sandbox.id)
            return self._ref
        finally:
            self._making = None


def run_code_tool(client: Client | SyncClient, *, workspace: str, **fields: Any) -> Tool[Any]:
    """The tool `run_code`. Each call is a job on that workspace, with these fields of a job."""
    runner = CodeRunner(async_client(client), workspace, fields)

    async def run_code(language: Language, code: Code, timeout_s: Timeout = None) -> Any:
        reply = await on_loop_of(client, partial(runner.run_job, language, code, timeout_s))
        images = [BinaryContent(each.data, media_type=each.media_type) for each in reply.images]
        return [reply.text, *images] if images else reply.text

    return Tool(run_code, description=DESCRIPTION)


def _entry(info: PathInfo) -> FileEntry:
    return FileEntry(
        name=posixpath.basename(info.path),
        path=info.path,
        is_dir=info.kind == "directory",
        size=info.size if info.kind == "file" and info.link is None else None,
    )
