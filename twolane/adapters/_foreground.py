"""A sandbox's command that ends with its caller, as the frameworks expect."""

import asyncio
import errno
import os
import uuid
from collections.abc import Mapping

from twolane import CommandResult, RequestError, Sandbox, Step
from twolane._operations import Run, Signal
from twolane._sandbox_process import command_result
from twolane.adapters._clean_up import clean_up

GONE = ("unknown_sandbox", "sandbox_lost", "sandbox_paused")


async def run_in_foreground(
    sandbox: Sandbox, command: list[str], env: Mapping[str, str], timeout_s: float | None
) -> CommandResult:
    """A program that cannot be started has the exit code that a shell would give it."""
    tag = uuid.uuid4().hex
    run = Run(command=command, env=dict(env), timeout_s=timeout_s, tag=tag)
    started = asyncio.Event()

    async def follow() -> CommandResult:
        async with sandbox._calling(run) as call:
            started.set()
            return await command_result(call, None)

    async def stop() -> None:
        try:
            await started.wait()  # or the signal could come before the process
            await sandbox._values(Signal(process=tag), object)
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)

    following = asyncio.create_task(follow())
    following.add_done_callback(lambda _: started.set())
    try:
        return await asyncio.shield(following)
    except RequestError as error:
        if error.code != "cannot_start":
            raise
        return CommandResult(
            exit_code=127 if os.strerror(errno.ENOENT) in error.message else 126,
            stdout="",
            stderr=f"{error.message}\n",
            timed_out=False,
            dropped_bytes=0,
            step=Step(id=""),
        )
    except asyncio.CancelledError:
        await clean_up(stop)
        raise
