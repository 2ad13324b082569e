"""The calls with which the host begins, copies and ends a sandbox."""

import asyncio
import os
import tarfile
from contextlib import suppress

from .. import layout, start_script
from .call import Call, Refusal
from .mirror import Mirror
from .spawning import Spawner

_SCRIPT_OUTPUT = f"{layout.SOURCES}/start-script-output"
_PACK = "/tmp/.twolane-left-out.tar"
_KEPT_LINES = 15


class Life:
    def __init__(self, spawner: Spawner, mirror: Mirror) -> None:
        self._spawner = spawner
        self._mirror = mirror
        self._image_env = dict(spawner.env)
        if not os.getuid():
            os.chown(layout.WORKSPACE, layout.UID, layout.UID)

    async def begin(self, call: Call) -> None:
        request = call.request
        self._mirror.patterns = request["left_out"]
        self._spawner.env = env = self._image_env | request["env"]
        if "PATH" not in request["env"]:  # for what `pip install` puts in the home
            env["PATH"] = f"{env.get('PATH', '/usr/bin:/bin')}:{layout.HOME}/.local/bin"
        if script := request["start_script"]:
            await self._run(script)
            self._spawner.env |= start_script.exported()

    async def end_processes(self, _: Call) -> None:
        await self._spawner.kill_all()

    async def pack(self, _: Call) -> None:
        """What is neither committed nor in an image of the container goes where an image has it."""
        with tarfile.open(_PACK, "w") as archive:
            for path in map(os.fsdecode, self._mirror.left_out):
                with suppress(FileNotFoundError, PermissionError):
                    archive.add(os.path.join(layout.WORKSPACE, path), path)

    async def unpack(self, call: Call) -> None:
        with suppress(FileNotFoundError), tarfile.open(_PACK, errorlevel=0) as archive:
            archive.extractall(layout.WORKSPACE, numeric_owner=True, filter="tar")
        await self.drop_pack(call)

    async def drop_pack(self, _: Call) -> None:
        with suppress(FileNotFoundError):
            os.unlink(_PACK)

    async def _run(self, script: str) -> None:
        with open(layout.START_SCRIPT, "w") as file:
            file.write(script)
        shell = "bash" if os.path.exists("/bin/bash") else "sh"
        # A file, so that a server which the script leaves running has somewhere to write.
        with open(os.devnull) as nothing, open(_SCRIPT_OUTPUT, "w+", errors="replace") as output:
            stdio = nothing.fileno(), output.fileno(), output.fileno()
            child = self._spawner.spawn([shell, *start_script.ARGUMENTS], stdio, env={})
            if status := await asyncio.shield(child.status):
                output.seek(0)
                last_lines = "".join(output.readlines()[-_KEPT_LINES:])
                raise Refusal(
                    "start_script_failed",
                    f"The profile's start script ended with exit code {status}. "
                    f"Mend its `start` in twolane.toml.\n{last_lines}".rstrip(),
                )
