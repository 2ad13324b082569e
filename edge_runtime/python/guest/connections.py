"""Puts a socket under `http.client` that hands each whole request to the host."""

import sys
from _io import BufferedReader, _RawIOBase
from collections.abc import Callable
from posix import strerror
from types import FrameType, ModuleType
from typing import Any, NoReturn

from . import notation
from .callers import caller, is_library
from .environment import variables
from .facts import GAPS
from .host import ask, hand_over, move
from .messages import Message
from .stand_ins import like_built_in, uses

_DATA, _LATE = b"DT"  # the host's replies begin with one of these, or report a failure to send
_LOOKUP_ERRORS = {"Temporary failure in name resolution": -3, "No address associated": -5}
_UNKNOWN_NAME = -2


class Socket:
    def __init__(self, sockets: ModuleType, host: str, port: int, timeout: float | None) -> None:
        self.secure = False
        self._sockets = sockets
        self._address = host if host.isascii() else host.encode("idna").decode(), port
        self._message = Message()
        self._reply = b""
        self._unread = memoryview(b"")
        self._users = 1  # a response is read after its connection has been closed
        self._closed = False
        self.settimeout(timeout)

    def settimeout(self, timeout: float | None) -> None:
        if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
            uses("a socket with such a timeout")
        self.timeout = None if timeout is None else float(timeout)

    def gettimeout(self) -> float | None:
        return self.timeout

    def setsockopt(self, *_: object) -> None:
        """Options only tune a connection."""

    def sendall(self, data: bytes | memoryview) -> None:
        message = self._message
        message.add(data if type(data) is bytes else memoryview(data).tobytes())
        if not message.is_whole:
            return
        self._message = Message()
        hand_over(*message.body)
        head = message.method, message.target, message.headers
        request = notation.dumps([self.secure, *self._address, *head, self.timeout])
        reply = ask("send", id(self), request)
        if reply[0] not in (_DATA, _LATE):
            raise self._error(*reply[1:].decode().split(" ", 1))
        self._reply, self._unread = reply, memoryview(b"")

    def _error(self, code: str, message: str) -> OSError:
        if code == "ENOTFOUND":
            known = (n for start, n in _LOOKUP_ERRORS.items() if message.startswith(start))
            error: OSError = self._sockets.gaierror(next(known, _UNKNOWN_NAME), message)
            return error
        if number := GAPS["errors"].get(code):
            return OSError(number, strerror(number))
        return TimeoutError(message) if code == "TIMEOUT" else OSError(message)

    def recv_into(self, buffer: memoryview) -> int:
        if self._message.has_begun:
            move("reads a response before its request is complete, which the edge cannot do")
        if not self._unread:
            reply = self._reply or ask("receive", id(self), str(self.timeout or ""))
            self._reply, self._unread = b"", memoryview(reply)[1:]
            if reply[0] == _LATE:
                raise TimeoutError("The read operation timed out" if self.secure else "timed out")
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def makefile(self, mode: str) -> BufferedReader:
        if mode != "rb":
            uses("socket.makefile")
        self._users += 1
        return BufferedReader(SocketIO(self))

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.release()

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            ask("hang_up", id(self))

    def __getattr__(self, name: str) -> NoReturn:
        uses(f"socket.{name}")


class SocketIO(_RawIOBase):
    def __init__(self, socket: Socket) -> None:
        self._sock = socket
        self._timed_out = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._timed_out:
            raise OSError("cannot read from timed out object")
        try:
            return self._sock.recv_into(buffer)
        except TimeoutError:
            self._timed_out = True
            raise

    def fileno(self) -> NoReturn:
        uses("socket.fileno")

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._sock.release()


class DefaultContext:
    """The host checks certificates as Python does by default, and in no other way."""

    def wrap_socket(self, socket: object, server_hostname: str) -> Socket:
        if not isinstance(socket, Socket):
            uses("ssl")
        socket.secure = True
        return socket

    def __getattr__(self, name: str) -> NoReturn:
        uses(f"ssl.SSLContext.{name}")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        uses(f"ssl.SSLContext.{name}")


def _is_about_to_send(frame: FrameType | None) -> bool:
    """Connecting waits for the request, so it would tell a program that only connects nothing."""
    while frame and frame.f_globals.get("__name__") == "http.client":
        if frame.f_code.co_name != "connect":
            return frame.f_code.co_name == "send"
        frame = frame.f_back
    return False


def serve_http_client(sockets: ModuleType) -> None:
    def create_connection(original: Callable[..., object], /, *args: Any, **kwargs: Any) -> object:
        if not _is_about_to_send(sys._getframe(1)) or args[2] is not None:
            return original(*args, **kwargs)
        (host, port), timeout, _ = args
        if timeout is sockets._GLOBAL_DEFAULT_TIMEOUT:
            timeout = sockets.getdefaulttimeout()
        if not (isinstance(host, str) and isinstance(port, int)):
            uses("socket.getaddrinfo")
        return Socket(sockets, host, port, timeout)

    replacement = like_built_in("create_connection", create_connection, sockets.create_connection)
    vars(sockets)["create_connection"] = replacement


def rehearse(request: ModuleType) -> None:
    """Fetch from a host that is not there, so that a job finds the library's code warm."""
    reply = b"DHTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\n{}"
    real, globals()["ask"] = ask, lambda *_: reply
    for scheme in ("http", "https"):
        with request.build_opener().open(f"{scheme}://rehearsal/?a", timeout=1) as response:
            response.read()
    globals()["ask"] = real


def trust_the_host(client: ModuleType) -> None:
    vars(client)["_create_https_context"] = lambda http_version: DefaultContext()


def find_no_proxies(request: ModuleType) -> None:
    """The original lists the environment, which moves a job: needless if only `urlopen` asks."""

    def getproxies(original: Callable[[], dict[str, str]]) -> dict[str, str]:
        names_one = any(name.lower().endswith(b"_proxy") for name in dict.keys(variables))
        return original() if names_one or not is_library(caller()) else {}

    replacement = like_built_in("getproxies_environment", getproxies, request.getproxies)
    vars(request).update(getproxies=replacement, getproxies_environment=replacement)
