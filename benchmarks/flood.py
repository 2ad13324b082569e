"""`python -m benchmarks.flood COUNT`: submits tiny jobs to NATS_URL as fast as they are stored."""

import asyncio
import sys

import uvloop

import twolane
from twolane_app.bench.workloads import TINY_JAVASCRIPT


async def _flood(count: int) -> None:
    left = iter(range(count))
    async with twolane.connect() as client:

        async def keep_sending() -> None:
            for _ in left:
                await client.submit(TINY_JAVASCRIPT)

        await asyncio.gather(*(keep_sending() for _ in range(64)))


uvloop.run(_flood(int(sys.argv[1])))
