"""Runs a process in a sandbox as if it were here: its streams, signals and exit code are ours."""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress

import anyio

from twolane import Sandbox, TwolaneError
from twolane._call import Call, value_of
from twolane._operations import Exited, Run, Started
from twolane._sandbox_messages import Piece
from twolane._sandbox_process import Process
from twolane_app.cli.sandboxes_stdio import STDIN, pieces_of, raw_terminal, show, terminal_size
from twolane_app.cli.sandboxes_terms import tell_of
from twolane_app.cli.terminal import complain

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH)
_TIMED_OUT = 124  # as timeout(1)
_END_OF_TEXT = b"\x04"
# MCP clients kill their server two seconds after they have signalled it.
_SERVER_STOPS_WITHIN_S = 1
_SERVER_FINISHES_WITHIN_S = 5
_LAST_OUTPUT_WITHIN_S = 10


class Relay:
    """The first signal is passed on, and the second kills."""

    _process: Process

    def __init__(self, sandbox: Sandbox, run: Run, *, with_stdin: bool = True) -> None:
        self._sandbox = sandbox
        self._run = run
        self._with_stdin = with_stdin
        self._was_signalled = False

    async def exit_code(self) -> int:
        with anyio.open_signal_receiver(*_SIGNALS) as signals, ExitStack() as terminal:
            async with self._sandbox._calling(self._run, None if self._with_stdin else b"") as call:
                self._process = self._sandbox.process((await call.value(Started)).pid)
                if self._run.terminal and self._with_stdin and os.isatty(STDIN):
                    terminal.enter_context(raw_terminal())
                exited = await self._follow(call, signals)
        if exited is None:
            return 128 + signal.SIGKILL
        await tell_of(call.step, self._sandbox)
        return exit_code_of(exited)

    async def _follow(self, call: Call, signals: AsyncIterator[int]) -> Exited | None:
        exited = None
        try:
            async with anyio.create_task_group() as self._tasks:
                self._tasks.start_soon(self._pass_signals, signals)
                if self._with_stdin:
                    self._tasks.start_soon(self._pass_input, call)
                exited = await show_output(call)
                self._tasks.cancel_scope.cancel()
        finally:
            if exited is None:  # as after `| head`: it would outlive the call, with no reader
                with anyio.move_on_after(2, shield=True):
                    await self._signal(signal.SIGKILL)
        return exited

    async def _pass_input(self, call: Call) -> None:
        with suppress(TwolaneError):  # the reader meets it too
            async for data in pieces_of(STDIN):
                await call.send(data)
            await call.send(_END_OF_TEXT if self._run.terminal else b"", more=False)
            await self._after_input()

    async def _after_input(self) -> None:
        pass

    async def _pass_signals(self, signals: AsyncIterator[int]) -> None:
        async for number in signals:
            if number != signal.SIGWINCH:
                await self._stop(number)
            elif self._run.terminal:
                size = terminal_size()
                with suppress(TwolaneError):
                    await self._process.resize(size.columns, size.rows)

    async def _stop(self, number: int) -> None:
        is_second, self._was_signalled = self._was_signalled, True
        await (self._kill() if is_second else self._signal(number))

    async def _kill(self) -> None:
        """We leave even if nobody reads our output, or the service is away."""
        self._tasks.cancel_scope.deadline = anyio.current_time() + _LAST_OUTPUT_WITHIN_S
        await self._signal(signal.SIGKILL)

    async def _signal(self, number: int) -> None:
        with suppress(TwolaneError):  # it has just ended
            await self._process.kill(number)


class ServerRelay(Relay):
    """A server has no work once its client has gone, so it gets only a moment to leave."""

    async def _after_input(self) -> None:
        await anyio.sleep(_SERVER_FINISHES_WITHIN_S)
        await self._signal(signal.SIGTERM)
        await anyio.sleep(_SERVER_STOPS_WITHIN_S)
        await self._signal(signal.SIGKILL)

    async def _stop(self, number: int) -> None:
        with anyio.move_on_after(_SERVER_STOPS_WITHIN_S):
            await self._signal(number)
            await anyio.sleep_forever()
        await self._kill()


async def show_output(call: Call) -> Exited:
    last = Piece("json", b"")
    async for piece in call:
        if piece.stream == "json":
            last = piece
        else:
            await show(piece.stream, piece.data)
    exited: Exited = value_of(last, Exited)
    return exited


def exit_code_of(exited: Exited) -> int:
    if exited.timed_out:
        complain("The command ran out of time, and was killed.")
        return _TIMED_OUT
    return exited.exit_code
