"""Reaching the engine, and learning what machine it runs on."""

from typing import Any

import docker
from docker.errors import DockerException

from heavy_runtime.docker_api.failures import unreachable
from heavy_runtime.engine import (
    Labels,
    Machine,
)

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class DockerConnection:
    def __init__(self) -> None:
        try:
            self._api: Any = docker.from_env(timeout=120).api
            info = self._api.info()
        except (DockerException, OSError) as error:
            raise unreachable(error) from error
        architecture = info["Architecture"]
        self.machine = Machine(
            cpus=info["NCPU"],
            memory_bytes=info["MemTotal"],
            architecture=_ARCHITECTURES.get(architecture, architecture),
            enforces_limits=all(info.get(k) for k in ("MemoryLimit", "CpuCfsQuota", "PidsLimit")),
        )
        # Of those that offer it, only gVisor restores a container with its stdio.
        self._checkpointing_runtimes = {
            name
            for name, runtime in (info.get("Runtimes") or {}).items()
            if info.get("ExperimentalBuild") and "runsc" in f"{name} {runtime}"
        }

    def close(self) -> None:
        self._api.close()


def having(labels: Labels) -> dict[str, list[str]]:
    return {"label": [f"{name}={value}" for name, value in labels.items()]}
