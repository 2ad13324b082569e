"""The `Engine` that speaks only Docker's API: no CLI, and no paths on the engine's host."""

import io
import os
import re
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import IO, Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.types import LogConfig, Mount
from urllib3.exceptions import HTTPError

from heavy_runtime.docker_stdio import DockerStdio
from heavy_runtime.engine import (
    IMAGE_MISSING,
    NO_ENGINE,
    UNKNOWN_RUNTIME,
    ContainerSpec,
    Labels,
    Machine,
    Resources,
    Stdio,
    StoredVolume,
    Volume,
)
from twolane import ServiceError

_HOSTNAME = "twolane"
_CHECKPOINT = "paused"
_CPU_PERIOD_US = 100_000
_LEAST_CPU_QUOTA_US = 1000
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


class DockerEngine:
    """The engine that the `docker` command would use."""

    def __init__(self) -> None:
        try:
            self._api: Any = docker.from_env(timeout=120).api
            info = self._api.info()
        except (DockerException, OSError) as error:
            raise _unreachable(error) from error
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

    def image_labels(self, image: str) -> Labels | None:
        with _explained(), suppress(NotFound):
            return dict(self._api.inspect_image(image)["Config"].get("Labels") or {})
        return None

    def image_id(self, image: str) -> str | None:
        with _explained(), suppress(NotFound):
            return str(self._api.inspect_image(image)["Id"])
        return None

    def pull(self, image: str) -> None:
        with _explained():
            _follow(self._api.pull(image, stream=True, decode=True), lambda line: None)

    def build(
        self,
        context: IO[bytes],
        *,
        tag: str,
        arguments: Mapping[str, str],
        labels: Labels,
        log: Callable[[str], None],
    ) -> None:
        proxies = {
            name: value
            for name in _PROXY_VARIABLES
            if (value := os.environ.get(name) or os.environ.get(name.upper()))
        }
        with _explained():
            progress = self._api.build(
                fileobj=context,
                custom_context=True,
                tag=tag,
                buildargs=proxies | dict(arguments),
                labels=labels,
                network_mode="host",  # an engine that only runs jobs needs no bridge
                rm=True,
                forcerm=True,
                decode=True,
            )
            _follow(progress, log)

    def read_image_file(self, image: str, path: str) -> bytes:
        with _explained():
            never_started = self._api.create_container(image, command=[path])["Id"]
            try:
                pieces, _ = self._api.get_archive(never_started, path)
                with tarfile.open(fileobj=io.BytesIO(b"".join(pieces))) as archive:
                    member = archive.getmembers()[0]
                    file = archive.extractfile(member) if member.isfile() else None
                    if file is None:
                        raise ServiceError("engine_refused", f"{path} in {image} is not a file.")
                    return file.read()
            finally:
                self.remove(never_started)

    def has_volume(self, name: str) -> bool:
        with _explained(), suppress(NotFound):
            return bool(self._api.inspect_volume(name))
        return False

    def volumes(self, labels: Labels) -> Sequence[StoredVolume]:
        with _explained():
            found = self._api.volumes(filters=_having(labels))["Volumes"] or []
        return [
            StoredVolume(
                name=each["Name"],
                labels=each["Labels"],
                made_at=datetime.fromisoformat(each["CreatedAt"]).timestamp(),
            )
            for each in found
        ]

    def volume_bytes(self, name: str) -> int:
        with _explained():
            found = self._api.df()["Volumes"] or []
        return sum(each["UsageData"]["Size"] for each in found if each["Name"] == name)

    def remove_volume(self, name: str) -> None:
        with _explained(), suppress(NotFound):
            self._api.remove_volume(name)

    def resize(self, name: str, resources: Resources) -> None:
        with _explained():
            self._api.update_container(name, **self._limits(resources))

    def _limits(self, resources: Resources) -> dict[str, int]:
        cpus = min(resources.cpus, self.machine.cpus)
        return {
            "mem_limit": resources.memory_bytes,
            "memswap_limit": resources.memory_bytes,
            # A quota can be changed later, which `nano_cpus` cannot.
            "cpu_period": _CPU_PERIOD_US,
            "cpu_quota": max(_LEAST_CPU_QUOTA_US, round(cpus * _CPU_PERIOD_US)),
        }

    def start(self, spec: ContainerSpec) -> Stdio:
        with _explained(), _runtime_explained(spec.runtime):
            self._create(spec, attached=True)
            return self._attached(spec.name, lambda: self._api.start(spec.name))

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

    def state(self, name: str) -> str | None:
        with _explained(), suppress(NotFound):
            return str(self._api.inspect_container(name)["State"]["Status"])
        return None

    def freeze(self, name: str) -> None:
        with _explained():
            self._api.pause(name)

    def thaw(self, name: str) -> Stdio:
        with _explained():
            self._api.unpause(name)
            return self._attached(name)

    def checkpoint(self, name: str) -> bool:
        with _explained():
            runtime = self._api.inspect_container(name)["HostConfig"]["Runtime"]
            if runtime not in self._checkpointing_runtimes:
                return False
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
        with _explained():
            which = {"checkpoint": _CHECKPOINT}
            return self._attached(
                name, lambda: self._request("post", f"{name}/start", params=which)
            )

    def _request(self, method: str, path: str, **details: Any) -> None:
        """For the experimental routes, which the client lacks."""
        url = f"{self._api.base_url}/v{self._api.api_version}/containers/{path}"
        self._api._raise_for_status(self._api.request(method, url, timeout=600, **details))

    def save_image(self, name: str, image: str) -> None:
        with _explained():
            self._api.commit(name, *image.split(":"))

    def tags_of(self, repository: str) -> list[str]:
        with _explained():
            tags = (tag for each in self._api.images(repository) for tag in each["RepoTags"] or ())
            return [tag for tag in tags if tag.startswith(f"{repository}:")]

    def remove_image(self, image: str) -> None:
        with _explained(), suppress(NotFound):
            self._api.remove_image(image, force=True)

    def run(self, spec: ContainerSpec) -> None:
        with _explained():
            try:
                self._create(spec, attached=False)
                with closing(self._api.attach(spec.name, stream=True)) as output:
                    self._api.start(spec.name)
                    said = b"".join(output).decode(errors="replace")
                if self._api.wait(spec.name)["StatusCode"]:
                    raise ServiceError("command_failed", f"A set-up step failed: {said[-1000:]}")
            finally:
                self.remove(spec.name)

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

    def remove(self, name: str) -> None:
        with _explained(), suppress(NotFound):
            try:
                self._api.remove_container(name, force=True, v=True)
            except APIError as error:
                if error.status_code != 409:
                    raise
                # The engine is already removing it.
                self._api.wait(name, condition="removed", timeout=self._api.timeout)

    def containers(self, labels: Labels) -> Sequence[tuple[str, Labels]]:
        with _explained():
            found = self._api.containers(all=True, filters=_having(labels))
        return [
            (container["Names"][0].lstrip("/"), container["Labels"])
            for container in found
            if container["Names"]
        ]

    def written_bytes(self, name: str) -> int:
        with _explained():
            found = self._api.containers(size=True, filters={"name": name})
        return sum(container.get("SizeRw", 0) for container in found)

    def ran_out_of_memory(self, name: str) -> bool:
        with _explained():
            now = datetime.fromisoformat(self._api.info()["SystemTime"]).timestamp()
            wanted = {"container": name, "event": "oom"}
            events = self._api.events(since=1, until=f"{now:.6f}", filters=wanted, decode=True)
            return bool(list(events))


def _having(labels: Labels) -> dict[str, list[str]]:
    return {"label": [f"{name}={value}" for name, value in labels.items()]}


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


def _follow(progress: Iterator[dict[str, Any]], log: Callable[[str], None]) -> None:
    for event in progress:
        if "error" in event:
            raise ServiceError("engine_refused", f"Docker said: {event['error'].strip()}")
        if line := event.get("stream", "").rstrip():
            log(line)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ImageNotFound as error:
        raise ServiceError(IMAGE_MISSING, f"Docker said: {error.explanation}") from error
    except APIError as error:
        raise ServiceError("engine_refused", f"Docker said: {error.explanation}") from error
    except DockerException as error:
        raise ServiceError("engine_refused", f"Docker's client said: {error}") from error
    except (OSError, HTTPError) as error:
        raise _unreachable(error) from error


def _unreachable(error: Exception) -> ServiceError:
    if "Permission denied" in str(error):
        return ServiceError(
            NO_ENGINE,
            "This user may not use Docker's socket, so heavy jobs cannot start. "
            "Join the `docker` group and log in again, or use rootless Docker.",
        )
    address = os.environ.get("DOCKER_HOST")
    return ServiceError(
        NO_ENGINE,
        f"Docker is not running{f' at {address}' if address else ''}, so heavy jobs cannot start. "
        "Start or install it, then run `twolane setup`.",
    )
