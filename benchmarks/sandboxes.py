"""Sandboxes, through the unmodified E2B SDK."""

import asyncio
import subprocess
import sys
from collections.abc import AsyncIterator

import msgspec
import psutil
from e2b import AsyncSandbox

from benchmarks.peers.containers import docker_run
from benchmarks.targets import Target, medians, ratio, timed_ms
from twolane_app.bench.harness import Rig, open_rig
from twolane_app.bench.workloads import TINY_PYTHON

_REFILL_S = 1.5


def _e2b_options(rig: Rig) -> dict[str, str]:
    command = [sys.executable, "-P", "-m", "twolane_app", "env", "--json"]
    printed = subprocess.check_output(command, env=psutil.Process(rig.pid).environ())
    env = msgspec.json.decode(printed)
    return {
        name: env[f"E2B_{name.upper()}"] for name in ("api_url", "sandbox_url", "api_key", "domain")
    }


async def targets() -> AsyncIterator[Target]:
    async with open_rig(edge={"workers": 1}) as rig:
        options, made = _e2b_options(rig), []

        async def create_and_run() -> None:
            made.append(await AsyncSandbox.create(**options))
            assert (await made[-1].commands.run("echo 42")).stdout == "42\n"

        async def warm() -> float:
            await asyncio.sleep(_REFILL_S)
            took_ms = await timed_ms(create_and_run())
            await made.pop().kill()
            return took_ms

        async def cold() -> float:
            await asyncio.sleep(_REFILL_S)
            return await timed_ms(docker_run(TINY_PYTHON))

        first = await warm()
        ours, docker = await medians(3, 3, warm, cold)
        measure = "`Sandbox.create()` and a command, {} / cold docker run"
        yield ratio(measure.format("the first"), first, docker, "ms")
        yield ratio(measure.format("pool warm"), ours, docker, "ms", at_most=0.5)

        async with await rig.client.sandboxes.create() as sandbox:
            await sandbox.run_code("x = 0")
            steps = {
                "A command": lambda: timed_ms(sandbox.run("true")),
                "A command that commits": lambda: timed_ms(sandbox.run("echo x >> f")),
                "`run_code`": lambda: timed_ms(sandbox.run_code("x += 1")),
            }
            for name, took_ms in zip(steps, await medians(5, 20, *steps.values()), strict=True):
                yield ratio(f"{name} / cold docker run", took_ms, docker, "ms")
