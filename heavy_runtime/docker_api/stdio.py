"""An attached container's streams, read and written without a thread."""

import socket
import ssl
import struct
from typing import Any

import anyio
import anyio.lowlevel

from twolane import ServiceError

_HEADER = struct.Struct(">BxxxI")  # Docker's own framing: which stream, and how many bytes
_STDOUT = 1
_READ_BYTES = 256 * 1024
_KEPT_ERROR_BYTES = 2000
_KEEP_ALIVE_S = 60


class DockerStdio:
    def __init__(self, attachment: Any) -> None:
        # The client wraps a plain socket in a file, and hands a TLS one over as it is.
        raw = getattr(attachment, "_sock", attachment)
        self._attachment = attachment
        if not isinstance(raw, socket.socket) or raw.fileno() < 0:
            attachment.close()
            raise ServiceError(
                "engine_unsupported",
                "twolane reaches Docker through a Unix socket or TCP only. "
                "Forward the engine's socket, and name it in DOCKER_HOST.",
            )
        self._socket = raw
        self._socket.setblocking(False)
        if raw.family != socket.AF_UNIX:  # a job can be silent for longer than a firewall waits
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if idle_option := getattr(socket, "TCP_KEEPIDLE", None):
                raw.setsockopt(socket.IPPROTO_TCP, idle_option, _KEEP_ALIVE_S)
        self._errors = b""
        self._header = b""
        self._stream = _STDOUT
        self._left_in_frame = 0

    @property
    def last_errors(self) -> str:
        return self._errors.decode(errors="replace").strip()

    async def send(self, data: bytes) -> int:
        while True:
            try:
                return self._socket.send(data)
            except (BlockingIOError, ssl.SSLWantWriteError, ssl.SSLWantReadError):
                await anyio.wait_writable(self._socket)

    async def receive(self) -> bytes:
        while True:
            # A program that floods its output must not starve the event loop.
            await anyio.lowlevel.checkpoint()
            while not self._left_in_frame:
                while len(self._header) < _HEADER.size:
                    if not (more := await self._read(_HEADER.size - len(self._header))):
                        return b""
                    self._header += more
                self._stream, self._left_in_frame = _HEADER.unpack(self._header)
                self._header = b""
            data = await self._read(min(self._left_in_frame, _READ_BYTES))
            self._left_in_frame -= len(data)
            if self._stream == _STDOUT or not data:
                return data
            self._errors = (self._errors + data)[-_KEPT_ERROR_BYTES:]

    async def _read(self, most: int) -> bytes:
        while True:
            try:
                return self._socket.recv(most)
            except (BlockingIOError, ssl.SSLWantReadError):
                await anyio.wait_readable(self._socket)
            except OSError:
                return b""

    def close(self) -> None:
        self._attachment._response.close()
        self._attachment.close()
        self._socket.close()
