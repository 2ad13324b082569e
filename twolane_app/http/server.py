"""The HTTP server, inside the service's own process."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import anyio
import uvicorn
from starlette.routing import BaseRoute, Router
from starlette.types import Receive, Scope, Send

from twolane_app.listening import listen, local_address

DEFAULT_HTTP_PORT = 4280
_KEEP_ALIVE_S = 620  # longer than clients pool a connection, or they would meet it closing


class HttpPort:
    """It listens from the start, so a request that comes before `serve` waits for it."""

    def __init__(self, host: str, asked: int | None, preferred: int | None) -> None:
        self._listener = listen(host, asked, preferred, "--http-port")
        self._listener.listen(socket.SOMAXCONN)
        self.number: int = self._listener.getsockname()[1]
        self.url = f"http://{local_address(host, self.number)}"
        self.requests_seen = 0
        self._in_flight: set[anyio.CancelScope] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._in_flight)

    async def serve(self, routes: Sequence[BaseRoute]) -> None:
        """Until cancelled, which cuts every connection. The first route that matches answers."""
        router = Router(routes, redirect_slashes=False)

        async def application(scope: Scope, receive: Receive, send: Send) -> None:
            self.requests_seen += 1
            with anyio.CancelScope() as request:
                self._in_flight.add(request)
                try:
                    await router(scope, receive, send)
                finally:
                    self._in_flight.remove(request)

        logging.getLogger("uvicorn.error").addFilter(_is_our_fault)
        server = _Server(
            uvicorn.Config(
                application,
                http="h11",
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_S,
            )
        )
        try:
            await server.serve([self._listener])
        finally:
            for listening in server.servers if server.started else ():
                listening.close()
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            for request in self._in_flight:
                request.cancel()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are the service's."""
        yield


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Not a client's malformed request, nor a response that was cut short to tell of a failure."""
    return record.exc_info is not None
