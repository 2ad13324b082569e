"""The time from publish to result of a tiny job."""

import math
import shutil
import time
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from msgspec import Struct

import twolane
from twolane import Client, Status

_TINY = {"python": "print(6 * 7)", "javascript": "console.log(6 * 7)"}
_COLD = [
    "docker",
    "run",
    "--rm",
    "--network=none",
    "--pull=never",
    "twolane-default",
    "python",
    "-c",
]


class Row(Struct, frozen=True):
    language: str
    route: str
    p50_ms: float
    p99_ms: float


async def measure(runs: int) -> list[Row]:
    """A route that cannot run the job, as where Docker is missing, is left out."""
    async with twolane.connect() as client:
        routes: dict[tuple[str, str], Callable[[], Awaitable[bool]]] = {
            (language, lane): partial(_run_job, client, language, lane)
            for language in _TINY
            for lane in ("edge", "heavy")
        }
        if shutil.which("docker"):
            routes["python", "cold docker run"] = _run_cold
        rows = []
        for (language, route), run in routes.items():
            if await run():
                times = sorted([await _timed(run) for _ in range(runs)])
                rows.append(Row(language, route, _percentile(times, 50), _percentile(times, 99)))
        return rows


async def _run_job(client: Client, language: str, lane: str) -> bool:
    result = await client.run(language=language, code=_TINY[language], lane=lane)
    return result.status is Status.SUCCEEDED


async def _run_cold() -> bool:
    return (await anyio.run_process([*_COLD, _TINY["python"]], check=False)).returncode == 0


async def _timed(run: Callable[[], Awaitable[bool]]) -> float:
    began = time.perf_counter()
    await run()
    return (time.perf_counter() - began) * 1000


def _percentile(ordered: list[float], percent: int) -> float:
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]
