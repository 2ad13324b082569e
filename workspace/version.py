"""One version of a workspace, read from the index, as far as its reader may see it."""

from collections.abc import Iterator

from workspace.entry import DIRECTORY, Changes, Entry, Kind
from workspace.index import Shelf, decode_entry, joined
from workspace.paths import ancestors_of
from workspace.scope import EVERYTHING, Scope


class Version:
    """A `VersionedTree`."""

    def __init__(self, shelf: Shelf, number: int, scope: Scope = EVERYTHING) -> None:
        self.shelf = shelf
        self.number = number
        self.scope = scope
        self._leads_somewhere: dict[str, bool] = {}

    def whole(self) -> "Version":
        return self if self.scope is EVERYTHING else Version(self.shelf, self.number)

    def at(self, number: int) -> "Version":
        return Version(self.shelf, number, self.scope)

    def entry(self, path: str) -> Entry | None:
        if not path:
            return DIRECTORY
        query = """SELECT entry FROM edits WHERE (shelf, parent, name) = (?, ?, ?)
                   AND since <= ? ORDER BY since DESC LIMIT 1"""
        rows = self.shelf.rows(query, *path.rpartition("/")[::2], self.number)
        entry = decode_entry(rows[0][0]) if rows and rows[0][0] else None
        return entry if entry and self._shows(path, entry) else None

    def children(self, path: str) -> dict[str, Entry]:
        query = """SELECT name, entry FROM edits INDEXED BY listings
                   WHERE shelf = ? AND parent = ? AND until > ? AND since <= ?
                   AND entry NOT NULL ORDER BY name"""
        return dict(self._shown(path, self.shelf.rows(query, path, self.number, self.number)))

    def children_after(self, path: str, name: str) -> Iterator[tuple[str, Entry]]:
        """In order and a few at a time, so that a page costs the same in any directory."""
        query = """SELECT name, entry FROM edits INDEXED BY by_path
                   WHERE shelf = ? AND parent = ? AND name > ? AND until > ? AND since <= ?
                   AND entry NOT NULL ORDER BY name LIMIT 200"""
        while rows := self.shelf.rows(query, path, name, self.number, self.number):
            yield from self._shown(path, rows)
            name = rows[-1][0]

    def walk(self, path: str = "") -> Iterator[tuple[str, Entry]]:
        pending = [path]
        while pending:
            directory = pending.pop()
            for name, entry in self.children(directory).items():
                yield joined(directory, name), entry
                if entry.kind is Kind.DIRECTORY:
                    pending.append(joined(directory, name))

    def changes_since(self, version: int) -> Changes:
        shelf = self.shelf
        while version < shelf.first_version and shelf.earlier:
            shelf = shelf.earlier
        if shelf is not self.shelf:  # the records in between were dropped before they were read
            gone: Changes = {path: None for path, _ in Version(shelf, version, self.scope).walk()}
            return gone | dict(self.walk())
        return {path: self.entry(path) for path in self.paths_touched_since(version)}

    def paths_touched_since(self, version: int) -> list[str]:
        """Sorted. The other version, older or newer, must be on the same shelf."""
        edits = self.shelf.edits_between(*sorted((version, self.number)))
        paths = {edit.path for edit in edits if self.scope.allows(edit.path)}
        if self.scope is not EVERYTHING:  # a directory shows only while something in it does
            paths |= {above for path in paths for above in ancestors_of(path)}
        return sorted(paths)

    def _shown(self, parent: str, rows: list[tuple[str, bytes]]) -> Iterator[tuple[str, Entry]]:
        for name, encoded in rows:
            entry = decode_entry(encoded)
            if self.scope is EVERYTHING or self._shows(joined(parent, name), entry):
                yield name, entry

    def _shows(self, path: str, entry: Entry) -> bool:
        if self.scope.allows(path):
            return True
        if entry.kind is not Kind.DIRECTORY or not self.scope.leads_into(path):
            return False
        if path not in self._leads_somewhere:
            beneath = self.whole().walk(path)
            self._leads_somewhere[path] = any(self.scope.allows(each) for each, _ in beneath)
        return self._leads_somewhere[path]
