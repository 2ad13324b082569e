"""Every version of every workspace that this process has read, in a private SQLite database.

It is only a cache of the log: it goes with the process, and is rebuilt from the log when needed.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from workspace.entry import DIRECTORY, Changes, Entry, Kind
from workspace.record import Edit, Effect, Record, encode

_FOREVER = 1 << 62
_SCHEMA = """
    PRAGMA journal_mode = MEMORY;
    PRAGMA synchronous = OFF;
    -- One row for each edit. It holds from version `since` until just before `until`.
    CREATE TABLE edits (
        workspace TEXT, parent TEXT, name TEXT, since INTEGER, until INTEGER,
        effect INTEGER, of_directory INTEGER, entry BLOB
    );
    CREATE INDEX by_path ON edits (workspace, parent, name, since);
    CREATE INDEX listings ON edits (workspace, parent, until) WHERE entry NOT NULL;
    CREATE INDEX by_version ON edits (workspace, since);
    CREATE TABLE endings (
        workspace TEXT, key TEXT, sequence INTEGER, committed_version INTEGER,
        PRIMARY KEY (workspace, key)
    ) WITHOUT ROWID;
    CREATE INDEX commits ON endings (workspace, committed_version);
"""
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


class Index:
    def __init__(self) -> None:
        # With no name, SQLite keeps it in memory until it grows, then in a file that it deletes.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._lock = threading.Lock()

    def close(self) -> None:
        self._database.close()

    def rows(self, query: str, *parameters: Any) -> list[Any]:
        with self._lock:
            return self._database.execute(query, parameters).fetchall()

    def add(self, workspace: str, endings: Iterable[tuple[int, Record, list[Edit]]]) -> None:
        """Take in endings, in order, each with its sequence and the edits that it commits."""
        with self._lock, self._database as database:
            for sequence, record, edits in endings:
                version = record.version
                database.execute(
                    "INSERT INTO endings VALUES (?, ?, ?, ?)",
                    (workspace, record.key, sequence, version if edits else None),
                )
                for edit in edits:
                    parent, _, name = edit.path.rpartition("/")
                    place = workspace, parent, name
                    database.execute(
                        """UPDATE edits SET until = ? WHERE rowid = (
                            SELECT rowid FROM edits WHERE (workspace, parent, name) = (?, ?, ?)
                            ORDER BY since DESC LIMIT 1)""",
                        (version, *place),
                    )
                    entry = edit.entry and encode(
                        msgspec.structs.replace(edit.entry, modified_s=record.time_s)
                    )
                    database.execute(
                        "INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                        (*place, version, _FOREVER, edit.effect, edit.of_directory, entry),
                    )

    def ending_sequence(self, workspace: str, key: str) -> int | None:
        query = "SELECT sequence FROM endings WHERE workspace = ? AND key = ?"
        return next((row[0] for row in self.rows(query, workspace, key)), None)

    def commit_sequences(self, workspace: str, newest: int, count: int) -> list[int]:
        query = """SELECT sequence FROM endings WHERE workspace = ? AND committed_version <= ?
                   ORDER BY committed_version DESC LIMIT ?"""
        return [row[0] for row in self.rows(query, workspace, newest, count)]

    def edits_between(self, workspace: str, after: int, through: int) -> Iterator[Edit]:
        query = """SELECT parent, name, effect, entry, of_directory FROM edits
                   WHERE workspace = ? AND since > ? AND since <= ? ORDER BY since"""
        for parent, name, effect, entry, of_directory in self.rows(
            query, workspace, after, through
        ):
            decoded = entry and _decode_entry(entry)
            yield Edit(_joined(parent, name), Effect(effect), decoded, bool(of_directory))


class Version:
    """A `VersionedTree` read from the index."""

    def __init__(self, index: Index, workspace: str, number: int) -> None:
        self._index = index
        self._workspace = workspace
        self.number = number

    def entry(self, path: str) -> Entry | None:
        if not path:
            return DIRECTORY
        parent, _, name = path.rpartition("/")
        query = """SELECT entry FROM edits WHERE (workspace, parent, name) = (?, ?, ?)
                   AND since <= ? ORDER BY since DESC LIMIT 1"""
        rows = self._index.rows(query, self._workspace, parent, name, self.number)
        return _decode_entry(rows[0][0]) if rows and rows[0][0] else None

    def children(self, path: str) -> dict[str, Entry]:
        query = """SELECT name, entry FROM edits INDEXED BY listings
                   WHERE workspace = ? AND parent = ? AND until > ? AND since <= ?
                   AND entry NOT NULL ORDER BY name"""
        rows = self._index.rows(query, self._workspace, path, self.number, self.number)
        return {name: _decode_entry(entry) for name, entry in rows}

    def children_after(self, path: str, name: str) -> Iterator[tuple[str, Entry]]:
        """In order and a few at a time, so that a page costs the same in any directory."""
        query = """SELECT name, entry FROM edits INDEXED BY by_path
                   WHERE workspace = ? AND parent = ? AND name > ? AND until > ? AND since <= ?
                   AND entry NOT NULL ORDER BY name LIMIT 200"""
        while rows := self._index.rows(
            query, self._workspace, path, name, self.number, self.number
        ):
            yield from ((each, _decode_entry(entry)) for each, entry in rows)
            name = rows[-1][0]

    def walk(self, path: str = "") -> Iterator[tuple[str, Entry]]:
        pending = [path]
        while pending:
            directory = pending.pop()
            for name, entry in self.children(directory).items():
                yield _joined(directory, name), entry
                if entry.kind is Kind.DIRECTORY:
                    pending.append(_joined(directory, name))

    def changes_since(self, version: int) -> Changes:
        edits = self._index.edits_between(self._workspace, *sorted((version, self.number)))
        return {path: self.entry(path) for path in sorted({edit.path for edit in edits})}


def _joined(parent: str, name: str) -> str:
    return f"{parent}/{name}" if parent else name
