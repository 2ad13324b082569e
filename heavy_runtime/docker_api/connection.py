"""Reaching the engine, and learning what machine it runs on."""

from contextlib import closing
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
        self._is_experimental = bool(info.get("ExperimentalBuild"))
        self._default_runtime = info.get("DefaultRuntime")
        self._gvisor_arguments: dict[str | None, list[str]] = {
            name: runtime.get("runtimeArgs") or []
            for name, runtime in (info.get("Runtimes") or {}).items()
            if "runsc" in f"{name} {runtime.get('path')}"
        }

    def ping(self) -> None:
        """On a new connection, since an engine that is stopping still serves its old ones."""
        try:
            with closing(docker.from_env(version=self._api.api_version, timeout=120)) as client:
                client.ping()
        except (DockerException, OSError) as error:
            raise unreachable(error) from error

    def close(self) -> None:
        self._api.close()


def having(labels: Labels) -> dict[str, list[str]]:
    return {"label": [f"{name}={value}" for name, value in labels.items()]}
