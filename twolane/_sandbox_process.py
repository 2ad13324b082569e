"""A process in a sandbox, and the gathering of what a command or some code puts out."""

from collections.abc import Callable
from typing import TypeAlias

from twolane import _operations as operations
from twolane._call import Call, value_of
from twolane._sandbox_files import Calling
from twolane._sandbox_messages import Piece
from twolane._sandbox_types import CodeResult, CommandResult

OnOutput: TypeAlias = Callable[[str, bytes], None]  # takes `stdout` or `stderr`, and the bytes

_HALF_KEPT_BYTES = 32 << 20


class Process:
    """Made by `Sandbox.start` or `Sandbox.process`."""

    def __init__(self, calling: Calling, pid: int) -> None:
        self.pid = pid
        self._calling = calling

    async def wait(self, *, on_output: OnOutput | None = None) -> CommandResult:
        """With its output from the start, of which 1 MiB is kept while nobody waits."""
        async with self._calling(operations.Attach(process=self.pid, replay=True)) as call:
            return await command_result(call, on_output)

    async def send(self, data: str | bytes = b"", *, close: bool = False) -> None:
        """To its stdin or its terminal."""
        feed = operations.Feed(process=self.pid, close=close)
        await self._do(feed, data.encode() if isinstance(data, str) else data)

    async def resize(self, columns: int, rows: int) -> None:
        terminal = operations.Terminal(columns, rows)
        await self._do(operations.Resize(process=self.pid, terminal=terminal))

    async def kill(self, signal: int = 9) -> None:
        await self._do(operations.Signal(process=self.pid, number=int(signal)))

    async def _do(self, operation: operations.Operation, data: bytes = b"") -> None:
        async with self._calling(operation, data) as call:
            await call.values()


class _Gathered:
    """The head and the tail of each stream."""

    def __init__(self, on_output: OnOutput | None) -> None:
        self.dropped_bytes = 0
        self._on_output = on_output
        self._heads = {"stdout": bytearray(), "stderr": bytearray()}
        self._tails = {"stdout": bytearray(), "stderr": bytearray()}

    def take(self, piece: Piece) -> None:
        if self._on_output:
            self._on_output(piece.stream, piece.data)
        head, tail = self._heads[piece.stream], self._tails[piece.stream]
        (head if len(head) < _HALF_KEPT_BYTES else tail).extend(piece.data)
        if (excess := len(tail) - _HALF_KEPT_BYTES) > 0:
            del tail[:excess]
            self.dropped_bytes += excess

    def text(self, stream: str) -> str:
        return (self._heads[stream] + self._tails[stream]).decode(errors="replace")


async def command_result(call: Call, on_output: OnOutput | None) -> CommandResult:
    started, output = await call.value(operations.Started), _Gathered(on_output)
    last = Piece("json", b"")
    async for piece in call:
        if piece.stream == "json":
            last = piece
        else:
            output.take(piece)
    exited = value_of(last, operations.Exited)
    return CommandResult(
        exit_code=exited.exit_code,
        stdout=output.text("stdout"),
        stderr=output.text("stderr"),
        timed_out=exited.timed_out,
        dropped_bytes=started.dropped_bytes + output.dropped_bytes,
        step=call.step,
    )


async def code_result(call: Call, on_output: OnOutput | None) -> CodeResult:
    output, displays, error, room = _Gathered(on_output), [], None, 4 * _HALF_KEPT_BYTES
    async for piece in call:
        if piece.stream != "json":
            output.take(piece)
            continue
        event = value_of(piece, operations.CodeEvent)
        error = event.error or error
        if event.display and (room := room - len(piece.data)) >= 0:
            displays.append(event.display)
        elif event.display:
            output.dropped_bytes += len(piece.data)
    return CodeResult(
        stdout=output.text("stdout"),
        stderr=output.text("stderr"),
        displays=displays,
        error=error,
        dropped_bytes=output.dropped_bytes,
        step=call.step,
    )
