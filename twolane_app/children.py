"""Starts the service's processes, and starts them again when they die.

Each leaves by itself when its stdin closes, so none outlives the service, even after SIGKILL.
"""

import logging
import subprocess
from contextlib import suppress

import anyio
from anyio.abc import Process, TaskStatus

from twolane import ServiceError

_log = logging.getLogger("twolane")
_FIRST_DELAY_S, _LONGEST_DELAY_S = 0.1, 10


class Child:
    process: Process

    def __init__(self, name: str, command: list[str], greeting: bytes = b"") -> None:
        """`greeting` goes to its stdin, which unlike arguments is hidden from other users."""
        self.name = name
        self._command = command
        self._greeting = greeting
        self._stopping = anyio.Event()

    async def is_ready(self) -> bool:
        """Wait until it is, or has died. By default, a child prints a line when it is ready."""
        assert self.process.stdout
        with suppress(anyio.EndOfStream):
            return bool(await self.process.stdout.receive())
        return False

    def advice(self) -> str:
        return "See its messages above, or run `twolane doctor`."

    async def supervise(self, *, task_status: TaskStatus[None]) -> None:
        """Runs until `stop`. If it is cancelled instead, the process is killed."""
        delay_s, started = _FIRST_DELAY_S, False
        while not self._stopping.is_set():
            # In a session of its own, so that Ctrl-C reaches the service alone.
            self.process = await anyio.open_process(
                self._command, stdout=subprocess.PIPE, stderr=None, start_new_session=True
            )
            try:
                if await self._greet():
                    delay_s = _FIRST_DELAY_S
                    if not started:
                        started = True
                        task_status.started()
                elif not started:
                    raise ServiceError(
                        "no_service", f"The {self.name} did not start. {self.advice()}"
                    )
                code = await self.process.wait()
            finally:
                await self._kill()
            if not self._stopping.is_set():
                _log.warning("The %s ended with code %d. Starting it again.", self.name, code)
                with anyio.move_on_after(delay_s):
                    await self._stopping.wait()
                delay_s = min(delay_s * 2, _LONGEST_DELAY_S)

    async def stop(self, within_s: float) -> None:
        self._stopping.set()
        with anyio.move_on_after(within_s):
            await self._close_stdin()
            await self.process.wait()
        await self._kill()

    async def _greet(self) -> bool:
        assert self.process.stdin
        if self._stopping.is_set():
            await self._close_stdin()
        elif self._greeting:
            with suppress(anyio.BrokenResourceError, OSError):
                await self.process.stdin.send(self._greeting)
        return await self.is_ready()

    async def _close_stdin(self) -> None:
        assert self.process.stdin
        await self.process.stdin.aclose()

    async def _kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                self.process.kill()
        with anyio.move_on_after(5, shield=True):
            await self._close_stdin()
            await self.process.wait()
