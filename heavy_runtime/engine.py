"""What the heavy lane needs from a container engine.

Calls block, so async code makes them in a thread. All of them fail with `ServiceError`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import IO, Protocol

from msgspec import Struct

NO_ENGINE = "no_engine"
IMAGE_MISSING = "image_missing"
UNKNOWN_RUNTIME = "unknown_runtime"

Labels = dict[str, str]


class Machine(Struct, frozen=True, kw_only=True):
    """Where the containers run, which need not be this computer."""

    cpus: int
    memory_bytes: int
    architecture: str  # as Debian spells it: amd64, arm64
    enforces_limits: bool


class Resources(Struct, frozen=True, kw_only=True):
    cpus: float
    memory_bytes: int
    processes: int


class Volume(Struct, frozen=True, kw_only=True):
    name: str
    path: str
    writable: bool = False
    labels: Labels = {}  # if it has to be made
    starts_as_in_image: bool = False  # or else an image could fill it with files of its own


class StoredVolume(Struct, frozen=True, kw_only=True):
    name: str
    labels: Labels
    made_at: float


class ContainerSpec(Struct, frozen=True, kw_only=True):
    """A container with no network and no way to gain privileges, removed once its command ends."""

    name: str
    image: str
    command: list[str]
    uid: int
    labels: Labels
    resources: Resources
    volume: Volume
    more_volumes: list[Volume] = []
    capabilities: list[str] = []
    runtime: str | None = None
    memory_directories: dict[str, int] = {}  # path to greatest size
    archive: bytes | None = None  # a tar to unpack at `/` before the start
    lasting: bool = False  # it stays, with its stdin open, until it is removed


class Stdio(Protocol):
    """The standard streams of a container's command."""

    @property
    def last_errors(self) -> str:
        """The end of what has been received from its stderr."""

    async def send(self, data: bytes) -> int:
        """Sends some, or none if cancelled. Raises `OSError` once the command has gone."""

    async def receive(self) -> bytes:
        """Some of its stdout, or nothing at the end."""

    def close(self) -> None: ...


class Engine(Protocol):
    @property
    def machine(self) -> Machine: ...

    def ping(self) -> None: ...

    def close(self) -> None: ...

    def image_labels(self, image: str) -> Labels | None:
        """None if the engine lacks the image."""

    def image_id(self, image: str) -> str | None: ...

    def pull(self, image: str) -> None: ...

    def build(
        self,
        context: IO[bytes],
        *,
        tag: str,
        arguments: Mapping[str, str],
        labels: Labels,
        log: Callable[[str], None],
    ) -> None:
        """Build from a tar that holds a `Dockerfile`."""

    def read_image_file(self, image: str, path: str) -> bytes: ...

    def has_volume(self, name: str) -> bool: ...

    def volumes(self, labels: Labels) -> Sequence[StoredVolume]:
        """Those that have all these labels."""

    def volume_bytes(self, name: str) -> int:
        """Slow: the engine may measure everything that it has."""

    def remove_volume(self, name: str) -> None:
        """Fails if a container has it."""

    def resize(self, name: str, resources: Resources) -> None:
        """Change a running container's CPUs and memory."""

    def start(self, spec: ContainerSpec) -> Stdio:
        """Whether or not this succeeds, `remove` must follow."""

    def run(self, spec: ContainerSpec) -> None:
        """Run a command that must succeed to its end, and remove its container."""

    def remove(self, name: str) -> None:
        """Returns once the container is gone, whatever state it was in."""

    def state(self, name: str) -> str | None:
        """Such as running, paused or exited."""

    def freeze(self, name: str) -> None: ...

    def thaw(self, name: str) -> Stdio: ...

    def can_checkpoint(self, runtime: str | None) -> bool:
        """Does not block."""

    def checkpoint(self, name: str) -> bool:
        """Write its memory to disk and stop it. False if that failed and it still runs."""

    def restore(self, name: str) -> Stdio: ...

    def save_image(self, name: str, image: str) -> None:
        """Of a container's files, apart from its volumes."""

    def tags_of(self, repository: str) -> list[str]: ...

    def remove_image(self, image: str) -> None: ...

    def containers(self, labels: Labels) -> Sequence[tuple[str, Labels]]:
        """The name and labels of each container that has all these labels, running or not."""

    def written_bytes(self, name: str) -> int:
        """The size of what a container has added to its image."""

    def ran_out_of_memory(self, name: str) -> bool:
        """Also answers for a container that has just gone."""
