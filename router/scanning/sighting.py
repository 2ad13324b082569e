"""What a scanner is asked, and what it finds."""

from collections.abc import Iterator
from typing import Protocol

from msgspec import Struct

from router.lane import Gaps
from workspace.snapshot import Tree


class Sighting(Struct, frozen=True):
    """Something that the edge lacks, as a clause, or else a file of the job's own to read."""

    sure: bool  # whether it is outside any function, loop or condition
    need: str | None = None
    file: str | None = None


class Scanner(Protocol):
    def __call__(
        self, source: bytes, path: str, main: str, tree: Tree, gaps: Gaps
    ) -> Iterator[Sighting]:
        """Parsing costs more than many a whole job, so first see whether it could find anything."""


def lacking(verb: str, name: str, sure: bool) -> Sighting:
    return Sighting(sure, need=f"{verb} {name[:100]}, which the edge lacks")
