"""The tools. A model reads their signatures and docstrings."""

import base64
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec.structs import replace
from pydantic import Field

from twolane import Client, Difference, FileInfo, LogEntry, RequestError
from twolane.adapters._code_runner import DESCRIPTION, Code, CodeRunner, Language, Timeout
from twolane.adapters._reply import Reply, image_in, on_one_line, shortened, too_large
from twolane.adapters._wording import changes_of, committed
from twolane_app.mcp.notebook import Notebook
from twolane_app.mcp.overflow import Overflow

Path = Annotated[str, Field(description="Relative to the workspace's root.")]
Within = Annotated[str, Field(description="Only this file or directory. By default, all.")]
Version = Annotated[int | None, Field(ge=0, description="By default, the newest.")]

_MOST_READ_BYTES = 16 << 20
_LASTING = (
    "Run it as a notebook's cell instead, in one container that stays. Each language's variables, "
    "and background processes, /tmp and installed packages, are there for the next lasting call. "
    "The last expression's value is shown. The first such call takes a few seconds."
)
_STATE_LOST = "The earlier lasting state had ended, so this ran afresh. The workspace is intact."


class Tools:
    """`fields` are those that a job and a sandbox share."""

    def __init__(self, client: Client, workspace: str, fields: Mapping[str, Any]) -> None:
        self._workspace = client.workspace(workspace)
        self._labels = fields.get("labels", {})
        self._overflow = Overflow()
        self._runner = CodeRunner(client, workspace, fields, self._overflow.keep)
        self._notebook = Notebook(client, {**fields, "workspace": workspace})

    async def close(self) -> None:
        await self._runner.cancel_jobs()
        await self._notebook.close()

    async def run_code(
        self,
        language: Language,
        code: Code,
        lasting: Annotated[bool, Field(description=_LASTING)] = False,
        timeout_s: Timeout = None,
    ) -> Reply:
        if not lasting:
            return await self._runner.run_job(language, code, timeout_s)
        sandbox, lost_state = await self._notebook.sandbox()
        reply = await self._runner.run_cell(sandbox, language, code, timeout_s)
        return replace(reply, text=f"{_STATE_LOST}\n{reply.text}") if lost_state else reply

    run_code.__doc__ = f"{DESCRIPTION}\n\nTo keep variables from call to call, set `lasting`."

    async def read_file(
        self,
        path: Path,
        first_line: Annotated[int, Field(ge=1)] = 1,
        last_line: Annotated[int | None, Field(ge=1, description="By default, the end.")] = None,
        version: Version = None,
    ) -> Reply:
        """Read a text file of the workspace, or look at a PNG, JPEG, GIF or WebP image."""
        data = bytearray()
        async for piece in self._workspace.stream(path, at=version):
            data += piece
            if len(data) > _MOST_READ_BYTES:
                return Reply(f"{path} is over 16 MiB. Look into it with run_code.", failed=True)
        if image := image_in(bytes(data)):
            if image.is_too_large:
                return Reply(too_large(path), failed=True)
            return Reply(f"{path}: {image.media_type}, {len(data):,} bytes", [image])
        if b"\0" in data:
            message = f"{path} is binary, of {len(data):,} bytes. Look into it with run_code."
            return Reply(message, failed=True)
        if not data:
            return Reply(f"{path} is empty.")
        lines = data.splitlines(keepends=True)
        if not (wanted := lines[first_line - 1 : last_line]):
            return Reply(f"There are no such lines: {path} has {len(lines):,}.", failed=True)
        return self._fitted(b"".join(wanted).decode("utf-8-sig", errors="replace"))

    async def write_file(
        self,
        path: Path,
        content: Annotated[str, Field(description="All of the file.")],
        encoding: Literal["utf-8", "base64"] = "utf-8",
    ) -> Reply:
        """Make or replace a file in the workspace, with any missing directories, as a commit."""
        try:
            data = (
                base64.b64decode("".join(content.split()), validate=True)
                if encoding == "base64"
                else content.encode()
            )
        except ValueError:
            raise RequestError("invalid_text", f"`content` is not valid {encoding}.") from None
        return Reply(committed(await self._workspace.write(path, data, labels=self._labels)))

    async def list_files(
        self, path: Within = "", recursive: bool = False, version: Version = None
    ) -> Reply:
        """List a directory of the workspace, with the size of each file."""
        files = await self._workspace.list(path, at=version, recursive=recursive)
        return self._fitted("\n".join(map(_file_line, files)) or "It is empty.")

    async def history(
        self, path: Within = "", limit: Annotated[int, Field(ge=1, le=1000)] = 20
    ) -> Reply:
        """List the workspace's commits, newest first: version, time, job and changed files."""
        commits = await self._workspace.log(path, limit=limit + 1)
        lines = [_commit_line(each) for each in commits[:limit]]
        if len(commits) > limit:
            lines.append("There are older commits, which a higher `limit` shows.")
        return self._fitted("\n".join(lines) or "There are no such commits.")

    async def diff(
        self,
        old: Annotated[int | None, Field(ge=0, description="By default, `new` less 1.")] = None,
        new: Version = None,
        path: Within = "",
    ) -> Reply:
        """Show a unified diff between two versions of the workspace. Version 0 is empty."""
        try:
            differences = await self._workspace.diff(old, new, path=path)
        except RequestError as error:
            if error.code != "unknown_workspace":
                raise
            return Reply("There are no commits yet.")
        return self._fitted("".join(map(_patch, differences)) or "Nothing differs.")

    async def revert(
        self,
        to_version: Annotated[int | None, Field(ge=0, description="Go back to this.")] = None,
        job: Annotated[str | None, Field(description="Undo only this job's changes.")] = None,
        force: Annotated[bool, Field(description="Even over later changes that clash.")] = False,
    ) -> Reply:
        """Undo changes to the workspace. Give either `to_version` or `job`.

        This makes a new commit, so it can itself be undone. Lasting variables stay as they are.
        """
        if (to_version is None) == (job is None):
            raise RequestError("invalid_option", "Give either `to_version` or `job`.")
        commit = await self._workspace.revert(to_version, job=job, force=force, labels=self._labels)
        return Reply(committed(commit))

    async def read_more(
        self, id: str, offset: Annotated[int, Field(ge=0, description="In characters.")]
    ) -> Reply:
        """Read what was left out of a long reply. The note in its gap gives `id` and `offset`."""
        return Reply(self._overflow.page(id, offset))

    def _fitted(self, text: str) -> Reply:
        return Reply(shortened(text, self._overflow.keep))


def _file_line(file: FileInfo) -> str:
    endings = {"directory": "/", "symlink": "  (link)"}
    return on_one_line(file.path) + endings.get(file.kind, f"  {file.size:,} bytes")


def _commit_line(commit: LogEntry) -> str:
    source = f"job {commit.job}" if commit.job else commit.action
    when = f"{commit.time[:19]}Z"
    return f"version {commit.version}  {when}  {commit.principal}  {source}: {changes_of(commit)}"


def _patch(difference: Difference) -> str:
    path = on_one_line(difference.path)
    if not difference.patch:
        return f"{path} was {difference.kind}\n"
    old = "/dev/null" if difference.kind == "added" else f"a/{path}"
    new = "/dev/null" if difference.kind == "deleted" else f"b/{path}"
    return f"--- {old}\n+++ {new}\n{difference.patch}"
