"""Containers, from their confinement and start to their removal."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime

from docker.errors import APIError, NotFound
from docker.types import LogConfig, Mount

from heavy_runtime.docker_api.connection import DockerConnection, having
from heavy_runtime.docker_api.failures import explained
from heavy_runtime.docker_api.stdio import DockerStdio
from heavy_runtime.engine import (
    UNKNOWN_RUNTIME,
    ContainerSpec,
    Labels,
    Resources,
    Stdio,
    Volume,
)
from twolane import ServiceError

_HOSTNAME = "twolane"
_CPU_PERIOD_US = 100_000
_LEAST_CPU_QUOTA_US = 1000


class DockerContainers(DockerConnection):
    def start(self, spec: ContainerSpec) -> Stdio:
        with explained(), _runtime_explained(spec.runtime):
            self._create(spec, attached=True)
            return self._attached(spec.name, lambda: self._api.start(spec.name))

    def run(self, spec: ContainerSpec) -> None:
        with explained():
            try:
                self._create(spec, attached=False)
                with closing(self._api.attach(spec.name, stream=True)) as output:
                    self._api.start(spec.name)
                    said = b"".join(output).decode(errors="replace")
                if self._api.wait(spec.name)["StatusCode"]:
                    raise ServiceError("command_failed", f"A set-up step failed: {said[-1000:]}")
            finally:
                self.remove(spec.name)

    def resize(self, name: str, resources: Resources) -> None:
        with explained():
            self._api.update_container(name, **self._limits(resources))

    def remove(self, name: str) -> None:
        with explained(), suppress(NotFound):
            try:
                self._api.remove_container(name, force=True, v=True)
            except APIError as error:
                if error.status_code != 409:
                    raise
                # The engine is already removing it.
                self._api.wait(name, condition="removed", timeout=self._api.timeout)

    def state(self, name: str) -> str | None:
        with explained(), suppress(NotFound):
            return str(self._api.inspect_container(name)["State"]["Status"])
        return None

    def containers(self, labels: Labels) -> Sequence[tuple[str, Labels]]:
        with explained():
            found = self._api.containers(all=True, filters=having(labels))
        return [
            (container["Names"][0].lstrip("/"), container["Labels"])
            for container in found
            if container["Names"]
        ]

    def written_bytes(self, name: str) -> int:
        with explained():
            found = self._api.containers(size=True, filters={"name": name})
        return sum(container.get("SizeRw", 0) for container in found)

    def ran_out_of_memory(self, name: str) -> bool:
        with explained():
            now = datetime.fromisoformat(self._api.info()["SystemTime"]).timestamp()
            wanted = {"container": name, "event": "oom"}
            events = self._api.events(since=1, until=f"{now:.6f}", filters=wanted, decode=True)
            return bool(list(events))

    def _create(self, spec: ContainerSpec, *, attached: bool) -> None:
        host_config = self._api.create_host_config(
            auto_remove=attached and not spec.lasting,
            network_mode="none",
            extra_hosts={_HOSTNAME: "127.0.0.1"},
            cap_drop=["ALL"],
            cap_add=spec.capabilities,
            security_opt=["no-new-privileges"],
            init=False,
            log_config=LogConfig(type="none"),
            **self._limits(spec.resources),
            pids_limit=spec.resources.processes,
            runtime=spec.runtime,
            ulimits=[{"Name": "core", "Soft": 0, "Hard": 0}],
            mounts=[_mount(volume) for volume in (spec.volume, *spec.more_volumes)],
            tmpfs={
                path: f"size={size},mode=0700,uid={spec.uid}"
                for path, size in spec.memory_directories.items()
            },
        )
        self._api.create_container(
            spec.image,
            name=spec.name,
            entrypoint=spec.command,
            user=f"{spec.uid}:{spec.uid}",
            working_dir="/",
            hostname=_HOSTNAME,
            labels=spec.labels,
            stdin_open=attached,
            detach=spec.lasting,  # or its stdin would close for good with the first attachment
            healthcheck={"test": ["NONE"]},
            host_config=host_config,
            use_config_proxy=False,
        )
        if spec.archive is not None:
            self._api.put_archive(spec.name, "/", spec.archive)

    def _limits(self, resources: Resources) -> dict[str, int]:
        cpus = min(resources.cpus, self.machine.cpus)
        return {
            "mem_limit": resources.memory_bytes,
            "memswap_limit": resources.memory_bytes,
            # A quota can be changed later, which `nano_cpus` cannot.
            "cpu_period": _CPU_PERIOD_US,
            "cpu_quota": max(_LEAST_CPU_QUOTA_US, round(cpus * _CPU_PERIOD_US)),
        }

    def _attached(self, name: str, then: Callable[[], object] = lambda: None) -> Stdio:
        """Attached first, so that no output is missed and the command sees this process die."""
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        stdio = DockerStdio(self._api.attach_socket(name, streams))
        try:
            then()
        except BaseException:
            stdio.close()
            raise
        return stdio


def _mount(volume: Volume) -> Mount:
    return Mount(
        volume.path,
        volume.name,
        read_only=not volume.writable,
        no_copy=not volume.starts_as_in_image,
        labels=volume.labels,
    )


@contextmanager
def _runtime_explained(runtime: str | None) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        if runtime and re.search(r"unknown.* runtime", str(error.explanation), re.IGNORECASE):
            raise ServiceError(
                UNKNOWN_RUNTIME,
                f"Docker has no runtime {runtime!r}. Add it to `runtimes` in the engine's "
                "daemon.json, or change the profile's `runtime`. `docker info` lists them.",
            ) from error
        raise
