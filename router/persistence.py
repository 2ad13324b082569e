"""Which of a job's writes are committed, which are cached on its host, and which are ignored."""

from typing import Literal, TypeAlias

from msgspec import Struct

from workspace.entry import Changes
from workspace.paths import ancestors_of
from workspace.patterns import matches
from workspace.snapshot import Tree

Fate: TypeAlias = Literal["ignored", "cached"]


class Persistence(Struct, frozen=True):
    """A pattern covers all beneath what it matches. As in git, what is committed stays so."""

    ignored: list[str] = []
    cached: list[str] = []

    def fate_of(self, path: str, committed: Tree) -> Fate | None:
        """Of exactly this path, whatever is above it."""
        fate: Fate | None = None
        if any(matches(pattern, path) for pattern in self.cached):
            fate = "cached"
        elif any(matches(pattern, path) for pattern in self.ignored):
            fate = "ignored"
        return None if fate and committed.entry(path) else fate

    def sift(self, changes: Changes, committed: Tree) -> tuple[Changes, dict[str, Fate]]:
        """What to commit, and the topmost of the other paths."""
        kept: Changes = {}
        left_out: dict[str, Fate] = {}
        fates: dict[str, Fate | None] = {}
        for path, entry in changes.items():
            for each in reversed([path, *ancestors_of(path)]):
                if each not in fates:
                    fates[each] = self.fate_of(each, committed)
                if fate := fates[each]:
                    left_out[each] = fate
                    break
            else:
                kept[path] = entry
        return kept, left_out
