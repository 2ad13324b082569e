"""Sandboxes: containers that last across commands, and commit after each."""

import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio
from anyio.abc import ByteStream
from msgspec import UNSET, UnsetType

from twolane import _operations as operations
from twolane import _sandbox_messages as messages
from twolane._call import Call, calling
from twolane._channel import Channel
from twolane._errors import RequestError
from twolane._sandbox_files import SandboxFiles
from twolane._sandbox_process import OnOutput, Process, code_result, command_result
from twolane._sandbox_types import (
    SANDBOX_ID_LENGTH,
    CodeContext,
    CodeResult,
    CommandResult,
    ProcessInfo,
    SandboxInfo,
    SandboxMetric,
    SnapshotInfo,
    Step,
    is_sandbox_id,
)

T = TypeVar("T")


class Sandbox:
    """Made by `client.sandboxes`. As a context manager, it is killed on the way out."""

    def __init__(self, channel: Channel, sandbox_id: str) -> None:
        if not is_sandbox_id(sandbox_id):
            raise RequestError("unknown_sandbox", f"There is no sandbox {sandbox_id[:60]!r}.")
        self.id = sandbox_id
        self.files = SandboxFiles(self._calling)
        self._channel = channel

    async def __aenter__(self) -> "Sandbox":
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.move_on_after(60, shield=True), suppress(RequestError):  # it may have gone
            await self.kill()

    async def run(
        self,
        command: str | Sequence[str],
        *,
        stdin: str | bytes = b"",
        env: Mapping[str, str] = {},
        cwd: str | None = None,
        user: operations.User = None,
        timeout_s: float | None = None,
        on_output: OnOutput | None = None,
    ) -> CommandResult:
        """Run a line of bash, or a program with its arguments, whatever its exit code."""
        run = operations.Run(
            command=_arguments(command), env=dict(env), cwd=cwd, user=user, timeout_s=timeout_s
        )
        async with self._calling(run, stdin.encode() if isinstance(stdin, str) else stdin) as call:
            return await command_result(call, on_output)

    async def start(
        self,
        command: str | Sequence[str],
        *,
        stdin: bool = False,
        terminal: tuple[int, int] | None = None,
        env: Mapping[str, str] = {},
        cwd: str | None = None,
        user: operations.User = None,
        timeout_s: float | None = None,
        tag: str | None = None,
    ) -> Process:
        """In the background. `stdin` keeps that open; `terminal` is columns and rows."""
        start = operations.Start(
            command=_arguments(command),
            env=dict(env),
            cwd=cwd,
            user=user,
            terminal=operations.Terminal(*terminal) if terminal else None,
            keeps_stdin=stdin,
            timeout_s=timeout_s,
            tag=tag,
        )
        (started,) = await self._values(start, operations.Started)
        return self.process(started.pid)

    def process(self, pid: int) -> Process:
        return Process(self._calling, pid)

    async def processes(self) -> list[ProcessInfo]:
        """Those that a caller started and that are still running."""
        return await self._values(operations.ListProcesses(), ProcessInfo)

    async def logs(self) -> bytes:
        """The last 256 KiB of what it has run and printed."""
        async with self._calling(operations.ReadLogs()) as call:
            return b"".join([piece.data async for piece in call])

    async def run_code(
        self,
        code: str,
        *,
        language: operations.KernelLanguage | None = None,
        context: str | None = None,
        env: Mapping[str, str] = {},
        timeout_s: float | None = None,
        on_output: OnOutput | None = None,
    ) -> CodeResult:
        """As a notebook's cell: variables last, in the language's own context or a named one."""
        run = operations.RunCode(
            code=code, language=language, context=context, env=dict(env), timeout_s=timeout_s
        )
        async with self._calling(run) as call:
            return await code_result(call, on_output)

    async def create_context(
        self, language: operations.KernelLanguage = "python", *, cwd: str | None = None
    ) -> CodeContext:
        create = operations.CreateContext(language=language, cwd=cwd)
        return (await self._values(create, CodeContext))[0]

    async def contexts(self) -> list[CodeContext]:
        return await self._values(operations.ListContexts(), CodeContext)

    async def restart_context(self, context: str) -> None:
        await self._values(operations.RestartContext(context=context), object)

    async def remove_context(self, context: str) -> None:
        await self._values(operations.RemoveContext(context=context), object)

    @asynccontextmanager
    async def connect(self, port: int) -> AsyncIterator["Connection"]:
        """A TCP connection to a server in the sandbox."""
        async with self._calling(operations.Connect(port=port), None) as call:
            await call.value(None)
            yield Connection(call)

    async def commit(self) -> Step:
        """For what a process that is still running has written."""
        async with self._calling(operations.CommitChanges()) as call:
            await call.values()
            return call.step

    async def info(self) -> SandboxInfo:
        return await self._ask("info", {}, SandboxInfo)

    async def metrics(self) -> list[SandboxMetric]:
        return await self._ask("metrics", {}, list[SandboxMetric])

    async def update(
        self,
        *,
        idle_s: float | None = None,
        allow_hosts: Sequence[str] | None = None,
        keep_paused_s: float | UnsetType | None = UNSET,
    ) -> SandboxInfo:
        """`idle_s` extends or shortens its life, counted from now."""
        hosts = None if allow_hosts is None else list(allow_hosts)
        request = messages.UpdateRequest(idle_s, hosts, keep_paused_s)
        return await self._ask("update", request, SandboxInfo)

    async def pause(self, *, memory: bool = True) -> SandboxInfo:
        return await self._ask("pause", messages.PauseRequest(memory), SandboxInfo)

    async def resume(self, *, idle_s: float | None = None) -> SandboxInfo:
        """One that was lost gets a new container, and `lost` says what that lacks."""
        return await self._ask("resume", messages.ResumeRequest(idle_s), SandboxInfo)

    async def snapshot(self, name: str | None = None) -> SnapshotInfo:
        """Its files, for new sandboxes to start from."""
        return await self._ask("snapshot", messages.SnapshotRequest(name), SnapshotInfo)

    async def kill(self) -> None:
        """Its last changes are committed, and its workspace stays."""
        await self._ask("kill", {}, dict)

    def _calling(
        self, operation: operations.Operation, data: bytes | None = b""
    ) -> AbstractAsyncContextManager[Call]:
        return calling(self._channel, self.id, operation, data)

    async def _values(self, operation: operations.Operation, shape: type[T]) -> list[T]:
        async with self._calling(operation) as call:
            return await call.values(shape)

    async def _ask(self, verb: str, request: object, shape: type[T]) -> T:
        return await self._channel.ask(f"sandbox.{self.id}.{verb}", request, shape, slow=True)


class Sandboxes:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def create(self, /, **fields: Any) -> Sandbox:
        spec = {"id": secrets.token_hex(SANDBOX_ID_LENGTH // 2)} | fields
        info = await self._channel.ask("sandbox.create", spec, SandboxInfo, slow=True)
        return self.get(info.id)

    def get(self, sandbox_id: str) -> Sandbox:
        return Sandbox(self._channel, sandbox_id)

    async def snapshots(self) -> list[SnapshotInfo]:
        return await self._channel.ask("sandbox.snapshots", {}, list[SnapshotInfo])

    async def delete_snapshot(self, snapshot: str) -> None:
        """By its id or its name."""
        request = messages.SnapshotRequest(snapshot)
        await self._channel.ask("sandbox.delete_snapshot", request, dict)

    async def list(self, *, labels: Mapping[str, str] = {}) -> list[SandboxInfo]:
        """This principal's, oldest first."""
        request = messages.ListSandboxes(dict(labels))
        return await self._channel.ask("sandbox.list", request, list[SandboxInfo])


class Connection(ByteStream):
    def __init__(self, call: Call) -> None:
        self._call = call
        self._unread = b""

    async def receive(self, max_bytes: int = 65536) -> bytes:
        if not self._unread:
            if not (piece := await anext(self._call, None)):
                raise anyio.EndOfStream
            self._unread = piece.data
        data, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return data

    async def send(self, item: bytes) -> None:
        await self._call.send(item)

    async def send_eof(self) -> None:
        await self._call.send(b"", more=False)

    async def aclose(self) -> None:
        await self._call._close()


def _arguments(command: str | Sequence[str]) -> list[str]:
    return ["bash", "-c", command] if isinstance(command, str) else list(command)
