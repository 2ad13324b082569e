"""Two ways to get a fresh container for each job, both on twolane's default image."""

import anyio
import anyio.to_thread

from heavy_runtime.default_image import DEFAULT_IMAGE
from twolane_app.bench.measurement import Observation
from twolane_app.bench.workloads import JobFields


async def docker_run(job: JobFields) -> Observation:
    command = [
        "docker",
        "run",
        "--rm",
        "--network=none",
        DEFAULT_IMAGE,
        "python",
        "-c",
        job["code"],
    ]
    return Observation(completed=(await anyio.run_process(command, check=False)).returncode == 0)


async def llm_sandbox(job: JobFields) -> Observation:
    from llm_sandbox import SandboxSession

    def run() -> bool:
        with SandboxSession(
            lang="python",
            image=DEFAULT_IMAGE,
            keep_template=True,
            skip_environment_setup=True,
            runtime_configs={
                "init": True,
                "stop_signal": "SIGKILL",
                "network_mode": "none",
                "user": "root",
            },
        ) as session:
            return "42" in session.run(job["code"]).stdout

    return Observation(completed=await anyio.to_thread.run_sync(run))
