"""Every version of every workspace that this process has read, in a private SQLite database.

It is only a cache of the log: it goes with the process, and is rebuilt from the log when needed.
"""

import itertools
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct

from workspace.checkpoints import Position
from workspace.entry import Entry, Kind
from workspace.record import Author, Edit, Effect, Record, encode

_FOREVER = 1 << 62
_SCHEMA = """
    PRAGMA journal_mode = MEMORY;
    PRAGMA synchronous = OFF;
    -- One row for each edit. It holds from version `since` until just before `until`.
    CREATE TABLE edits (
        shelf INTEGER, parent TEXT, name TEXT, since INTEGER, until INTEGER,
        effect INTEGER, of_directory INTEGER, entry BLOB
    );
    CREATE INDEX by_path ON edits (shelf, parent, name, since);
    CREATE INDEX listings ON edits (shelf, parent, until) WHERE entry NOT NULL;
    CREATE INDEX by_version ON edits (shelf, since);
    CREATE TABLE endings (
        shelf INTEGER, key TEXT, sequence INTEGER, number INTEGER, version INTEGER, time_s REAL,
        commits INTEGER, set_aside INTEGER, author BLOB,
        PRIMARY KEY (shelf, key)
    ) WITHOUT ROWID;
    CREATE INDEX in_order ON endings (shelf, version, number);
"""
_ADD_EDIT = "INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_PAGE = 200

decode_entry = msgspec.msgpack.Decoder(Entry).decode
_decode_author = msgspec.msgpack.Decoder(Author).decode


class Index:
    def __init__(self) -> None:
        # With no name, SQLite keeps it in memory until it grows, then in a file that it deletes.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._lock = threading.Lock()
        self.shelf_numbers = itertools.count()

    def close(self) -> None:
        self._database.close()

    def rows(self, query: str, *parameters: Any) -> list[Any]:
        with self._lock:
            return self._database.execute(query, parameters).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._database as database:
            yield database


class CommitHead(Struct, frozen=True):
    version: int
    time_s: float
    author: Author


class Shelf:
    """One workspace's rows, from one version on. Reading from another start fills a new shelf."""

    def __init__(self, index: Index, first_version: int, earlier: "Shelf | None" = None) -> None:
        self.earlier = earlier
        self.first_version = first_version
        self._index = index
        self._number = next(index.shelf_numbers)

    def rows(self, query: str, *parameters: Any) -> list[Any]:
        """The query's first parameter is the shelf."""
        return self._index.rows(query, self._number, *parameters)

    def stock(self, entries: Iterable[tuple[str, Entry]]) -> None:
        span = self.first_version, _FOREVER, Effect.ADDED
        rows = [
            (
                self._number,
                *path.rpartition("/")[::2],
                *span,
                entry.kind is Kind.DIRECTORY,
                encode(entry),
            )
            for path, entry in entries
        ]
        with self._index.writing() as database:
            database.executemany(_ADD_EDIT, rows)

    def add(self, endings: Iterable[tuple[int, Record, list[Edit]]]) -> None:
        """Take in endings, in order, each with its sequence and the edits that it commits."""
        with self._index.writing() as database:
            for sequence, record, edits in endings:
                version = record.version
                place = self._number, record.key, sequence, record.number, version, record.time_s
                has_aside = record.set_aside and bool(record.edits or record.edits_blob)
                database.execute(
                    "INSERT OR IGNORE INTO endings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*place, bool(edits), has_aside, encode(record.author)),
                )
                for edit in edits:
                    path = self._number, *edit.path.rpartition("/")[::2]
                    database.execute(
                        """UPDATE edits SET until = ? WHERE rowid = (
                            SELECT rowid FROM edits WHERE (shelf, parent, name) = (?, ?, ?)
                            ORDER BY since DESC LIMIT 1)""",
                        (version, *path),
                    )
                    entry = edit.entry and encode(
                        msgspec.structs.replace(edit.entry, modified_s=record.time_s)
                    )
                    row = (*path, version, _FOREVER, edit.effect, edit.of_directory, entry)
                    database.execute(_ADD_EDIT, row)

    def ending_sequence(self, key: str) -> int | None:
        query = "SELECT sequence FROM endings WHERE shelf = ? AND key = ?"
        return next((row[0] for row in self.rows(query, key)), None)

    def last_ending(self, through_version: int, before_s: float) -> Position | None:
        query = """SELECT sequence, number, version, time_s FROM endings
                   WHERE shelf = ? AND version <= ? AND time_s < ?
                   ORDER BY version DESC, number DESC LIMIT 1"""
        for sequence, number, version, time_s in self.rows(query, through_version, before_s):
            return Position(sequence=sequence, number=number, version=version, time_s=time_s)
        return None

    def set_aside(self) -> list[tuple[int, Author]]:
        """The sequences of the endings that set changes aside, oldest first."""
        query = "SELECT sequence, author FROM endings WHERE shelf = ? AND set_aside ORDER BY number"
        return [(sequence, _decode_author(author)) for sequence, author in self.rows(query)]

    def commits(self, newest: int, after: int) -> Iterator[CommitHead]:
        """Newest first."""
        query = """SELECT version, time_s, author FROM endings
                   WHERE shelf = ? AND version <= ? AND version > ? AND commits
                   ORDER BY version DESC LIMIT ?"""
        while rows := self.rows(query, newest, after, _PAGE):
            yield from (
                CommitHead(version, time_s, _decode_author(by)) for version, time_s, by in rows
            )
            newest = rows[-1][0] - 1

    def last_change(self, path: str, through: int) -> int | None:
        query = (
            "SELECT max(since) FROM edits WHERE (shelf, parent, name) = (?, ?, ?) AND since <= ?"
        )
        version: int | None = self.rows(query, *path.rpartition("/")[::2], through)[0][0]
        return version

    def edits_between(self, after: int, through: int) -> Iterator[Edit]:
        query = """SELECT parent, name, effect, entry, of_directory FROM edits
                   WHERE shelf = ? AND since > ? AND since <= ? ORDER BY since, rowid"""
        for parent, name, effect, entry, of_directory in self.rows(query, after, through):
            decoded = entry and decode_entry(entry)
            yield Edit(joined(parent, name), Effect(effect), decoded, bool(of_directory))


def joined(parent: str, name: str) -> str:
    return f"{parent}/{name}" if parent else name
