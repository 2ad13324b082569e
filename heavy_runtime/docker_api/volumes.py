"""Finding, measuring and removing volumes. A container's start makes them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from docker.errors import NotFound

from heavy_runtime.docker_api.connection import DockerConnection, having
from heavy_runtime.docker_api.failures import explained
from heavy_runtime.engine import (
    Labels,
    StoredVolume,
)


class DockerVolumes(DockerConnection):
    def has_volume(self, name: str) -> bool:
        with explained(), suppress(NotFound):
            return bool(self._api.inspect_volume(name))
        return False

    def volumes(self, labels: Labels) -> Sequence[StoredVolume]:
        with explained():
            found = self._api.volumes(filters=having(labels))["Volumes"] or []
        return [
            StoredVolume(
                name=each["Name"],
                labels=each["Labels"],
                made_at=datetime.fromisoformat(each["CreatedAt"]).timestamp(),
            )
            for each in found
        ]

    def volume_bytes(self, name: str) -> int:
        with explained():
            found = self._api.df()["Volumes"] or []
        return sum(each["UsageData"]["Size"] for each in found if each["Name"] == name)

    def remove_volume(self, name: str) -> None:
        with explained(), suppress(NotFound):
            self._api.remove_volume(name)
