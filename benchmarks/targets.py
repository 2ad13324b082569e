"""A figure beside what it should be."""

import statistics
import time
from collections.abc import Awaitable, Callable

import psutil
from msgspec import Struct

from twolane_app.bench.harness import Rig


class Target(Struct, frozen=True):
    measure: str
    value: float
    detail: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def row(self) -> list[str]:
        if self.at_most is not None:
            bound, met = f"<= {self.at_most:g}", self.value <= self.at_most
        elif self.at_least is not None:
            bound, met = f">= {self.at_least:g}", self.value >= self.at_least
        else:
            return [self.measure, f"{self.value:.3g}", "", "", self.detail]
        return [self.measure, f"{self.value:.3g}", bound, "met" if met else "MISSED", self.detail]


def ratio(measure: str, ours: float, theirs: float, unit: str, **bound: float) -> Target:
    return Target(measure, ours / theirs, f"{ours:.4g} against {theirs:.4g} {unit}", **bound)


async def timed_ms(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return (time.perf_counter() - began) * 1000


async def medians(rounds: int, each: int, *probes: Callable[[], Awaitable[float]]) -> list[float]:
    """The probes take turns."""
    found: list[list[float]] = [[] for _ in probes]
    for _ in range(rounds):
        for values, probe in zip(found, probes, strict=True):
            values += [await probe() for _ in range(each)]
    return list(map(statistics.median, found))


def workers_of(rig: Rig, lane: str) -> list[psutil.Process]:
    return [each for each in psutil.Process(rig.pid).children() if each.cmdline()[-1] == lane]


def memory_mb(processes: list[psutil.Process]) -> float:
    """Proportional set size: RSS would count the interpreter's image again for every instance."""
    return float(sum(each.memory_full_info().pss for each in processes)) / 1e6
