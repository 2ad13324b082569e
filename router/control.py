"""How the gateway reaches a running job, on whichever worker it is.

A worker listens for a job only once it has lasted a moment, so that a tiny job pays nothing.
"""

import asyncio
from contextlib import suppress
from typing import Literal

import msgspec
import nats.errors
from msgspec import Struct
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from router.accepted import Accepted
from router.lane import StreamName
from router.principal import Principal
from router.run import Run

LISTEN_AFTER_S = {"edge": 0.1, "heavy": 0.0}  # before any of its output is heard
_ANSWER_WITHIN_S = 2


class Order(Struct, frozen=True):
    kind: Literal["status", "cancel", "output", "excerpt"]
    stream: StreamName = "stdout"
    offset: int = 0


async def ask_worker(connection: Connection, accepted: Accepted, order: Order) -> bytes | None:
    """None if no worker answers for the job."""
    subject = accepted.principal.private("running", accepted.sequence)
    try:
        return (
            await connection.request(subject, msgspec.json.encode(order), _ANSWER_WITHIN_S)
        ).data
    except (nats.errors.NoRespondersError, nats.errors.TimeoutError):
        return None


async def answer_for(connection: Connection, run: Run) -> None:
    """Runs until cancelled."""

    async def obey(message: Msg) -> None:
        order = msgspec.json.decode(message.data, type=Order)
        if order.kind == "cancel":
            run.cancel()
        recording = run.live.transcript.streams.get(order.stream) if run.live else None
        if recording and order.kind == "excerpt":
            await message.respond(recording.excerpt().text.encode())
        elif recording and order.kind == "output":
            await message.respond(recording.read(order.offset))
        else:
            await message.respond(b"")

    subject = run.accepted.principal.private("running", run.accepted.sequence)
    with suppress(nats.errors.Error):
        subscription = await connection.subscribe(subject, cb=obey)
        try:
            await asyncio.Future()
        finally:
            await subscription.unsubscribe()


def cancellations_subject(principal: Principal) -> str:
    """Carries the sequence of each job that the gateway ended without a worker."""
    return principal.private("cancelled", "all")
