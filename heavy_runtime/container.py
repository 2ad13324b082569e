"""A container with a waiting agent, from its start to its removal. It knows nothing of a job."""

import asyncio
import io
import logging
import tarfile
import uuid
from contextlib import suppress

from anyio import to_thread

from heavy_runtime.agent import frames, layout
from heavy_runtime.agent_link import AgentLink
from heavy_runtime.agent_volume import AGENT_COMMAND, agent_volume
from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.engine import ContainerSpec, Engine, Labels, Resources
from router.environment import HOME
from twolane import ServiceError

logger = logging.getLogger(__name__)

_AGENT_MEMORY_BYTES = 16 << 20  # on top of what the program may use
_MOST_PROCESSES = 512
_MOST_SOURCE_BYTES = 144 << 20  # the largest job and the largest value


class Container:
    """Starts when it is made. Whatever happens then, `remove` must follow."""

    link: AgentLink  # once `ready` has returned

    def __init__(
        self, engine: Engine, image: str, labels: Labels, *, cpus: float, memory_bytes: int
    ) -> None:
        self._engine = engine
        self._name = f"twolane-{uuid.uuid4().hex[:16]}"
        spec = ContainerSpec(
            name=self._name,
            image=image,
            command=AGENT_COMMAND,
            uid=layout.UID,
            labels=labels,
            resources=Resources(
                cpus=cpus,
                memory_bytes=memory_bytes + _AGENT_MEMORY_BYTES,
                processes=_MOST_PROCESSES,
            ),
            volume=agent_volume(),
            memory_directories={layout.SOURCES: _MOST_SOURCE_BYTES},
            archive=None if image == DEFAULT_IMAGE else _user_directories(),
        )
        # A task of its own: the engine finishes a start even if we stop waiting for it, so the
        # removal has to come after.
        self._starting = asyncio.create_task(to_thread.run_sync(engine.start, spec))

    async def ready(self) -> None:
        await asyncio.wait([self._starting])
        self.link = AgentLink(self._starting.result())
        await self.link.receive({frames.HELLO})

    async def written_bytes(self) -> int:
        return await to_thread.run_sync(
            self._engine.written_bytes, self._name, abandon_on_cancel=True
        )

    async def ran_out_of_memory(self) -> bool:
        with suppress(ServiceError):
            return await to_thread.run_sync(self._engine.ran_out_of_memory, self._name)
        return False

    async def remove(self) -> None:
        with suppress(ServiceError):
            (await self._starting).close()
        try:
            await to_thread.run_sync(self._engine.remove, self._name)
        except ServiceError as error:
            logger.warning("The container %s is left to the next sweep. %s", self._name, error)


def _user_directories() -> bytes:
    """What the default image has and another may lack: an empty workspace, a home and /tmp."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        # A file takes the place of whatever the image has there, and the directory then its own.
        archive.addfile(tarfile.TarInfo(layout.WORKSPACE.lstrip("/")))
        for path, uid, mode in (
            (layout.WORKSPACE, layout.UID, 0o755),
            (HOME, layout.UID, 0o755),
            ("/tmp", 0, 0o1777),
        ):
            directory = tarfile.TarInfo(path.lstrip("/"))
            directory.type, directory.mode = tarfile.DIRTYPE, mode
            directory.uid = directory.gid = uid
            archive.addfile(directory)
    return buffer.getvalue()
