"""Undoing whatever a program did to a path. No other process may be alive meanwhile."""

import os
import stat
from collections.abc import Iterator

MAX_PATH_BYTES = 4095  # the kernel's limit; the host refuses paths well before it
KEPT_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)  # a workspace holds no FIFOs or sockets
_SETTABLE_ATTRIBUTES = ("user.", "system.posix_acl")


def erase(path: bytes) -> None:
    """Goes down by changing directory, as a tree can be deeper than any path."""
    start = os.open(".", os.O_RDONLY)
    parent, _, name = path.rpartition(b"/")
    try:
        os.chdir(parent or b".")
        levels = [[name]]  # what is left at each level; the last name is the one being erased
        while levels[0]:
            if not levels[-1]:
                levels.pop()
                os.chdir("..")
                os.rmdir(levels[-1].pop())
            elif stat.S_ISDIR(os.lstat(name := levels[-1][-1]).st_mode):
                os.chmod(name, 0o700)
                os.chdir(name)
                levels.append(os.listdir(b"."))
            else:
                os.unlink(levels[-1].pop())
    finally:
        os.fchdir(start)
        os.close(start)


def reset_directory(path: bytes, mode: int) -> None:
    os.chown(path, os.getuid(), os.getgid())
    os.chmod(path, stat.S_IMODE(mode) | 0o700)
    try:
        attributes = os.listxattr(path)
    except OSError:  # the file system has none
        return
    for name in attributes:
        if name.startswith(_SETTABLE_ATTRIBUTES):
            os.removexattr(path, name)


def children(directory: bytes) -> list[bytes]:
    prefix = directory + b"/" if directory else b""
    return [prefix + name for name in os.listdir(directory or b".")]


def walk(root: bytes) -> Iterator[tuple[bytes, os.stat_result]]:
    """A path and all beneath it. Opens closed directories, and erases what cannot be kept."""
    unvisited = [root]
    while unvisited:
        path = unvisited.pop()
        found = os.lstat(path) if len(path) < MAX_PATH_BYTES else None
        if found is None or stat.S_IFMT(found.st_mode) not in KEPT_KINDS:
            erase(path)
            continue
        if stat.S_ISDIR(found.st_mode):
            if found.st_mode & 0o700 != 0o700:
                os.chmod(path, found.st_mode | 0o700)
                found = os.lstat(path)
            unvisited += children(path)
        yield path, found
