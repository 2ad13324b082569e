"""twolane for deepagents, and for LangChain's other agents."""

from functools import partial
from typing import Any

from twolane import Client, RequestError, SyncClient, SyncSandbox
from twolane.adapters._either_client import async_client, on_loop_of
from twolane.adapters._extras import needing
from twolane.adapters._foreground import GONE, run_in_foreground
from twolane.adapters._reply import Reply

with needing("deepagents"):
    from deepagents.backends.protocol import (
        ExecuteResponse,
        FileDownloadResponse,
        FileUploadResponse,
    )
    from deepagents.backends.sandbox import BaseSandbox
    from langchain_core.tools import BaseTool, StructuredTool

    from twolane.adapters._code_runner import DESCRIPTION, Code, CodeRunner, Language, Timeout

__all__ = ["TwolaneBackend", "run_code_tool"]

_FILE_ERRORS = {
    "unknown_path": "file_not_found",
    "access_denied": "permission_denied",
    "is_directory": "is_directory",
    "not_directory": "invalid_path",
    "invalid_path": "invalid_path",
}


class TwolaneBackend(BaseSandbox):
    """A sandbox back end. The sandbox stays its maker's to kill.

    `timeout_s` is for the commands that name no timeout of their own.
    """

    def __init__(self, sandbox: SyncSandbox, *, timeout_s: float | None = 300) -> None:
        if not isinstance(sandbox, SyncSandbox):
            raise TypeError("This takes a sandbox of `twolane.connect_sync()`, in async code too.")
        self._sandbox = sandbox
        self._timeout_s = timeout_s

    @property
    def id(self) -> str:
        return self._sandbox.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return self._sandbox._wait(partial(self._execute, command, timeout))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        # Not in a thread, as by default, where cancelling would leave the command running.
        return await on_loop_of(self._sandbox, partial(self._execute, command, timeout))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    async def _execute(self, command: str, timeout: int | None) -> ExecuteResponse:
        timeout_s = self._timeout_s if timeout is None else timeout or None
        # One pipe keeps the streams in order. Only bash's own first complaint can miss it.
        bash = ["bash", "-c", f"exec 2>&1; {command}"]
        try:
            done = await run_in_foreground(self._sandbox._inner, bash, {}, timeout_s)
        except RequestError as error:
            if error.code in GONE:
                raise
            return ExecuteResponse(output=error.message, exit_code=126)
        output = done.stdout + done.stderr
        if done.timed_out:
            output += f"\nThe command was killed after {timeout_s:g} s."
        exit_code = 124 if done.timed_out else done.exit_code
        return ExecuteResponse(output, exit_code, truncated=done.dropped_bytes > 0)

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        try:
            self._sandbox.files.write(_absolute(path), content)
        except RequestError as error:
            return FileUploadResponse(path, error=_file_error(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        try:
            return FileDownloadResponse(path, self._sandbox.files.read(_absolute(path)))
        except RequestError as error:
            return FileDownloadResponse(path, error=_file_error(error))


def run_code_tool(client: Client | SyncClient, *, workspace: str, **fields: Any) -> BaseTool:
    """The tool `run_code`. Each call is a job on that workspace, with these fields of a job."""
    runner = CodeRunner(async_client(client), workspace, fields)

    async def run_code(language: Language, code: Code, timeout_s: Timeout = None) -> Any:
        run = partial(runner.run_job, language, code, timeout_s)
        return _content(await on_loop_of(client, run))

    def run_code_blocking(language: Language, code: Code, timeout_s: Timeout = None) -> Any:
        if not isinstance(client, SyncClient):
            raise TypeError("Use `ainvoke`, or give the tool a client of `twolane.connect_sync()`.")
        return _content(client._wait(partial(runner.run_job, language, code, timeout_s)))

    return StructuredTool.from_function(run_code_blocking, run_code, "run_code", DESCRIPTION)


def _content(reply: Reply) -> str | list[dict[str, str]]:
    images = [
        {"type": "image", "base64": each.base64, "mime_type": each.media_type}
        for each in reply.images
    ]
    return [{"type": "text", "text": reply.text}, *images] if images else reply.text


def _absolute(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise RequestError("invalid_path", f"{path!r} is not an absolute path.")
    return path


def _file_error(error: RequestError) -> str:
    return _FILE_ERRORS.get(error.code, error.message)
