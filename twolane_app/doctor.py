"""Says what works, what does not, and how to mend it. It changes nothing."""

from collections.abc import AsyncIterator

import anyio
from msgspec import Struct

import twolane
from twolane import TwolaneError
from twolane._home import Home
from twolane_app.configuration import load_configuration
from twolane_app.nats_binary import find_nats_server
from twolane_app.preparation import CACHE_DIR, load_edge_lane

_RUN_SETUP = "Run `twolane setup`."
_JOB_WITHIN_S = 30


class Finding(Struct, frozen=True):
    part: str
    works: bool
    detail: str


class _NotBuilt(Exception):
    pass


async def examine() -> AsyncIterator[Finding]:
    home = Home()
    try:
        load_configuration(home)
        yield Finding("configuration", True, str(home.path))
    except TwolaneError as error:
        yield Finding("configuration", False, error.message)
    server = find_nats_server(CACHE_DIR)
    yield Finding(
        "nats-server", bool(server), str(server or f"None is recent enough. {_RUN_SETUP}")
    )
    yield _edge_lane()
    yield await _heavy_lane()
    yield await _service(home)


def _edge_lane() -> Finding:
    def refuse_to_build(_: str) -> None:
        raise _NotBuilt

    try:
        load_edge_lane(refuse_to_build)
    except _NotBuilt:
        return Finding("edge lane", False, f"Its interpreters are not compiled yet. {_RUN_SETUP}")
    return Finding("edge lane", True, "Its interpreters are compiled.")


async def _heavy_lane() -> Finding:
    from heavy_runtime.lane import open_heavy_lane

    async with open_heavy_lane(cache_dir=CACHE_DIR, owner="doctor") as lane:
        problem = await lane.problem()
    detail = problem.message if problem else "Docker answers, and has the default image."
    return Finding("heavy lane", not problem, detail)


async def _service(home: Home) -> Finding:
    if not (address := home.address()):
        return Finding("service", True, "Not running. It starts when needed, or with `twolane up`.")
    try:
        with anyio.fail_after(_JOB_WITHIN_S):
            async with twolane.connect(address.url) as client:
                result = await client.run(language="python", code="")
    except (TwolaneError, TimeoutError) as error:
        return Finding("service", False, f"It runs no jobs. {error} Restart `twolane up`.")
    detail = result.error.message if result.error else f"It ran a job in the {result.lane} lane."
    return Finding("service", not result.error, detail)
