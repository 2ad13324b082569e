"""The client's own files, on their way into a workspace or out of one."""

import hashlib
import os
import stat
import uuid
from collections.abc import AsyncIterator
from pathlib import Path

from msgspec import Struct

from twolane._channel import hash_in
from twolane._errors import RequestError
from twolane._messages import CHUNK_BYTES, MAX_FILE_BYTES, FileKind, StoredFile


class LocalFile(Struct, frozen=True):
    path: Path
    kind: FileKind
    executable: bool = False
    target: bytes = b""


def local_files(source: Path, skip: frozenset[str]) -> list[tuple[str, LocalFile]]:
    """`source` as "", and all beneath it. Only `source` itself is followed if it is a link."""
    found, pending = [], [("", source.resolve(strict=True))]
    while pending:
        relative, path = pending.pop()
        if relative.encode(errors="ignore") != os.fsencode(relative):
            raise RequestError("invalid_path", f"The name of {bytes(path)!r} is not UTF-8.")
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            found.append((relative, LocalFile(path, "directory")))
            pending += [
                (f"{relative}/{each.name}".lstrip("/"), each)
                for each in path.iterdir()
                if each.name not in skip
            ]
        elif stat.S_ISLNK(status.st_mode):
            found.append((relative, LocalFile(path, "symlink", target=os.readlink(bytes(path)))))
        elif status.st_size > MAX_FILE_BYTES:
            raise RequestError("too_large", f"{path} is over {MAX_FILE_BYTES // 1000**3} GB.")
        elif stat.S_ISREG(status.st_mode):
            found.append((relative, LocalFile(path, "file", bool(status.st_mode & stat.S_IXUSR))))
        elif not relative:  # inside a folder, sockets and pipes are passed over, as git does
            raise RequestError("not_a_file", f"{source} is neither a regular file nor a folder.")
    return found


def holds(path: Path, file: StoredFile | None) -> bool:
    """Whether exactly this is there, without following a link."""
    if file is None or not os.path.lexists(path):
        return file is None and not os.path.lexists(path)
    status, content = path.lstat(), file.content
    if file.kind == "directory":
        return stat.S_ISDIR(status.st_mode)
    if file.kind == "symlink":
        return stat.S_ISLNK(status.st_mode) and os.readlink(bytes(path)) == content.inline
    alike = (
        status.st_size == content.size and bool(status.st_mode & stat.S_IXUSR) == file.executable
    )
    if not (alike and stat.S_ISREG(status.st_mode)):
        return False
    with path.open("rb") as opened:
        if not content.tickets:
            return opened.read() == content.inline
        return all(
            hashlib.sha256(opened.read(CHUNK_BYTES)).hexdigest() == hash_in(each)
            for each in content.tickets
        )


def kind_at(path: Path) -> str | None:
    """Without following a link."""
    if not os.path.lexists(path):
        return None
    kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}
    return kinds.get(stat.S_IFMT(path.lstat().st_mode), "special file")


def remove_file(path: Path) -> None:
    """A directory goes only if it is empty."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif not any(path.iterdir()):
        path.rmdir()


async def place_file(path: Path, file: StoredFile, chunks: AsyncIterator[bytes]) -> None:
    """Never writes through a link: a job chose where those point."""
    if file.kind == "directory":
        if path.is_symlink():
            path.unlink()
        path.mkdir(exist_ok=True)
        return
    draft = path.with_name(f".twolane-{uuid.uuid4().hex}")
    try:
        if file.kind == "symlink":
            os.symlink(file.content.inline, draft)
        else:
            kept = _mode_to_keep(path, executable=file.executable)
            mode = (0o777 if file.executable else 0o666) if kept is None else kept
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as out:
                if kept is not None:
                    os.fchmod(out.fileno(), kept)  # the umask may have narrowed it
                async for chunk in chunks:
                    out.write(chunk)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _mode_to_keep(path: Path, *, executable: bool) -> int | None:
    """A workspace knows only the executable bit, so the rest is the local file's own."""
    if kind_at(path) != "file":
        return None
    mode = path.lstat().st_mode & 0o777
    if executable == bool(mode & stat.S_IXUSR):
        return mode
    return mode | stat.S_IXUSR | (mode & 0o044) >> 2 if executable else mode & ~0o111
