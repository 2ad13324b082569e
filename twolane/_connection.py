"""A NATS connection with the settings that both the clients and the service need."""

import asyncio
import logging

import msgspec
import nats.errors
from msgspec import Struct
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from twolane._errors import ServiceError
from twolane._proofs import advice_for, proofs_for
from twolane._urls import address_of, servers_in

_log = logging.getLogger("twolane")
_CONNECT_TIMEOUT_S = 3
_REQUEST_TIMEOUT_S = 10
_RETRY_DELAY_S = 0.1
PATIENCE_S = 30  # several elections, and the time that it takes to notice a silent server
_JETSTREAM_TIMEOUT_S = 2
_SLOWEST_BYTES_PER_S = 64 * 1024
# What a cluster answers while it elects a leader, waits for a node or is overloaded.
_PASSING_REFUSALS = (10004, 10005, 10006, 10007, 10008, 10009, 10118, 10119, 10167)
_WRONG_LAST_SEQUENCE = (10071, 10164)
_STORE_FAILED = 10077
QUOTA_CODES = {429: "queue_full", 507: "storage_full"}
_PASSING_FAULTS = (
    nats.errors.TimeoutError,
    nats.errors.NoRespondersError,
    nats.errors.OutboundBufferLimitError,
)


class ApiError(Struct, frozen=True):
    """JetStream's refusal."""

    code: int = 0
    err_code: int = 0
    description: str = ""

    def as_refusal(self) -> ServiceError | None:
        """If it came from a gateway, which answers in JetStream's place for a quota."""
        cause = None if self.err_code else QUOTA_CODES.get(self.code)
        return ServiceError(cause, self.description) if cause else None

    @property
    def means_taken(self) -> bool:
        # The same code is also given for a full disk.
        full_subject = self.err_code == _STORE_FAILED and "per subject" in self.description
        return full_subject or self.err_code in _WRONG_LAST_SEQUENCE


class _Answer(Struct, frozen=True):
    error: ApiError = ApiError()


async def open_connection(url: str, name: str) -> Connection:
    """Fails at once if nothing answers now, but once connected it reconnects for ever."""
    connection, servers = Connection(), servers_in(url)
    refusal: asyncio.Future[Exception] = asyncio.Future()
    refusals: list[Exception] = []

    async def on_error(error: Exception) -> None:
        if not refusal.done():
            refusals.append(error)
            if len(refusals) == len(servers):
                # A server's own words say more than a connection that it then cut.
                refusal.set_result(min(refusals, key=lambda each: isinstance(each, OSError)))
        else:  # slow consumers and refused permissions show nowhere else
            lost = isinstance(error, OSError | nats.errors.StaleConnectionError)
            _log.log(logging.DEBUG if lost else logging.WARNING, "NATS: %r", error)

    connecting = asyncio.create_task(
        connection.connect(
            [each.geturl() for each in servers],
            name=name,
            error_cb=on_error,
            connect_timeout=_CONNECT_TIMEOUT_S,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]
            ping_interval=3,  # it moves to another server after two without an answer
            **proofs_for(servers[0]),
        )
    )
    try:
        await asyncio.wait((connecting, refusal), return_when=asyncio.FIRST_COMPLETED)
    finally:
        connecting.cancel()
    cause = refusal.result() if refusal.done() else connecting.exception()
    if cause is None:
        refusal.cancel()
        return connection
    address = ", ".join(map(address_of, servers))
    raise ServiceError(
        "no_service",
        f"Cannot connect to NATS at {address}: {str(cause) or 'no answer'}. "
        f"{advice_for(cause, servers[0])}",
    )


async def request(
    connection: Connection,
    subject: str,
    payload: bytes = b"",
    *,
    headers: dict[str, str] | None = None,
    patience_s: float = PATIENCE_S,
    timeout_s: float | None = None,
    of_jetstream: bool = False,
) -> Msg:
    """Ask again through a restart of whatever answers, so `payload` must be safe to send twice."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + patience_s
    wait_s = timeout_s or _REQUEST_TIMEOUT_S
    if of_jetstream:  # which says nothing of a request that went to a leader as it fell
        wait_s = _JETSTREAM_TIMEOUT_S + len(payload) / _SLOWEST_BYTES_PER_S
    while True:
        try:
            reply = await connection.request(subject, payload, wait_s, headers=headers)
            if not (of_jetstream and _will_pass(reply.data) and loop.time() < deadline):
                return reply
        except _PASSING_FAULTS as fault:
            if isinstance(fault, nats.errors.TimeoutError) and wait_s < _REQUEST_TIMEOUT_S:
                wait_s *= 1.5
            if loop.time() >= deadline:
                raise ServiceError(
                    "no_service",
                    f"Nothing answered on {subject} for {patience_s:g} s. "
                    "Start the service with `twolane up`, or see `twolane doctor`.",
                ) from None
        await asyncio.sleep(_RETRY_DELAY_S)


def _will_pass(answer: bytes) -> bool:
    if b'"err_code"' not in answer[:200]:
        return False
    return msgspec.json.decode(answer, type=_Answer).error.err_code in _PASSING_REFUSALS
