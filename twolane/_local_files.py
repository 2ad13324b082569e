"""The client's own files, on their way into a workspace or out of one."""

import os
import stat
import uuid
from collections.abc import AsyncIterator
from pathlib import Path

from msgspec import Struct

from twolane._errors import RequestError
from twolane._messages import MAX_FILE_BYTES, FileKind, StoredFile


class LocalFile(Struct, frozen=True):
    path: Path
    kind: FileKind
    executable: bool = False
    target: bytes = b""


def local_files(source: Path) -> list[tuple[str, LocalFile]]:
    """`source` as "", and all beneath it. Only `source` itself is followed if it is a link."""
    found, pending = [], [("", source.resolve(strict=True))]
    while pending:
        relative, path = pending.pop()
        if relative.encode(errors="ignore") != os.fsencode(relative):
            raise RequestError("invalid_path", f"The name of {bytes(path)!r} is not UTF-8.")
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            found.append((relative, LocalFile(path, "directory")))
            pending += [(f"{relative}/{each.name}".lstrip("/"), each) for each in path.iterdir()]
        elif stat.S_ISLNK(status.st_mode):
            found.append((relative, LocalFile(path, "symlink", target=os.readlink(bytes(path)))))
        elif status.st_size > MAX_FILE_BYTES:
            raise RequestError("too_large", f"{path} is over {MAX_FILE_BYTES // 1000**3} GB.")
        elif stat.S_ISREG(status.st_mode):
            found.append((relative, LocalFile(path, "file", bool(status.st_mode & stat.S_IXUSR))))
        elif not relative:  # inside a folder, sockets and pipes are passed over, as git does
            raise RequestError("not_a_file", f"{source} is neither a regular file nor a folder.")
    return found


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
            mode = 0o777 if file.executable else 0o666
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as out:
                async for chunk in chunks:
                    out.write(chunk)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
