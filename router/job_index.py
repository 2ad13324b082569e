"""A searchable summary of the kept jobs, in a private SQLite database.

It is a cache of their streams, and reads them only when asked, so that running a job pays nothing
for it. It reads the newest first, so that a first page does not wait for the rest.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from typing import Any, Literal, TypeAlias

import anyio
import anyio.to_thread
import msgspec

from router.accepted import Accepted
from router.admission import parse_job
from router.principal import Principal
from twolane import Job, RequestError, Result
from workspace.stream import Message

_Table: TypeAlias = Literal["jobs", "results"]
Tables: TypeAlias = tuple[_Table, ...]

BOTH: Tables = ("jobs", "results")

# Pieces grow, since the server sends far beyond the end of each before it can be stopped.
_FIRST_PIECE, _LARGEST_PIECE = 250, 16_000
_SEARCHED_CHARACTERS = 2000  # of a program
_PREVIEW_CHARACTERS = 120
_SCHEMA = """
    PRAGMA journal_mode = MEMORY;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -40000;  -- KiB
    CREATE TABLE jobs (
        principal, id, sequence, time_s, language, workspace, labels, preview, words,
        PRIMARY KEY (principal, id)
    );
    CREATE TABLE results (
        principal, id, sequence, time_s, status, lane, latency_ms, cpu_ms, container_ms, words,
        PRIMARY KEY (principal, id)
    );
    CREATE INDEX jobs_in_order ON jobs (time_s);
    CREATE INDEX results_in_order ON results (
        time_s, principal, lane, status, latency_ms, cpu_ms, container_ms
    );
"""
_decode_result = msgspec.json.Decoder(Result).decode


class _Reader:
    """What is left to read of one stream."""

    def __init__(self, principal: Principal, table: _Table) -> None:
        self.principal, self.table = principal, table
        self.stream = principal.jobs if table == "jobs" else principal.results
        self.unread: list[range] = []  # oldest first
        self.known = range(0)
        self.piece = _FIRST_PIECE


class JobIndex:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._one_thread = anyio.CapacityLimiter(1)
        self._reading = anyio.Lock()
        self._readers: dict[tuple[str, _Table], _Reader] = {}

    async def rows(self, query: str, *parameters: Any) -> list[Any]:
        return await self._using(lambda: self._database.execute(query, parameters))

    async def look(self, principals: Iterable[Principal]) -> None:
        """Note what has come and gone, and read the newest piece of it."""
        readers = self._readers_of(principals)
        async with self._reading:
            arrivals = await asyncio.gather(*map(self._note_changes, readers))
            for reader, has_new in zip(readers, arrivals, strict=True):
                if has_new:
                    await self._read_piece(reader, _FIRST_PIECE)

    async def read_on(self, principals: Iterable[Principal], tables: Tables) -> None:
        """One more piece of each stream. It is safe to cancel."""
        for reader in self._readers_of(principals, tables):
            async with self._reading:
                if reader.unread:
                    reader.piece = min(4 * reader.piece, _LARGEST_PIECE)
                    await self._read_piece(reader, reader.piece)

    def unread(self, principals: Iterable[Principal]) -> int:
        """About how many jobs."""
        readers = self._readers_of(principals)
        return -(-sum(len(span) for each in readers for span in each.unread) // 2)

    async def whole_since_s(self, principals: Iterable[Principal], tables: Tables) -> float:
        """The time after which nothing that was there at the last look is missing."""
        since_s = 0.0
        for reader in self._readers_of(principals, tables):
            if reader.unread and (newest := await reader.stream.first_from(reader.unread[-1][-1])):
                since_s = max(since_s, newest.time.timestamp())
        return since_s

    async def _using(self, statement: Callable[[], sqlite3.Cursor]) -> list[Any]:
        def transact() -> list[Any]:
            with self._database:
                return statement().fetchall()

        return await anyio.to_thread.run_sync(transact, limiter=self._one_thread)

    def _readers_of(self, principals: Iterable[Principal], tables: Tables = BOTH) -> list[_Reader]:
        return [
            self._readers.setdefault((each.name, table), _Reader(each, table))
            for each in principals
            for table in tables
        ]

    async def _note_changes(self, reader: _Reader) -> bool:
        state = await reader.stream.state()
        before, first = reader.known, max(state.first_seq, 1)
        if before and first > before.start:
            dropping = f"DELETE FROM {reader.table} WHERE principal = ? AND sequence < ?"
            await self.rows(dropping, reader.principal.name, first)
        reader.known = range(first, max(state.last_seq + 1, before.stop))
        spans = [*reader.unread, range(before.stop, reader.known.stop)]
        reader.unread = [kept for it in spans if (kept := range(max(it.start, first), it.stop))]
        return bool(reader.known) and reader.known.stop > before.stop

    async def _read_piece(self, reader: _Reader, size: int) -> None:
        older, piece = reader.unread[-1][:-size], reader.unread[-1][-size:]
        row_of = _job_row if reader.table == "jobs" else _result_row
        async with aclosing(reader.stream.replay(">", piece[0], piece[-1])) as stored:
            rows = [row_of(reader.principal, message) async for message in stored]
        if rows:
            adding = f"REPLACE INTO {reader.table} VALUES ({', '.join('?' * len(rows[0]))})"
            await self._using(lambda: self._database.executemany(adding, rows))
        reader.unread[-1:] = [older] if older else []


def _job_row(principal: Principal, message: Message) -> tuple[object, ...]:
    accepted, job = Accepted.stored_as(principal, message), None
    with suppress(RequestError):  # malformed, or so large that it came as a blob
        job = parse_job(accepted.data, accepted.id)
    start = principal.name, accepted.id, message.seq, accepted.time_s
    if job is None:
        return *start, None, None, b"{}", "", accepted.id.casefold()
    program = _program_of(job)
    words = [accepted.id, job.language, job.workspace or "", *_pairs(job.labels), program]
    preview = " ".join(program.split())[:_PREVIEW_CHARACTERS]
    labels = msgspec.json.encode(job.labels)
    return *start, job.language, job.workspace, labels, preview, "\n".join(words).casefold()


def _result_row(principal: Principal, message: Message) -> tuple[object, ...]:
    result = _decode_result(message.data)
    error = result.error
    words = [result.route.reason, *((error.code, error.message[:500]) if error else ())]
    start = principal.name, result.id, message.seq, message.time.timestamp()
    return *start, *ending_of(result), result.usage.container_ms, "\n".join(words).casefold()


def ending_of(result: Result) -> tuple[str, str | None, float, float]:
    """Its status, lane, latency and CPU time."""
    usage = result.usage
    return result.status.value, result.lane, usage.queue_ms + usage.wall_ms, usage.cpu_ms


def _program_of(job: Job) -> str:
    return job.file or ("" if job.language == "wasm" else (job.code or "")[:_SEARCHED_CHARACTERS])


def _pairs(labels: dict[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in labels.items()]
