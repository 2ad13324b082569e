"""The functions of the C library that the host supplies in place of WASI's."""

from functools import cache
from typing import NoReturn

from edge_runtime.endings import Stop, Trap, exits, lacks
from edge_runtime.nodes import FileError
from edge_runtime.process import HostFunction, Process, grown
from edge_runtime.python import libc_descriptors, libc_paths, libc_time
from edge_runtime.python.errors import linux_errno, set_errno, strerror
from edge_runtime.python.state import state_of
from twolane import Status

_RETURN_POINTERS = ("getcwd", "opendir", "readdir", "fopen")

# WASI's versions of these would fail, or answer for another machine, without a word to the host.
_LACKING = {
    "starts a thread": "pthread_create",
    "waits for another thread": "pthread_cond_wait",
    "opens a socket": "socket getsockname getsockopt",
    "looks up a network name": "getaddrinfo getnameinfo gethostbyname gethostbyaddr "
    "getservbyname getservbyport getprotobyname",
    "asks about the machine": "uname gethostname sysconf confstr pathconf fpathconf times",
    "waits on descriptors": "select poll",
    "raises a signal": "raise abort",
    "makes a hard link": "link",
    "loads native code": "dlopen",
}
_NEEDS = {name: need for need, names in _LACKING.items() for name in names.split()}


async def _exit(process: Process, code: int) -> NoReturn:
    raise exits(code)


async def _setenv(process: Process, name: int, *_: int) -> None:
    """Without subprocesses, only the C library itself would read its environment."""
    if state_of(process).text_at(name) == "TZ":
        raise lacks("sets the local time zone, which at the edge is always UTC")


async def _out_of_memory(process: Process) -> NoReturn:
    raise Stop(Status.OUT_OF_MEMORY)


async def _out_of_stack(process: Process) -> NoReturn:
    raise Trap("the C stack is full", out_of_stack=True)


async def _script_failed(process: Process) -> NoReturn:
    raise exits(1)


def _setting_errno(name: str, function: HostFunction) -> HostFunction:
    failure = 0 if name in _RETURN_POINTERS else -1

    async def call(process: Process, *arguments: int) -> int | None:
        try:
            return await function(process, *arguments)
        except FileError as error:
            set_errno(process, error.code)
            return failure

    return call


_FUNCTIONS: dict[str, HostFunction] = {
    **{
        name: _setting_errno(name, function)
        for module in (libc_descriptors, libc_paths, libc_time)
        for name, function in module.FUNCTIONS.items()
    },
    "exit": _exit,
    "_exit": _exit,
    "setenv": _setenv,
    "strerror": strerror,
    # The rest are called by the glue and the linker.
    "linux_errno": linux_errno,
    "out_of_memory": _out_of_memory,
    "out_of_stack": _out_of_stack,
    "script_failed": _script_failed,
    "grown": grown,
}
HOST_NAMES = frozenset([*_FUNCTIONS, *_NEEDS])


@cache
def supply(module: str, name: str) -> HostFunction:
    """The host's function for an import. Whatever is left of WASI moves the job."""
    if module in ("env", "host", "libc.so") and name in _FUNCTIONS:
        return _FUNCTIONS[name]
    need = _NEEDS.get(name) or f"uses {module.partition('@')[0]}"

    async def lacking(process: Process, *_: int) -> NoReturn:
        raise lacks(f"{need}, which the edge cannot do")

    return lacking
