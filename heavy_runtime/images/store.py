"""What making and removing images needs from an engine, beyond `Engine`.

Calls block, so async code makes them in a thread. All of them fail with `ServiceError`.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from heavy_runtime.engine import Labels, Volume


class StoredImage(Struct, frozen=True, kw_only=True):
    id: str
    names: list[str]  # each with its tag
    labels: Labels  # those of its base too
    size_bytes: int  # with the layers that it shares


class BuilderSpec(Struct, frozen=True, kw_only=True):
    """A container with the network and root, whose files may become an image."""

    name: str
    image: str
    command: list[str]
    labels: Labels
    memory_bytes: int
    volume: Volume
    archive: bytes  # a tar to unpack at `/` before the start


class ImageStore(Protocol):
    def close(self) -> None: ...

    def find(self, image: str) -> StoredImage | None: ...

    def labelled(self, label: str) -> Sequence[StoredImage]: ...

    def last_step(self, image: str) -> str:
        """The instruction that ended its build."""

    def discard(self, image: str, *, with_unnamed_parents: bool) -> bool:
        """Drop this name, and the image if it has no other. False if a container needs it."""

    def create_builder(self, spec: BuilderSpec) -> None:
        """Whether or not this succeeds, `Engine.remove` must follow."""

    def run_builder(self, name: str, log: Callable[[bytes], None]) -> int:
        """Its exit code. Removing the container ends the call."""

    def read_builder_file(self, name: str, path: str, most_bytes: int) -> bytes: ...

    def commit_builder(self, name: str, tag: str, env: Mapping[str, str], labels: Labels) -> None:
        """Keep its files as an image with the settings of its base, and these on top."""

    def image_of(self, archive: bytes) -> AbstractContextManager[str]:
        """A passing image that holds only this tar."""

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
        """`dockerfile` is its text. The folder's `.dockerignore` is obeyed."""
