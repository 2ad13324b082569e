"""A container with a waiting agent, from its start to its removal. It knows nothing of a job."""

import asyncio
import io
import logging
import tarfile
import time
import uuid
import zlib
from contextlib import suppress

import msgspec
from anyio import to_thread
from msgspec import Struct

from heavy_runtime.agent import frames, layout
from heavy_runtime.agent_link import AgentLink, AgentLost
from heavy_runtime.agent_volume import AGENT_COMMAND, LASTING_AGENT_COMMAND, agent_volume
from heavy_runtime.checkout import Checkout
from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.engine import ContainerSpec, Engine, Resources, Volume
from router.environment import HOME
from twolane import ServiceError

logger = logging.getLogger(__name__)

MOST_PROCESSES = 512
ROOTS_HOME = "/root"
_AGENT_MEMORY_BYTES = 16 << 20  # on top of what the program may use
_MOST_SOURCE_BYTES = 144 << 20  # the largest job and the largest value
_MOST_DOUBTFUL_BYTES = 256 << 20
_ANSWER_WITHIN_S = 2
_START_WITHIN_S = 120
_SORT_FILES_WITHIN_S = 1800
# Enough to own any file and to install packages. None reaches the kernel, the network or the agent.
_ROOTS_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"]


class Model(Struct, frozen=True, kw_only=True):
    """What cannot be changed once a container has started."""

    image: str
    image_id: str
    root: bool = False
    runtime: str | None = None
    lasting: bool = False  # for a sandbox

    @property
    def foreign_image(self) -> str | None:
        """Another's image can tamper with the agent from its start, by `ld.so.preload`."""
        return None if self.image == DEFAULT_IMAGE else self.image_id


def resources_for(cpus: float, memory_bytes: int) -> Resources:
    return Resources(
        cpus=cpus, memory_bytes=memory_bytes + _AGENT_MEMORY_BYTES, processes=MOST_PROCESSES
    )


class Container:
    """Starts when it is made. Whatever happens then, `remove` must follow."""

    link: AgentLink  # once `ready` has returned

    def __init__(
        self,
        engine: Engine,
        model: Model,
        resources: Resources,
        checkout: Checkout,
        lender: Checkout | None = None,
    ) -> None:
        self.model = model
        self.resources = resources
        self.checkout = checkout
        self.made_at = time.monotonic()
        # The version that the checkout holds, but for the doubtful paths.
        trusted = checkout.listed_in in (None, model.foreign_image)
        self.version = checkout.version if trusted else None
        self.doubtful: list[str] = []
        self._engine = engine
        self.name = f"twolane-{uuid.uuid4().hex[:16]}"
        self._vacated = checkout.vacated
        # A task of its own: the engine finishes a start even if we stop waiting for it, so the
        # removal has to come after.
        self._starting = asyncio.create_task(to_thread.run_sync(engine.start, self._spec(lender)))
        self._preparing = asyncio.create_task(self._prepare())

    def _spec(self, lender: Checkout | None) -> ContainerSpec:
        model, checkout = self.model, self.checkout
        uid = 0 if model.root else layout.UID
        volumes = [
            Volume(
                name=checkout.name,
                path=layout.WORKSPACE,
                writable=True,
                labels=checkout.labels,
                starts_as_in_image=not model.foreign_image,  # which gives it its owner
            )
        ]
        if model.lasting:
            volumes.append(Volume(name=checkout.name, path=layout.HOME, writable=True))
        if lender:
            volumes.append(Volume(name=lender.name, path=layout.LENDER, labels=lender.labels))
        return ContainerSpec(
            name=self.name,
            image=model.image_id,
            command=LASTING_AGENT_COMMAND if model.lasting else AGENT_COMMAND,
            lasting=model.lasting,
            uid=uid,
            labels=checkout.labels,
            resources=self.resources,
            volume=agent_volume(),
            more_volumes=volumes,
            memory_directories={layout.SOURCES: _MOST_SOURCE_BYTES},
            archive=_additions(model)
            if model.foreign_image or model.lasting or model.runtime
            else None,
            capabilities=_ROOTS_CAPABILITIES if model.root else [],
            runtime=model.runtime,
        )

    async def _prepare(self) -> None:
        await asyncio.wait([self._starting])
        self.link = AgentLink(self._starting.result())
        if self.model.lasting:
            await self.link.send(frames.HELLO)
            await self.link.receive({frames.HELLO}, _START_WITHIN_S)
            return
        if self._vacated:  # only the engine can tell that the last job's processes are dead
            await asyncio.wait([self._vacated])
        if self.checkout.spoiled:
            raise AgentLost("its files are still in another container's hands")
        cache = self.checkout.cache
        order = {
            "trusts_files": self.version is not None,
            "cached": cache.paths,
            "takes_cache_as_is": cache.taken_as_is,
        }
        await self._send_manifest(self.checkout)
        await self.link.send(frames.RESTORE, msgspec.json.encode(order))
        room, expected = _MOST_DOUBTFUL_BYTES, {frames.DOUBTFUL, frames.DONE}
        patience_s = _SORT_FILES_WITHIN_S if self.checkout.holder else _START_WITHIN_S
        while (frame := await self.link.receive(expected, patience_s))[0] != frames.DONE:
            self.doubtful.append(frame[1].decode(errors="replace"))
            if (room := room - len(frame[1]) - 100) < 0:
                raise AgentLost("its agent named too many paths")

    async def _send_manifest(self, checkout: Checkout) -> None:
        expected, checksum = checkout.manifest_checksum, 0
        with suppress(OSError), checkout.manifest.open("rb") as manifest:
            while piece := manifest.read(frames.MAX_PAYLOAD_BYTES):
                checksum = zlib.crc32(piece, checksum)
                await self.link.queue(frames.MANIFEST, piece)
        # By a wrong one the agent would erase files that the host then takes to be there.
        if expected not in (None, checksum):
            raise AgentLost("the host's list of its files is lost or damaged")

    async def ready(self) -> None:
        """Fails with `ServiceError` or `AgentLost`."""
        await asyncio.wait([self._preparing])
        if self._preparing.cancelled():
            raise AgentLost("it was stopped")
        self._preparing.result()

    async def answers(self) -> bool:
        with suppress(ServiceError, AgentLost):
            await self.ready()
            await self.link.send(frames.HELLO)
            return bool(await self.link.receive({frames.HELLO}, _ANSWER_WITHIN_S))
        return False

    async def resize(self, resources: Resources) -> None:
        if resources != self.resources:
            await to_thread.run_sync(self._engine.resize, self.name, resources)
            self.resources = resources

    async def copy_cache_of(self, lender: Checkout, paths: list[str]) -> None:
        await self._send_manifest(lender)
        await self.link.send(frames.BORROW, msgspec.json.encode(paths))
        await self.link.receive({frames.DONE}, _SORT_FILES_WITHIN_S)

    async def written_bytes(self) -> int:
        """Outside the working directory."""
        return await to_thread.run_sync(
            self._engine.written_bytes, self.name, abandon_on_cancel=True
        )

    async def checkout_bytes(self) -> int:
        return await to_thread.run_sync(
            self._engine.volume_bytes, self.checkout.name, abandon_on_cancel=True
        )

    async def ran_out_of_memory(self) -> bool:
        with suppress(ServiceError):
            return await to_thread.run_sync(self._engine.ran_out_of_memory, self.name)
        return False

    async def remove(self) -> bool:
        """False if the engine still has it."""
        self._preparing.cancel()
        await asyncio.gather(self._preparing, return_exceptions=True)
        with suppress(ServiceError):
            (await self._starting).close()
        removed = True
        try:
            await to_thread.run_sync(self._engine.remove, self.name)
        except ServiceError as error:
            self.checkout.spoiled, removed = True, False
            logger.warning("The container %s will be removed later. %s", self.name, error)
        if self._vacated:
            await asyncio.wait([self._vacated])
        return removed


def _additions(model: Model) -> bytes:
    """What the default image has and another may lack: a workspace of its own, a home and /tmp."""
    uid, buffer = 0 if model.root else layout.UID, io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        if model.lasting:  # Debian's login shell forgets the image's PATH
            script = f'PATH="${{{layout.PATH_VARIABLE}:-$PATH}}"\n'.encode()
            member = tarfile.TarInfo("etc/profile.d/00-twolane-path.sh")
            member.size = len(script)
            archive.addfile(member, io.BytesIO(script))
        for path, owner, mode in (
            (layout.WORKSPACE, uid, 0o755),
            (HOME if uid else ROOTS_HOME, uid, 0o755),
            ("/tmp", 0, 0o1777),
            # Agents are told of folders there, which only root could otherwise make.
            *([("/mnt", layout.UID, 0o755)] if model.lasting else []),
        ):
            directory = tarfile.TarInfo(path.lstrip("/"))
            directory.type, directory.mode = tarfile.DIRTYPE, mode
            directory.uid = directory.gid = owner
            archive.addfile(directory)
        if model.runtime:  # gVisor would put an empty /tmp in memory, which no snapshot sees
            archive.addfile(tarfile.TarInfo("tmp/.twolane-on-disk"))
    return buffer.getvalue()
