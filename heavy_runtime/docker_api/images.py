"""Finding, pulling, building and saving images."""

import io
import os
import tarfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO

from docker.errors import NotFound

from heavy_runtime.docker_api.connection import DockerConnection
from heavy_runtime.docker_api.failures import explained, follow
from heavy_runtime.engine import (
    Labels,
)
from twolane import ServiceError

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


class DockerImages(DockerConnection):
    def image_labels(self, image: str) -> Labels | None:
        with explained(), suppress(NotFound):
            return dict(self._api.inspect_image(image)["Config"].get("Labels") or {})
        return None

    def image_id(self, image: str) -> str | None:
        with explained(), suppress(NotFound):
            return str(self._api.inspect_image(image)["Id"])
        return None

    def pull(self, image: str) -> None:
        with explained():
            follow(self._api.pull(image, stream=True, decode=True), lambda line: None)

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
        with explained():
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
            follow(progress, log)

    def read_image_file(self, image: str, path: str) -> bytes:
        with explained():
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
                self._api.remove_container(never_started, v=True)

    def save_image(self, name: str, image: str) -> None:
        with explained():
            runtime = self._api.inspect_container(name)["HostConfig"]["Runtime"]
            arguments = self._gvisor_arguments.get(runtime)
            if arguments is not None and "--overlay2=none" not in arguments:
                raise ServiceError(
                    "engine_unsupported",
                    f"The runtime {runtime!r} hides a container's files from Docker, so a snapshot "
                    "would lack them. Add `--overlay2=none` to its `runtimeArgs` in daemon.json.",
                )
            self._api.commit(name, *image.split(":"))

    def tags_of(self, repository: str) -> list[str]:
        with explained():
            tags = (tag for each in self._api.images(repository) for tag in each["RepoTags"] or ())
            return [tag for tag in tags if tag.startswith(f"{repository}:")]

    def remove_image(self, image: str) -> None:
        with explained(), suppress(NotFound):
            self._api.remove_image(image, force=True)
