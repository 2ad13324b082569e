"""The part of a workspace that someone may read, or write."""

from msgspec import Struct

from workspace.patterns import matches, may_match_beneath
from workspace.record import Edit, Effect


class Scope(Struct, frozen=True):
    patterns: tuple[str, ...]  # each covers all beneath what it matches

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def allows(self, path: str) -> bool:
        return self is EVERYTHING or any(matches(f"{each}/**", path) for each in self.patterns)

    def leads_into(self, directory: str) -> bool:
        return any(may_match_beneath(each, directory) for each in self.patterns)

    def first_forbidden(self, edits: list[Edit]) -> Edit | None:
        """Making a directory on the way to an allowed path is allowed."""
        for edit in () if self is EVERYTHING else edits:
            on_the_way = (
                edit.of_directory and edit.effect is Effect.ADDED and self.leads_into(edit.path)
            )
            if not (on_the_way or self.allows(edit.path)):
                return edit
        return None


EVERYTHING = Scope(("**",))
