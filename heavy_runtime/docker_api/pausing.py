"""Freezing a container in memory, or checkpointing it to disk."""

from contextlib import suppress
from typing import Any

from docker.errors import APIError, NotFound

from heavy_runtime.docker_api.containers import DockerContainers
from heavy_runtime.docker_api.failures import explained
from heavy_runtime.engine import (
    Stdio,
)

_CHECKPOINT = "paused"


class DockerPausing(DockerContainers):
    def freeze(self, name: str) -> None:
        with explained():
            self._api.pause(name)

    def thaw(self, name: str) -> Stdio:
        with explained():
            self._api.unpause(name)
            return self._attached(name)

    def can_checkpoint(self, runtime: str | None) -> bool:
        """Of the runtimes that offer it, only gVisor restores a container with its stdio."""
        is_gvisor = (runtime or self._default_runtime) in self._gvisor_arguments
        return is_gvisor and self._is_experimental

    def checkpoint(self, name: str) -> bool:
        with explained():
            with suppress(NotFound, APIError):  # that of the last pause
                self._request("delete", f"{name}/checkpoints/{_CHECKPOINT}")
            order = {"CheckpointID": _CHECKPOINT, "Exit": True}
            try:
                self._request("post", f"{name}/checkpoints", json=order)
            except APIError:
                if self.state(name) == "running":
                    return False
                raise
            self._api.wait(name, timeout=self._api.timeout)
            return True

    def restore(self, name: str) -> Stdio:
        with explained():
            which = {"checkpoint": _CHECKPOINT}
            return self._attached(
                name, lambda: self._request("post", f"{name}/start", params=which)
            )

    def _request(self, method: str, path: str, **details: Any) -> None:
        """For the experimental routes, which the client lacks."""
        url = f"{self._api.base_url}/v{self._api.api_version}/containers/{path}"
        self._api._raise_for_status(self._api.request(method, url, timeout=600, **details))
