"""The functions of `os` that WASI's CPython was built without, and that the host can provide."""

import errno
import operator
from collections.abc import Callable
from os import fsdecode, fstat, stat, strerror, terminal_size
from types import MethodType, ModuleType

from .host import ask
from .stand_ins import like_built_in, uses

USER_ID = 1000


def chmod(
    path: int | str | bytes, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True
) -> None:
    if dir_fd is not None or not follow_symlinks:
        uses("os.chmod with dir_fd or follow_symlinks")
    if isinstance(path, int):
        return fchmod(path, mode)
    stat(path)  # which raises as chmod would, with the file's name
    ask("chmod", fsdecode(path), operator.index(mode))
    return None


def fchmod(fd: int, mode: int) -> None:
    ask("fchmod", operator.index(fd), operator.index(mode))


def umask(mask: int, /) -> int:
    return int(ask("umask", operator.index(mask)))


def dup(fd: int, /) -> int:
    return int(ask("dup", operator.index(fd)))


def dup2(fd: int, fd2: int, inheritable: bool = True) -> int:
    return int(ask("dup2", operator.index(fd), operator.index(fd2)))


def listxattr(path: int | str | bytes = ".", *, follow_symlinks: bool = True) -> list[str]:
    stat(path, follow_symlinks=follow_symlinks)
    return []


def get_terminal_size(fd: int = 1, /) -> terminal_size:
    fstat(fd)
    raise OSError(errno.ENOTTY, strerror(errno.ENOTTY))


def register_at_fork(**handlers: Callable[[], object]) -> None:
    """A fork moves the job, so they would never be called."""


def _as_built_in(name: str, function: Callable[..., object]) -> MethodType:
    return like_built_in(name, lambda call, /, *args, **kwargs: call(*args, **kwargs), function)


_FUNCTIONS = {
    **{
        function.__name__: _as_built_in(function.__name__, function)
        for function in (
            chmod,
            fchmod,
            umask,
            dup,
            dup2,
            listxattr,
            get_terminal_size,
            register_at_fork,
        )
    },
    **{
        name: _as_built_in(name, lambda: USER_ID)
        for name in ("getuid", "geteuid", "getgid", "getegid")
    },
}


def complete(module: ModuleType) -> None:
    vars(module).update(_FUNCTIONS)
