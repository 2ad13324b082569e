"""A sandbox's command that ends with its caller, as the frameworks expect."""

import errno
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress

import anyio

from twolane import CommandResult, RequestError, Sandbox, Step, TwolaneError
from twolane._operations import Run, Signal
from twolane._sandbox_process import command_result

GONE = ("unknown_sandbox", "sandbox_lost", "sandbox_paused")


async def run_in_foreground(
    sandbox: Sandbox, command: list[str], env: Mapping[str, str], timeout_s: float | None
) -> CommandResult:
    """A program that cannot be started has the exit code that a shell would give it."""
    tag = uuid.uuid4().hex
    run = Run(command=command, env=dict(env), timeout_s=timeout_s, tag=tag)
    try:
        # Shielded until the process exists, or the signal could come before it.
        with anyio.CancelScope(shield=True) as starting:
            async with sandbox._calling(run) as call:
                starting.shield = False
                result = await command_result(call, None)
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
    except anyio.get_cancelled_exc_class():
        with anyio.move_on_after(10, shield=True), suppress(TwolaneError):
            await sandbox._values(Signal(process=tag), object)
        raise
    return result
