"""Tells a service that a client started when nobody needs it any more."""

from collections.abc import Callable

import anyio

from router.principal import CONSUMER
from router.storage import Storage
from twolane import ServiceError
from twolane_app.http.server import HttpPort
from twolane_app.nats_server import NatsServer

_LOOKS = 10


async def wait_until_idle(
    server: NatsServer, http: HttpPort, storage: Storage, idle_s: float, then: Callable[[], None]
) -> None:
    quiet_looks, seen = 0, None
    while quiet_looks < _LOOKS:
        await anyio.sleep(idle_s / _LOOKS)
        try:
            # A client that came and went between two looks still shows in the count.
            sent = [(await each.jobs.state()).last_seq for each in storage.principals]
            sent.append(http.requests_seen)
            busy = (
                sent != seen
                or http.is_busy
                or await server.has_clients()
                or await _has_work(storage)
            )
        except ServiceError:
            continue
        quiet_looks, seen = 0 if busy else quiet_looks + 1, sent
    then()


async def _has_work(storage: Storage) -> bool:
    for principal in storage.principals:
        if any(it.info.state == "running" for it in await storage.sandboxes.all(principal.name)):
            return True
    queues = (queue for each in storage.principals for queue in (each.jobs, each.heavy))
    return any([await queue.unacknowledged(CONSUMER) for queue in queues])
