"""The `ImageStore` that speaks Docker's API."""

import io
import json
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig, Mount
from docker.utils import parse_repository_tag, tar

from heavy_runtime.docker_api.failures import explained, follow, unreachable
from heavy_runtime.engine import Labels
from heavy_runtime.images.store import BuilderSpec, StoredImage
from twolane import ServiceError

_TIMEOUT_S = 900  # committing a large image is one silent request
_MOST_PROCESSES = 1024
_CPU_SHARES = 256  # a quarter of a job's, so that a build yields to jobs
_DOCKERFILE = ".twolane.Dockerfile"
_TAR_OVERHEAD_BYTES = 16 << 10


class DockerImageStore:
    """Connects at its first call."""

    @cached_property
    def _api(self) -> Any:
        try:
            return docker.from_env(timeout=_TIMEOUT_S).api
        except DockerException as error:
            raise unreachable(error) from error

    def close(self) -> None:
        if "_api" in vars(self):
            self._api.close()

    def find(self, image: str) -> StoredImage | None:
        with explained(), suppress(NotFound):
            found = self._api.inspect_image(image)
            return _stored(found, found["Config"])
        return None

    def labelled(self, label: str) -> Sequence[StoredImage]:
        with explained():
            return [_stored(each, each) for each in self._api.images(filters={"label": label})]

    def last_step(self, image: str) -> str:
        with explained(), suppress(NotFound):
            return str(self._api.history(image)[0]["CreatedBy"])
        return ""

    def discard(self, image: str, *, with_unnamed_parents: bool) -> bool:
        with explained(), suppress(NotFound):
            try:
                self._api.remove_image(image, noprune=not with_unnamed_parents)
            except APIError as error:
                if error.status_code != 409:
                    raise
                return False
        return True

    def create_builder(self, spec: BuilderSpec) -> None:
        with explained():
            host_config = self._api.create_host_config(
                network_mode=self._network(),
                security_opt=["no-new-privileges"],
                cap_drop=["NET_RAW", "MKNOD"],
                init=False,
                log_config=LogConfig(type="none"),
                mem_limit=spec.memory_bytes,
                memswap_limit=spec.memory_bytes,
                cpu_shares=_CPU_SHARES,
                pids_limit=_MOST_PROCESSES,
                mounts=[Mount(spec.volume.path, spec.volume.name, read_only=True, no_copy=True)],
            )
            self._api.create_container(
                spec.image,
                name=spec.name,
                entrypoint=spec.command,
                user="0:0",
                working_dir="/",
                labels=spec.labels,
                healthcheck={"test": ["NONE"]},
                host_config=host_config,
                use_config_proxy=False,  # a container's variables would stay in its image
            )
            self._api.put_archive(spec.name, "/", spec.archive)

    def run_builder(self, name: str, log: Callable[[bytes], None]) -> int:
        with explained():
            with closing(self._api.attach(name, stream=True)) as output:
                self._api.start(name)
                for piece in output:
                    log(piece)
            return int(self._api.wait(name)["StatusCode"])

    def read_builder_file(self, name: str, path: str, most_bytes: int) -> bytes:
        received = io.BytesIO()
        with explained():
            for piece in self._api.get_archive(name, path)[0]:
                received.write(piece)
                if received.tell() > most_bytes + _TAR_OVERHEAD_BYTES:
                    raise ServiceError("engine_refused", f"The build's {path} is too large.")
        received.seek(0)
        with tarfile.open(fileobj=received) as archive:
            member = archive.getmembers()[0]
            file = archive.extractfile(member) if member.isfile() else None
            return file.read(most_bytes) if file else b""

    def commit_builder(self, name: str, tag: str, env: Mapping[str, str], labels: Labels) -> None:
        with explained():
            builder = self._api.inspect_container(name)
            image = self._api.inspect_image(builder["Image"])["Config"]
            inherited = image.get("Labels") or {}
            # Docker fills what is left unset here from the container. With the container's labels,
            # whatever someone ran from this image would be swept as a worker's leftover.
            blanked = dict.fromkeys(builder["Config"]["Labels"], "")
            variables = dict(each.partition("=")[::2] for each in image.get("Env") or ())
            config = {
                "Entrypoint": image.get("Entrypoint") or [],
                "Cmd": image.get("Cmd"),
                "User": image.get("User"),
                "WorkingDir": image.get("WorkingDir"),
                "Healthcheck": image.get("Healthcheck"),
                "Env": [f"{key}={value}" for key, value in (variables | dict(env)).items()],
                "Labels": blanked | inherited | labels,
            }
            repository, version = parse_repository_tag(tag)
            self._api.commit(name, repository, version, conf=config)

    @contextmanager
    def image_of(self, archive: bytes) -> Iterator[str]:
        with explained():
            said = self._api.import_image_from_data(archive)
        image = json.loads(said.splitlines()[-1])["status"]
        try:
            yield image
        finally:
            self.discard(image, with_unnamed_parents=False)

    def build_folder(
        self,
        folder: Path,
        dockerfile: str,
        *,
        tag: str,
        arguments: Mapping[str, str],
        labels: Labels,
        log: Callable[[str], None],
    ) -> None:
        listing = folder / ".dockerignore"
        lines = listing.read_text(errors="replace").splitlines() if listing.exists() else []
        ignored = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
        # Outside `explained`, which would take an unreadable file for a missing engine.
        context: Any = tar(folder.resolve(), exclude=ignored, dockerfile=(_DOCKERFILE, dockerfile))
        with context, explained():
            progress = self._api.build(
                fileobj=context,
                custom_context=True,
                dockerfile=_DOCKERFILE,
                tag=tag,
                buildargs=dict(arguments),
                labels=labels,
                network_mode=self._network(),
                rm=True,
                forcerm=True,
                decode=True,
            )
            follow(progress, log)

    def _network(self) -> str:
        """An engine that only runs jobs needs no bridge, and may have none."""
        bridged = any(each["Name"] in ("bridge", "podman") for each in self._api.networks())
        return "default" if bridged else "host"


def _stored(image: dict[str, Any], config: dict[str, Any]) -> StoredImage:
    return StoredImage(
        id=image["Id"],
        names=[name for name in image.get("RepoTags") or () if name != "<none>:<none>"],
        labels=config.get("Labels") or {},
        size_bytes=image["Size"],
    )
