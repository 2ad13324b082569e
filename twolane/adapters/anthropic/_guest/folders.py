"""A memory store's folder: what it holds, and changing that."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from contextlib import suppress
from typing import Any

from .reply import Failure, Reply

MOST_MEMORY_BYTES = 102_400
TOO_LARGE = "too large"
NOT_A_FILE = "not a file"
_MOST_FILES = 10_000


def scan(root: str) -> Reply:
    """Each path's SHA-256, or why it has none. A folder that has gone is made again."""
    if is_new := os.path.islink(root) or not os.path.isdir(root):
        with suppress(FileNotFoundError):
            os.remove(root)
        os.makedirs(root)
    files, unvisited = {}, [root]
    while unvisited:
        if not os.access(folder := unvisited.pop(), os.R_OK | os.X_OK):
            os.chmod(folder, 0o755)  # or its files would seem deleted
        for entry in os.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                unvisited.append(entry.path)
            elif state := _state_of(entry.path):
                files[entry.path[len(root) :]] = state
            if len(files) > _MOST_FILES:
                raise Failure(f"{root} holds over {_MOST_FILES} files")
    return Reply(files=files, is_new=is_new)


def apply(root: str, changes: list[dict[str, Any]], read_only: bool) -> Reply:
    """Skips a file that is no longer as it was scanned, and names the rest."""
    done = []
    if read_only:
        _set_modes(root, 0o755, 0o644)
    for change in sorted(changes, key=lambda each: each["content"] is not None):
        path = root + change["path"]
        with suppress(OSError):
            if _state_of(path) == change["expected"]:
                _change(path, change["content"], change["keep_in"])
                done.append(change["path"])
    if read_only:
        _set_modes(root, 0o555, 0o444)
    return Reply(done=done)


def _change(path: str, content: str | None, keep_in: str | None) -> None:
    if keep_in:
        os.makedirs(os.path.dirname(keep_in), exist_ok=True)
        shutil.move(path, keep_in)
    elif os.path.isdir(path) and not os.path.islink(path):
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)
    elif os.path.lexists(path):
        os.remove(path)
    if content is not None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            file.write(content.encode())


def _state_of(path: str) -> str | None:
    try:
        if stat.S_ISDIR((info := os.lstat(path)).st_mode):
            return None
        if not stat.S_ISREG(info.st_mode):
            return NOT_A_FILE
        if info.st_size > MOST_MEMORY_BYTES:
            return TOO_LARGE
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except PermissionError:
        return NOT_A_FILE


def _set_modes(root: str, of_folders: int, of_files: int) -> None:
    for folder, _, names in os.walk(root):
        os.chmod(folder, of_folders)
        for name in names:
            if not os.path.islink(path := os.path.join(folder, name)):
                os.chmod(path, of_files)
