"""Takes apart the request that `http.client` writes."""

from typing import NoReturn

from .host import move

_MAX_HEAD_BYTES = 10 * 1024  # escaped as JSON, it still fits one request to the host


class Message:
    def __init__(self) -> None:
        self.has_begun = self.is_whole = False
        self.method = self.target = ""
        self.headers: list[tuple[str, str]] = []
        self.body: list[memoryview] = []
        self._chunked = False
        self._left = 0  # of the body, or of its current chunk
        self._pending = b""

    def add(self, data: bytes) -> None:
        if not data:
            return
        self.has_begun = True
        data, self._pending, at = self._pending + data, b"", 0
        while at < len(data):
            if self.is_whole:
                _unreadable()
            if self._left:
                self.body.append(piece := memoryview(data)[at : at + self._left])
                self._left -= len(piece)
                at += len(piece)
                self.is_whole = not (self._left or self._chunked)
            elif taken := (self._take_size if self.method else self._take_head)(data, at):
                at += taken
            else:
                self._pending = data[at:]
                return

    def _take_head(self, data: bytes, at: int) -> int:
        size = data.find(b"\r\n\r\n", at) - at
        if size < 0:
            return 0
        if size > _MAX_HEAD_BYTES:
            move(f"sends over {_MAX_HEAD_BYTES >> 10} KiB of URL and headers, the edge's cap")
        first, *lines = data[at : at + size].decode("latin-1").split("\r\n")
        self.method, _, rest = first.partition(" ")
        self.target, _, version = rest.partition(" ")
        for line in lines:
            name, _, value = line.partition(":")
            self.headers.append((name, value.strip(" \t")))
        found = {name.lower(): value.lower() for name, value in self.headers}
        length = found.get("content-length", "0")
        is_plain = self.method not in ("", "CONNECT") and "upgrade" not in found
        if not (is_plain and version == "HTTP/1.1" and length.isdecimal()):
            _unreadable()
        self._chunked = found.get("transfer-encoding") == "chunked"
        self._left = 0 if self._chunked else int(length)
        self.is_whole = not (self._left or self._chunked)
        return size + 4

    def _take_size(self, data: bytes, at: int) -> int:
        """The line before a chunk, or the line break after one."""
        end = data.find(b"\r\n", at)
        if end <= at:
            return 2 * (end == at)
        if data[at:end].strip(b"0123456789abcdefABCDEF"):
            _unreadable()
        self._left = int(data[at:end], 16)
        if self._left:
            return end + 2 - at
        if len(data) < end + 4:
            return 0
        if data[end:] != b"\r\n\r\n":
            _unreadable()
        self.is_whole = True
        return len(data) - at


def _unreadable() -> NoReturn:
    move("sends something other than a plain HTTP/1.1 request, which the edge cannot do")
