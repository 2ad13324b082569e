"""The `Engine` that speaks only Docker's API: no CLI, and no paths on the engine's host."""

from heavy_runtime.docker_api.images import DockerImages
from heavy_runtime.docker_api.pausing import DockerPausing
from heavy_runtime.docker_api.volumes import DockerVolumes


class DockerEngine(DockerImages, DockerVolumes, DockerPausing):
    """The engine that the `docker` command would use."""
