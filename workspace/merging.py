"""Carries edits that were made on one version over to another."""

import anyio.to_thread
from msgspec.structs import replace

from workspace.entry import Changes, Entry, Kind
from workspace.lines import lines_of, merged
from workspace.paths import ancestors_of
from workspace.record import Edit
from workspace.snapshot import ContentStore, Tree


def with_befores(edits: list[Edit], base: Tree) -> list[Edit]:
    return [replace(edit, before=base.entry(edit.path)) for edit in edits]


async def carried_over(
    edits: list[Edit], onto: Tree, contents: ContentStore
) -> tuple[Changes, list[str]]:
    """The changes to make there, and the paths that clash. Each edit must have its `before`."""
    changes: Changes = {}
    clashes = []
    own = {edit.path for edit in edits}
    for edit in edits:
        now = onto.entry(edit.path)
        if edit.leaves_directory and _is_directory(now):
            continue
        if not same(now, edit.before):
            if not (entry := await _merged_file(edit, now, contents)):
                clashes.append(edit.path)
            changes[edit.path] = entry or edit.entry
            continue
        changes[edit.path] = edit.entry
        holds_others = _is_directory(now) and any(
            f"{edit.path}/{name}" not in own for name in onto.children(edit.path)
        )
        lost_its_place = edit.entry and any(
            above not in own and not _is_directory(onto.entry(above))
            for above in ancestors_of(edit.path)
        )
        if holds_others or lost_its_place:
            clashes.append(edit.path)
    return changes, clashes


def same(one: Entry | None, other: Entry | None) -> bool:
    return one.same_as(other) if one and other else one is other


def _is_directory(entry: Entry | None) -> bool:
    return entry is not None and entry.kind is Kind.DIRECTORY


async def _merged_file(edit: Edit, now: Entry | None, contents: ContentStore) -> Entry | None:
    before, after = edit.before, edit.entry
    if not (before and after and now):
        return None
    base, ours, theirs = [await lines_of(each, contents) for each in (before, after, now)]
    if base is None or ours is None or theirs is None:
        return None
    if (data := await anyio.to_thread.run_sync(merged, base, ours, theirs)) is None:
        return None
    executable = now.executable if after.executable == before.executable else after.executable
    return Entry(Kind.FILE, await contents.write(data), executable)
