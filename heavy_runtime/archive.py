"""Tars for the engine, whose owners and modes do not depend on who made them."""

import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def archive_of(members: Mapping[str, Path]) -> Iterator[IO[bytes]]:
    """These files and directories under these names, owned by root and readable by all."""
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name, path in members.items():
                archive.add(path, name, filter=_public)
        file.seek(0)
        yield file


def _public(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
