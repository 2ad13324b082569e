"""The calls about files."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile

from .. import frames, layout
from .call import Call, Handler, Refusal
from .path_info import info_of, set_metadata
from .spawning import absolute, uid_of

_PIECE_BYTES = 128 * 1024


@contextmanager
def acting_for(call: Call) -> Iterator[str]:
    """Gives the call's path. Nothing may be awaited within, as the user is the whole process's."""
    uid, own = uid_of(call.request["user"]), os.geteuid()
    if uid != own:
        os.setegid(uid)
        os.seteuid(uid)
    try:
        yield absolute(call.request["path"])
    finally:
        if uid != own:
            os.seteuid(own)
            os.setegid(own)


def _open_regular(path: str, flags: int) -> int:
    """Without waiting, as opening a FIFO would."""
    descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o666)
    if not stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
        os.close(descriptor)
        if stat.S_ISDIR(mode):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        raise Refusal("invalid_path", f"{path} is not a regular file.")
    return descriptor


def _make_parents(path: str) -> None:
    with suppress(FileExistsError):  # a file is in the way, which the next call will say better
        os.makedirs(os.path.dirname(path), exist_ok=True)


async def _read(call: Call) -> None:
    with acting_for(call) as path:
        descriptor = _open_regular(path, os.O_RDONLY)
    with open(descriptor, "rb", buffering=0) as file:
        await call.give(info_of(path) | {"size": os.fstat(descriptor).st_size})
        while piece := file.read(_PIECE_BYTES):
            await call.send(frames.STDOUT, piece)


async def _write(call: Call) -> None:
    with acting_for(call) as path:
        _make_parents(path)
        is_new = not os.path.exists(path)
        descriptor = _open_regular(path, os.O_WRONLY | os.O_CREAT)
        if is_new:  # as on E2B: it has its user's group, and watchers see `chmod` before `write`
            with suppress(OSError):
                os.fchown(descriptor, os.geteuid(), os.getegid())
    with open(descriptor, "wb") as file, SpooledTemporaryFile(8 * _PIECE_BYTES) as draft:
        # Old content stays until the new is whole. In place, so that links and watchers follow.
        has_content = os.fstat(descriptor).st_size > 0
        try:
            while piece := await call.read():
                (draft if has_content else file).write(piece)
        except BaseException:
            with acting_for(call), suppress(OSError):  # or a part would be committed as the whole
                if is_new:
                    os.unlink(os.path.realpath(path))
                elif not has_content:
                    file.truncate(0)
            raise
        if has_content:
            file.truncate()
            draft.seek(0)
            shutil.copyfileobj(draft, file)
        file.flush()
        set_metadata(descriptor, call.request["metadata"])
    await call.give(info_of(path))


async def _stat(call: Call) -> None:
    with acting_for(call) as path:
        info = info_of(path)
    await call.give(info)


async def _list(call: Call) -> None:
    def beneath(directory: str, depth: int) -> list[tuple[str, int]]:
        with acting_for(call):
            names = sorted(os.listdir(directory), reverse=True)
        return [(os.path.join(directory, name), depth) for name in names]

    unvisited, found = beneath(absolute(call.request["path"]), 1), []
    while unvisited:
        path, depth = unvisited.pop()
        with suppress(OSError):  # it has gone meanwhile, or is closed
            found.append(info := info_of(path))
            if depth < call.request["depth"] and stat.S_ISDIR(info["mode"]):
                unvisited += beneath(path, depth + 1)
        if len(found) >= 200 or not unvisited:
            await call.give(*found)
            found = []


async def _make_directory(call: Call) -> None:
    with acting_for(call) as path:
        if os.path.lexists(path) and not os.path.isdir(path):
            raise NotADirectoryError(errno.ENOTDIR, "A file has this name", path)
        os.makedirs(path)
    await call.give(info_of(path))


async def _move(call: Call) -> None:
    with acting_for(call) as path:
        os.lstat(path)
        _make_parents(to := absolute(call.request["to"]))
        try:
            os.rename(path, to)
        except OSError as error:
            if error.errno != errno.EXDEV or os.path.isdir(to):
                raise
            shutil.move(path, to)
    await call.give(info_of(to))


async def _remove(call: Call) -> None:
    with acting_for(call) as path, suppress(FileNotFoundError):
        if path in ("/", layout.WORKSPACE, layout.HOME):
            raise Refusal("invalid_path", f"{path} cannot be removed. Name what is in it.")
        (shutil.rmtree if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)


HANDLERS: dict[str, Handler] = {
    "read": _read,
    "write": _write,
    "stat": _stat,
    "list": _list,
    "mkdir": _make_directory,
    "move": _move,
    "remove": _remove,
}
