"""The jobs that the benchmark runs."""

import uuid
from typing import Any, TypeAlias

from msgspec import Struct

from twolane import Client

JobFields: TypeAlias = dict[str, Any]

NAMES = ("tiny", "waiting", "cpu", "files", "mixed", "crossing")
CROSSING = "Where the lanes cross"
CROSSING_MS = (1, 10, 30, 100, 300, 1000)
TINY_JAVASCRIPT = {"language": "javascript", "code": "console.log(6 * 7)"}
TINY_PYTHON = {"language": "python", "code": "print(6 * 7)"}

_WAIT_S = 0.5
_FETCHES = {
    "javascript": "fetch('{url}').then(reply => reply.text()).then(console.log)",
    "python": "from urllib.request import urlopen\nprint(urlopen('{url}').read().decode())",
}
_COMPUTES = """def work(steps):
    state = 1
    for _ in range(steps):
        state = (state * 31 + 7) % 1000003
    return state
"""
_CALIBRATES = (
    _COMPUTES
    + "import timeit\nprint(min(timeit.repeat(lambda: work(500_000), number=1, repeat=5)))"
)
_MAKES_FILES = """import os
os.mkdir("in")
for number in range(500):
    with open(f"in/{number}.txt", "w") as file:
        file.write(f"{number}\\n" * 200)
"""
_USES_FILES = """import os
os.makedirs("out", exist_ok=True)
for name in sorted(os.listdir("in"))[:200]:
    with open(f"in/{name}") as source, open(f"out/{name}", "w") as target:
        target.write(os.environ["TWOLANE_JOB_ID"] + source.read().upper())
print(len(os.listdir("out")))
"""


class Workload(Struct, frozen=True):
    name: str
    jobs: list[JobFields]


def waiting_job(language: str, api: str, seconds: float) -> JobFields:
    code = _FETCHES[language].format(url=f"http://{api}/{seconds}")
    return {"language": language, "code": code, "allow_hosts": [api]}


async def built_in(names: list[str], client: Client, api: str) -> list[Workload]:
    steps_per_ms = (
        await _native_steps_per_ms(client) if {"cpu", "mixed", "crossing"} & {*names} else 0
    )

    def computing(native_ms: int) -> JobFields:
        code = f"{_COMPUTES}print(work({int(native_ms * steps_per_ms)}))"
        return {"language": "python", "code": code, "labels": {"native_ms": str(native_ms)}}

    folder = f"bench-{uuid.uuid4().hex}"
    if "files" in names:
        await client.run(language="python", code=_MAKES_FILES, workspace=folder)
    tiny = [TINY_JAVASCRIPT, TINY_PYTHON] * 2
    waiting = [waiting_job(language, api, _WAIT_S) for language in _FETCHES]
    using_files = {"language": "python", "code": _USES_FILES, "workspace": folder}
    by_name = {
        "tiny": [
            Workload("Tiny JavaScript", [TINY_JAVASCRIPT] * 10),
            Workload("Tiny Python", [TINY_PYTHON] * 10),
        ],
        "waiting": [Workload("Waiting 0.5 s on an API", waiting)],
        "cpu": [Workload("Computing for 1 s", [computing(1000)])],
        "files": [Workload("Reading and writing 200 files", [using_files] * 2)],
        "mixed": [
            Workload(
                "Mixed: 80% tiny, 10% waiting, 10% computing",
                [*tiny, waiting[0], *tiny, computing(1000)],
            )
        ],
        "crossing": [Workload(CROSSING, list(map(computing, CROSSING_MS)))],
    }
    return [workload for name in names for workload in by_name[name]]


async def _native_steps_per_ms(client: Client) -> float:
    """Measured in a container. Without one, the edge has to stand for native."""
    result = await client.run(language="python", code=_CALIBRATES, lane="heavy")
    if result.error:
        result = await client.run(language="python", code=_CALIBRATES)
    return 500_000 / (float(result.stdout) * 1000)
