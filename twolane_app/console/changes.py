"""As much of a diff as a page can show."""

from msgspec import Struct

from twolane import RequestError
from twolane._messages import StoredChange
from twolane._remote import Remote
from twolane_app.console.visit import Visit

_MOST_FILES = 200
_MOST_LINES = 5000
_MOST_CHARACTERS = 2 << 20  # since a few lines can be very long


class ChangedFile(Struct, frozen=True):
    path: str
    kind: str
    lines: list[str] | None  # of its patch, if it has one


class Changes(Struct):
    workspace: str
    old: int | None
    version: int
    files: list[ChangedFile] = []
    is_cut: bool = False
    problem: str | None = None  # such as that this part of the history was dropped


async def changes_of(
    visit: Visit, workspace: str, old: int | None, new: int, path: str = ""
) -> Changes:
    changes, room, characters = Changes(workspace, old, new), _MOST_LINES, 0
    try:
        async for change in Remote(visit.channel, workspace).changes(old, new, path, patches=True):
            if not change.kind:
                continue
            if room <= 0 or characters >= _MOST_CHARACTERS or len(changes.files) == _MOST_FILES:
                changes.is_cut = True
                break
            lines = _lines_of(change)
            changes.files.append(ChangedFile(change.path, change.kind, lines and lines[:room]))
            room -= len(lines or ())
            characters += len(change.patch or "")
    except RequestError as refusal:
        changes.problem = refusal.message
    changes.is_cut |= room < 0
    return changes


def _lines_of(change: StoredChange) -> list[str] | None:
    return None if change.patch is None else change.patch.split("\n")[:-1]
