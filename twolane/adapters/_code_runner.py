"""Running a model's code, for the frameworks' tools and the MCP server alike."""

import base64
import math
import uuid
from collections.abc import Mapping
from contextlib import aclosing, suppress
from typing import Annotated, Any, TypeAlias

import anyio
import msgspec
from msgspec.structs import replace
from pydantic import Field

from twolane import Client, Commit, Job, RequestError, Result, Sandbox
from twolane._job import NAME_RULE, is_name
from twolane._operations import KernelLanguage
from twolane.adapters import _reply as replies
from twolane.adapters._clean_up import clean_up
from twolane.adapters._reply import Reply, WayToRest
from twolane.adapters._wording import cell_lines, job_lines

DESCRIPTION = """\
Run a whole program in an isolated environment, and get its output. Print what you want to see.

Its working directory, /workspace, is a versioned folder: files written there are committed, and \
later calls find them. Variables, processes and files elsewhere are gone after the call. Short \
Python and JavaScript programs that keep to the standard library start in milliseconds; all else \
gets a Linux container by itself. There is no network but for hosts that the user has allowed.

Figures from plt.show(), or else the image files that the program saves, come back as images. Long \
output is cut to its head and tail."""

_LANGUAGES: dict[str, KernelLanguage] = {
    "python": "python", "py": "python",
    "javascript": "javascript", "js": "javascript",
    "typescript": "typescript", "ts": "typescript",
    "shell": "shell", "sh": "shell", "bash": "shell",
}  # fmt: skip
_NAMES: list[Any] = list(dict.fromkeys(_LANGUAGES.values()))

Language: TypeAlias = Annotated[
    str, Field(description="`shell` is bash.", json_schema_extra={"enum": _NAMES})
]
Code: TypeAlias = Annotated[str, Field(description="The source text, without Markdown fences.")]
Timeout: TypeAlias = Annotated[
    float | None, Field(description="Seconds after which it is stopped. Usually 300 by default.")
]

_SET_BY_EACH_CALL = {"id", "language", "code", "file"}
_CELL_TIMEOUT_S = 300
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class CodeRunner:
    """`fields` are a job's. What the model can mend is a failed reply, not an exception."""

    def __init__(
        self,
        client: Client,
        workspace: str,
        fields: Mapping[str, Any],
        way_to_rest: WayToRest | None = None,
    ) -> None:
        if not is_name(workspace):
            raise RequestError("invalid_option", f"A workspace's name is {NAME_RULE}.")
        if unknown := fields.keys() - (set(Job.__struct_fields__) - _SET_BY_EACH_CALL):
            raise TypeError(f"A run-code tool cannot set {', '.join(sorted(unknown))}.")
        self._client = client
        self._workspace = client.workspace(workspace)
        self._fields = {**fields, "workspace": workspace}
        self._limits = msgspec.to_builtins(fields.get("limits") or {})
        self._way_to_rest = way_to_rest
        self._running: set[str] = set()

    async def run_job(self, language: str, code: str, timeout_s: float | None) -> Reply:
        try:
            limits = self._limits | {"timeout_s": self._time_allowed(timeout_s)}
            result = await self._result(language=_language(language), code=code, limits=limits)
        except RequestError as error:
            return Reply(error.message, failed=True)
        lines = job_lines(await self._with_gaps_closed(result), self._way_to_rest or _print_less)
        figures = [(each.path, each.data) for each in result.artifacts]
        return await self._reply(lines, figures, result.commit, result.status != "succeeded")

    async def run_cell(
        self, sandbox: Sandbox, language: str, code: str, timeout_s: float | None
    ) -> Reply:
        try:
            timeout_s = self._time_allowed(timeout_s) or _CELL_TIMEOUT_S
            result = await sandbox.run_code(code, language=_language(language), timeout_s=timeout_s)
        except RequestError as error:
            return Reply(error.message, failed=True)
        lines = cell_lines(result, self._way_to_rest or _print_less)
        figures = [("A figure", _picture_in(each.formats)) for each in result.displays]
        return await self._reply(lines, figures, result.step.commit, result.error is not None)

    async def cancel_jobs(self) -> None:
        for job_id in list(self._running):
            await self._cancel(job_id)

    def _time_allowed(self, asked_s: float | None) -> float | None:
        """The tool's own limit is the default, and the most."""
        if asked_s is not None and not 0 < asked_s < math.inf:
            raise RequestError("invalid_option", "`timeout_s` has to be a number above 0.")
        return min(filter(None, [asked_s, self._limits.get("timeout_s")]), default=None)

    async def _result(self, **fields: Any) -> Result:
        self._running.add(job_id := uuid.uuid4().hex[:16])
        try:
            return await self._client.run(self._fields, id=job_id, **fields)
        except anyio.get_cancelled_exc_class():
            await self._cancel(job_id)
            raise
        finally:
            self._running.discard(job_id)

    async def _cancel(self, job_id: str) -> None:
        await clean_up(lambda: self._client.cancel(job_id))

    async def _with_gaps_closed(self, result: Result) -> Result:
        """So that what is left out is counted rightly, and can be paged through."""
        if result.stdout_dropped_bytes:
            stdout = await self._client.logs(result.id, "stdout")
            result = replace(result, stdout=stdout.decode(errors="replace"))
        if result.stderr_dropped_bytes:
            stderr = await self._client.logs(result.id, "stderr")
            result = replace(result, stderr=stderr.decode(errors="replace"))
        return result

    async def _reply(
        self,
        lines: list[str],
        figures: list[tuple[str, bytes]],
        commit: Commit | None,
        failed: bool,
    ) -> Reply:
        found = [(name, image) for name, data in figures if (image := replies.image_in(data))]
        total = len(found)
        if commit and not found:  # with both, they are most often the same pictures
            saved = [
                each.path
                for each in commit.changes
                if each.kind != "deleted" and each.path.lower().endswith(_IMAGE_ENDINGS)
            ]
            total = len(saved)
            for path in saved[: replies.MOST_IMAGES]:
                if image := replies.image_in(await self._start_of(path, commit.version)):
                    found.append((replies.on_one_line(path), image))
        found = found[: replies.MOST_IMAGES]
        notes = [replies.too_large(name) for name, image in found if image.is_too_large]
        if total > replies.MOST_IMAGES:
            notes.append(f"Of {total} images, only the first {replies.MOST_IMAGES} are shown.")
        images = [image for _, image in found if not image.is_too_large]
        return Reply("\n".join([lines[0], *notes, *lines[1:]]), images, failed)

    async def _start_of(self, path: str, version: int) -> bytes:
        """Enough to tell that it is too large."""
        data = b""
        with suppress(RequestError):  # it is a link, say
            async with aclosing(self._workspace.stream(path, at=version)) as pieces:
                async for piece in pieces:
                    if len(data := data + piece) > replies.MOST_IMAGE_BYTES:
                        break
        return data


def _language(typed: str) -> KernelLanguage:
    if language := _LANGUAGES.get(typed.strip().lower()):
        return language
    message = f"`language` is one of {', '.join(_NAMES)}, and not {typed[:40]!r}."
    raise RequestError("invalid_option", message)


def _picture_in(formats: Mapping[str, Any]) -> bytes:
    for media_type in ("image/png", "image/jpeg", "image/gif", "image/webp"):
        with suppress(KeyError, TypeError, ValueError):  # the code chooses what it displays
            return base64.b64decode(formats[media_type])
    return b""


def _print_less(_text: str, _offset: int) -> str:
    return "To see them, have the program write to a file, and print a part of that."
