"""Error numbers: CPython's C code was compiled with WASI's, and a program expects Linux's."""

from edge_runtime.endings import lacks
from edge_runtime.process import Process
from edge_runtime.python.gaps import gaps
from edge_runtime.python.state import state_of

_WASI_NAMES = """
    ESUCCESS E2BIG EACCES EADDRINUSE EADDRNOTAVAIL EAFNOSUPPORT EAGAIN EALREADY EBADF EBADMSG EBUSY
    ECANCELED ECHILD ECONNABORTED ECONNREFUSED ECONNRESET EDEADLK EDESTADDRREQ EDOM EDQUOT EEXIST
    EFAULT EFBIG EHOSTUNREACH EIDRM EILSEQ EINPROGRESS EINTR EINVAL EIO EISCONN EISDIR ELOOP EMFILE
    EMLINK EMSGSIZE EMULTIHOP ENAMETOOLONG ENETDOWN ENETRESET ENETUNREACH ENFILE ENOBUFS ENODEV
    ENOENT ENOEXEC ENOLCK ENOLINK ENOMEM ENOMSG ENOPROTOOPT ENOSPC ENOSYS ENOTCONN ENOTDIR ENOTEMPTY
    ENOTRECOVERABLE ENOTSOCK ENOTSUP ENOTTY ENXIO EOVERFLOW EOWNERDEAD EPERM EPIPE EPROTO
    EPROTONOSUPPORT EPROTOTYPE ERANGE EROFS ESPIPE ESRCH ESTALE ETIMEDOUT ETXTBSY EXDEV
"""
WASI_NUMBERS = {name: number for number, name in enumerate(_WASI_NAMES.split())}
_NAMES = dict(enumerate(WASI_NUMBERS))
# With these, WASI's C library says that it cannot do what Linux's can.
_LIMITATIONS = ("ENOSYS", "ENOTSUP", "EOVERFLOW", "EAFNOSUPPORT", "ENOMEM")


def set_errno(process: Process, name: str) -> None:
    process.instance.write(state_of(process).layout.errno, WASI_NUMBERS[name].to_bytes(4, "little"))


async def linux_errno(process: Process, number: int) -> int:
    name = _NAMES.get(number, "ENOSYS")
    if name in _LIMITATIONS:
        raise lacks("makes a system call that the edge lacks")
    return gaps().errors.get(name, 0)


async def strerror(process: Process, number: int) -> int:
    messages = gaps().messages
    signed = (number ^ 1 << 31) - (1 << 31)
    message = messages[number] if number < len(messages) else f"Unknown error {signed}"
    return state_of(process).lend(message.encode())
