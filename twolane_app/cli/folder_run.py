"""`twolane run --dir`: a local folder goes in, and the job's changes come back."""

import hashlib
import socket
from pathlib import Path
from typing import Any

from twolane import RequestError, Result, SyncClient
from twolane._local_files import local_files
from twolane._transfer import bring_back, put

_HOST_SPECIFIC = frozenset({".venv", "node_modules", "__pycache__"})


def program_path(typed: str, folder: Path) -> str:
    """From the current directory or, failing that, from the folder."""
    is_inside = not Path(typed).exists() and (folder / typed).exists()
    return str(folder / typed) if is_inside else typed


class FolderRun:
    def __init__(self, client: SyncClient, folder: Path, workspace: str | None) -> None:
        if not folder.is_dir():
            raise RequestError("invalid_option", f"--dir takes a folder, and {folder} is none.")
        self._folder = folder.resolve()
        # The same name every time, so that only what changed is sent.
        place = hashlib.sha256(f"{socket.gethostname()}:{self._folder}".encode()).hexdigest()
        self._mirrors = workspace is None
        self._workspace = client.workspace(f"dir-{place[:16]}" if workspace is None else workspace)
        self._sent: set[str] = set()

    def send(self, job: dict[str, Any], program: Path | None) -> None:
        """A workspace that the user named may hold more than the folder, and keeps it."""
        self._sent = {path for path, _ in local_files(self._folder, _HOST_SPECIFIC)}
        self._workspace._with_remote(
            put,
            self._folder,
            "",
            {},
            delete=self._mirrors,
            skip=_HOST_SPECIFIC,
            spare_newer=not self._mirrors,
        )
        job["workspace"] = self._workspace.name
        if program and program.resolve().is_relative_to(self._folder):
            job |= {"code": None, "file": program.resolve().relative_to(self._folder).as_posix()}

    def receive(self, result: Result) -> None:
        if result.commit:
            self._workspace._with_remote(bring_back, self._folder, result.commit, self._sent)
