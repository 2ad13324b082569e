"""From what a writer says it changed to the exact edits, and whether they clash with others."""

from collections.abc import Iterable

import msgspec

from twolane import RequestError
from twolane._result import Change
from workspace.entry import DIRECTORY, Changes, Entry, Kind, Reads
from workspace.paths import ancestors_of, parent_of
from workspace.record import Edit, Effect
from workspace.snapshot import Tree

_MAX_LISTED = 1000
_MAX_LISTED_BYTES = 100_000


def edits_for(changes: Changes, base: Tree) -> list[Edit]:
    """Adds missing parents, spells out what a removal takes with it, and drops non-changes."""
    wanted = dict(changes)
    for path in (path for path, entry in changes.items() if entry):
        for directory in ancestors_of(path):
            if _is_directory(wanted.get(directory)):
                break
            if wanted.get(directory):
                raise RequestError(
                    "invalid_path", f"{directory!r} is a file, but {path!r} is in it."
                )
            if directory in wanted:  # removed, then made again
                wanted |= {old: None for old, _ in base.walk(directory) if old not in wanted}
            wanted[directory] = DIRECTORY

    edits: dict[str, Edit] = {}
    for path in sorted(wanted):
        if path in edits:
            continue
        entry, before = wanted[path], base.entry(path)
        if _is_directory(before) and not _is_directory(entry):
            edits |= {old: _deletion(old, gone) for old, gone in base.walk(path)}
        if entry is None:
            if before:
                edits[path] = _deletion(path, before)
        elif before is None:
            edits[path] = Edit(path, Effect.ADDED, entry, _is_directory(entry))
        elif not entry.same_as(before):
            edits[path] = Edit(path, Effect.MODIFIED, entry)
    return [edits[path] for path in sorted(edits)]


def _is_directory(entry: Entry | None) -> bool:
    return entry is not None and entry.kind is Kind.DIRECTORY


def _deletion(path: str, before: Entry) -> Edit:
    return Edit(path, Effect.DELETED, None, _is_directory(before))


def clashing_paths(mine: list[Edit], reads: Reads, later: Iterable[Edit]) -> list[str]:
    """The paths at which commits made since a writer's snapshot undermine its edits."""
    written = {edit.path: edit for edit in mine}
    needed_directories = {above for path in written for above in ancestors_of(path)}
    removed = {path for path, edit in written.items() if not edit.leaves_directory}
    clashes = set()
    for theirs in later:
        path = theirs.path
        if theirs.leaves_directory and path in written and written[path].leaves_directory:
            continue  # both made the same directory, which loses nothing
        if (
            path in written
            or path in reads.paths
            or (theirs.effect is not Effect.MODIFIED and parent_of(path) in reads.listings)
            or (path in needed_directories and not theirs.leaves_directory)
            or not removed.isdisjoint(ancestors_of(path))
        ):
            clashes.add(path)
    return sorted(clashes)


def summarise(edits: list[Edit]) -> tuple[list[Change], int]:
    """The first changes and their total. A directory counts only if nothing in it does."""
    parents = {parent_of(edit.path) for edit in edits}
    shown = [edit for edit in edits if not (edit.of_directory and edit.path in parents)]
    changes, room = [], _MAX_LISTED_BYTES
    for edit in shown[:_MAX_LISTED]:
        if (room := room - len(msgspec.json.encode(edit.path))) < 0:
            break
        changes.append(Change(path=edit.path, kind=edit.effect.name.lower()))
    return changes, len(shown)
