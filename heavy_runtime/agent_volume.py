"""The volume that brings the agent and its own interpreter into a container of any image."""

import hashlib
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from heavy_runtime.agent import layout
from heavy_runtime.archive import archive_of
from heavy_runtime.engine import ContainerSpec, Engine, Labels, Resources, Volume
from heavy_runtime.kernel_library import library_files, library_versions
from twolane import ServiceError

AGENT_COMMAND = [*layout.python_command(layout.RUNTIME), "-m", layout.PACKAGE]
LASTING_AGENT_COMMAND = [*layout.python_command(layout.RUNTIME), "-m", f"{layout.PACKAGE}.lasting"]

_SOURCES = "opt/twolane"
_LABELS = {"twolane.holds": "agent"}
_OTHERS_KEPT_S = 24 * 3600


@cache
def _files() -> dict[str, Path]:
    here = Path(__file__).parent
    folders = {
        layout.PACKAGE: here / "agent",
        "launchers": here / "launchers",
        "kernels": here / "kernels",
    }
    return {
        f"{_SOURCES}/{name}/{file.relative_to(folder)}": file.resolve()  # not a link to it
        for name, folder in folders.items()
        for file in sorted(folder.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }


@cache
def agent_volume() -> Volume:
    """Named after its sources, so that two versions of twolane can share an engine."""
    sources = [(name, file.read_bytes()) for name, file in _files().items()]
    digest = hashlib.sha256(repr((sources, library_versions())).encode()).hexdigest()
    return Volume(name=f"twolane-agent-{digest[:12]}", path=layout.VOLUME, labels=_LABELS)


def remove_old_agents(engine: Engine) -> None:
    """Another version of twolane that still wants its own makes it again, at most once a day."""
    for volume in engine.volumes(_LABELS):
        if volume.name != agent_volume().name and volume.made_at < time.time() - _OTHERS_KEPT_S:
            with suppress(ServiceError):  # it is in use
                engine.remove_volume(volume.name)


def install_agent(engine: Engine, python_image: str, labels: Labels) -> None:
    """Fill the volume, unless it is full. Several processes may do so at once."""
    library = {f"{_SOURCES}/kernels/library/{name}": file for name, file in library_files().items()}
    with archive_of(_files() | library) as archive:
        spec = ContainerSpec(
            name=f"twolane-setup-{uuid.uuid4().hex[:12]}",
            image=python_image,
            command=["env", "-C", f"/{_SOURCES}", "python", "-m", f"{layout.PACKAGE}.install"],
            uid=0,
            labels=labels,
            resources=Resources(cpus=2, memory_bytes=512 << 20, processes=64),
            volume=replace(agent_volume(), writable=True),
            archive=archive.read(),
        )
    engine.run(spec)
