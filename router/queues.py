"""How the queues stand."""

import time

from msgspec import Struct

from router.principal import CONSUMER, Principal
from twolane._job import LaneName


class Queue(Struct, frozen=True, kw_only=True):
    principal: str
    lane: LaneName  # every new job passes the edge's, to be classified
    waiting: int
    taken: int
    oldest_s: float  # how long the first in line has waited


async def queues_of(principal: Principal) -> list[Queue]:
    return [await _queue(principal, "edge"), await _queue(principal, "heavy")]


async def _queue(principal: Principal, lane: LaneName) -> Queue:
    stream = principal.jobs if lane == "edge" else principal.heavy
    consumer = await stream.consumer(CONSUMER)
    first = None
    if consumer and consumer.num_pending:
        first = await stream.first_from(consumer.delivered.stream_seq + 1)
    return Queue(
        principal=principal.name,
        lane=lane,
        waiting=consumer.num_pending if consumer else 0,
        taken=consumer.num_ack_pending if consumer else 0,
        oldest_s=max(time.time() - first.time.timestamp(), 0) if first else 0,
    )
