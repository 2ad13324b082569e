"""A context: a queue of calls, and the kernel that serves them, which is replaced if it dies."""

import asyncio

from .. import frames
from .call import Call, Refusal
from .kernel import Kernel
from .languages import COMMANDS, request_for
from .spawning import Spawner

_AFRESH = "The context's state was lost, and it starts afresh."


class Context:
    def __init__(self, spawner: Spawner, context_id: str, language: str, cwd: str) -> None:
        self.description = {"id": context_id, "language": language, "cwd": cwd}
        self._spawner, self._language, self._cwd = spawner, language, cwd
        self._kernel: Kernel | None = None
        self._count = 0
        self._turn = asyncio.Lock()
        self._abandoned: asyncio.Task[None] | None = None  # a cell whose caller has gone
        self._stopped: Kernel | None = None  # killed at a caller's wish
        self.is_removed = False

    async def run(self, call: Call) -> None:
        request = request_for(self._language, call.request["code"], call.request["env"])
        async with self._turn:
            await self._settle()
            if self.is_removed:
                raise Refusal("unknown_context", "The context was removed while this call waited.")
            kernel = await self._living_kernel(call)
            self._count += 1
            await call.give({"count": self._count})
            kernel.submit(request, call.request["timeout_s"])
            try:
                await kernel.follow(call)
            except BaseException:
                kernel.interrupt()
                self._abandoned = asyncio.create_task(kernel.follow(None))
                raise
            error = self._error_of(kernel, call.request["timeout_s"])
            if not kernel.ending:
                self._forget_kernel()
        if error:
            await call.give({"error": error})

    async def reset(self) -> None:
        """Ends the cell that is running, and all in the kernel's process group."""
        if kernel := self._kernel:
            self._stopped = kernel
            kernel.kill()
            await asyncio.wait([kernel.status])
            if not self._turn.locked():  # else the call that holds it finds the kernel dead
                async with self._turn:
                    await self._settle()
                    if self._kernel is kernel:
                        self._forget_kernel()

    async def _settle(self) -> None:
        if self._abandoned:
            await asyncio.wait([self._abandoned])
            self._abandoned = None

    async def _living_kernel(self, call: Call) -> Kernel:
        if (kernel := self._kernel) and kernel.status.done():
            if kernel is not self._stopped:
                notice = f"Since the last call, the kernel {_fate(kernel)}. {_AFRESH}\n"
                await call.send(frames.STDERR, notice.encode())
            self._forget_kernel()
        self._kernel = self._kernel or Kernel(self._spawner, COMMANDS[self._language], self._cwd)
        return self._kernel

    def _forget_kernel(self) -> None:
        if self._kernel:
            self._kernel.close()
        self._kernel, self._count = None, 0

    def _error_of(self, kernel: Kernel, timeout_s: float | None) -> dict[str, str] | None:
        own: dict[str, str] | None = kernel.ending.get("error") if kernel.ending else None
        if kernel.interrupted:
            outcome = "The context's state is kept."
            if not kernel.ending:
                outcome = f"The kernel {_fate(kernel)}. {_AFRESH}"
            message = f"The code was interrupted after {timeout_s:g} s. {outcome}"
            return _error("TimeoutError", message, own.get("traceback", "") if own else "")
        if kernel.ending:
            return own
        if kernel is self._stopped:
            return _error("StateLost", "The context was restarted or removed while the code ran.")
        if self._language == "shell" and (status := kernel.status.result()) >= 0:
            return (
                _error("ExitStatus", str(status), f"The shell exited. {_AFRESH}")
                if status
                else None
            )
        return _error("StateLost", f"The kernel {_fate(kernel)}. {_AFRESH}")


def _fate(kernel: Kernel) -> str:
    if (status := kernel.status.result()) >= 0:
        return f"exited with status {status}"
    if kernel.interrupted and not kernel.ending:
        return "would not stop, and was killed"
    return "was killed, most likely for lack of memory" if status == -9 else f"got signal {-status}"


def _error(name: str, value: str, traceback: str = "") -> dict[str, str]:
    return {"name": name, "value": value, "traceback": traceback or f"{name}: {value}"}
