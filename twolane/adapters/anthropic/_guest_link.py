"""Calling the guest package inside a sandbox."""

import hashlib
import io
import json
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from anthropic.lib.tools import ToolError
from msgspec import Struct

from twolane import RequestError, Sandbox, Step
from twolane.adapters.anthropic._guest.places import OWN

_PROGRAM = f"{OWN}/tools.pyz"
_COMMAND = ["python3", "-I", "-S", "-X", "utf8", _PROGRAM]
_NO_PROGRAM = 2  # Python's exit code


class Answer(Struct, kw_only=True):
    text: str = ""
    failed: bool = False
    cut_short: bool = False  # a command that was killed
    path: str | None = None  # the file's, with links followed
    media_type: str | None = None  # the text is then base64
    files: dict[str, str] = {}
    is_new: bool = False
    done: list[str] = []


class GuestLink:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.steps: list[Step] = []  # that have something to tell, until the reader takes them

    async def prepare(self, key: str) -> None:
        """Refuses a sandbox that cannot run the tools, or has the environment's key."""
        await self._install()
        sha, size = hashlib.sha256(key.encode()).hexdigest(), len(key.encode())
        try:
            found = await self.ask("fitness.check", key_sha=sha, key_bytes=size)
        except (RequestError, ToolError) as error:
            if isinstance(error, RequestError) and error.code != "cannot_start":
                raise
            found = Answer(text=str(error), failed=True)
        if found.failed:
            message = f"The image needs bash, and Python 3.9 or later as python3 ({found.text})."
            raise RequestError("invalid_image", message)
        if found.text:
            message = f"The sandbox's {found.text} would hold the environment key. Leave that out."
            raise RequestError("invalid_option", message)

    async def _install(self) -> None:
        await self.sandbox.files.write(_PROGRAM, _program())

    async def ask(self, function: str, /, **arguments: Any) -> Answer:
        request = json.dumps({"do": function, "with": arguments})
        result = await self.sandbox.run(_COMMAND, stdin=request)
        if result.exit_code == _NO_PROGRAM:  # a command has removed it
            await self._install()
            result = await self.sandbox.run(_COMMAND, stdin=request)
        if (step := result.step).set_aside or step.refused_hosts or step.uncommitted:
            self.steps.append(step)
        facts, _, text = result.stdout.partition("\n")
        try:
            # Python's own JSON, which lets through a file's name that is not UTF-8.
            answer = msgspec.convert(json.loads(facts), Answer)
        except (ValueError, RecursionError):
            why = result.stderr.strip().rpartition("\n")[2][:500] or f"exit code {result.exit_code}"
            raise ToolError(f"The tool's process in the sandbox failed: {why}") from None
        answer.text = text
        return answer


@cache
def _program() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("__main__.py", "from guest.requests import answer; answer()")
        for file in (Path(__file__).parent / "_guest").glob("*.py"):
            archive.writestr(f"guest/{file.name}", file.read_bytes())
    return buffer.getvalue()
