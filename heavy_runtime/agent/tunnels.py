"""Carries connections to a loopback port, as frames, to the proxy in the worker."""

import _socket  # `socket` would take longer to import than the rest of the agent

from . import frames, host

_PIECE_BYTES = 64 * 1024
_BACKLOG = 1024


class _Connection:
    def __init__(self, number: int, descriptor: int) -> None:
        self.number = number
        self.socket = _socket.socket(fileno=descriptor)
        self.socket.setblocking(False)
        self.socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        self.unsent = bytearray()
        self.credit = frames.TUNNEL_WINDOW_BYTES
        self.reading = True
        self.closing = False  # the host is done with it

    def tell(self, kind: int, amount: int = 0, data: bytes = b"") -> None:
        host.send(kind, frames.TUNNEL.pack(self.number, amount) + data)

    def read(self) -> None:
        data = self.socket.recv(min(self.credit, _PIECE_BYTES))
        self.credit -= len(data)
        self.reading = bool(data)
        self.tell(frames.BYTES if data else frames.FINISHED, 0, data)

    def write(self) -> None:
        sent = self.socket.send(self.unsent)
        del self.unsent[:sent]
        self.tell(frames.CREDIT, sent)


class Tunnels:
    def __init__(self, port: int) -> None:
        self._listener = _socket.socket()
        self._listener.bind(("127.0.0.1", port))
        self._listener.listen(_BACKLOG)
        self._listener.setblocking(False)
        self._open: dict[int, _Connection] = {}
        self._count = 0

    def to_read(self) -> list[int]:
        accepting = [self._listener.fileno()] if len(self._open) < frames.MAX_TUNNELS else []
        wanted = (each for each in self._open.values() if each.reading and each.credit)
        return accepting + [each.socket.fileno() for each in wanted]

    def to_write(self) -> list[int]:
        return [each.socket.fileno() for each in self._open.values() if each.unsent]

    def advance(self, readable: list[int], writable: list[int]) -> None:
        for each in list(self._open.values()):
            try:
                if each.socket.fileno() in writable:
                    each.write()
                if each.socket.fileno() in readable:
                    each.read()
            except BlockingIOError:
                pass
            except OSError:  # it keeps its place until the host has closed it too
                each.unsent.clear()
                each.reading = False
                each.tell(frames.CLOSED)
            self._close_if_done(each)
        if self._listener.fileno() in readable:
            self._accept()

    def take(self, kind: int, payload: bytes) -> None:
        number, amount = frames.TUNNEL.unpack_from(payload)
        if each := self._open.get(number):
            each.unsent += payload[frames.TUNNEL.size :]
            each.credit += amount
            each.closing |= kind in (frames.FINISHED, frames.CLOSED)
            self._close_if_done(each)

    def _accept(self) -> None:
        try:
            descriptor, _ = self._listener._accept()  # type: ignore[attr-defined]
        except OSError:
            return
        self._count += 1
        self._open[self._count] = _Connection(self._count, descriptor)
        self._open[self._count].tell(frames.OPENED)

    def _close_if_done(self, each: _Connection) -> None:
        if each.closing and not each.unsent:
            self._open.pop(each.number).socket.close()
