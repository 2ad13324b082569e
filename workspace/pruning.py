"""Drops the start of a workspace's log, and puts a checkpoint in its place."""

import time

from workspace.checkpoints import Position
from workspace.log import Log
from workspace.record import Floor, Record
from workspace.stream import Taken
from workspace.version import Version

_SET_ASIDE_KEPT_S = 7 * 86400


async def prune(log: Log, through_version: int, before_s: float, *, deleting: bool = False) -> int:
    """Keeps that version itself, and every record since that time. Returns the commits dropped."""
    await log.refresh(whole=True)
    cut, earlier = log.shelf.last_ending(through_version, before_s), log.floor
    if cut is None or cut.number <= earlier.number:
        return 0
    tree, checkpoints = Version(log.shelf, cut.version), log.backing.checkpoints
    cached, set_aside = (
        ([], []) if deleting else (sorted(log.cached), await _still_wanted(log, cut))
    )
    await checkpoints.write(log.name, "floor", cut, tree, cached, set_aside)
    # In this order, so that a reader who learns of the floor finds its checkpoint.
    await _announce(log, cut, deleting=deleting)
    await checkpoints.remove(log.name, "recent")
    await log.backing.stream.purge(subject=log.subject, before=cut.sequence + 1)
    return cut.version - earlier.version


async def set_aside_records(log: Log) -> list[Record]:
    """Oldest first. The log must be whole."""
    floor = await log.backing.checkpoints.read(log.name, "floor")
    carried = (await log.backing.checkpoints.contents_of(floor)).set_aside if floor else []
    kept = [await log.record_at(sequence) for sequence, _ in log.shelf.set_aside()]
    return list({record.number: record for record in (*carried, *kept) if record}.values())


async def _still_wanted(log: Log, cut: Position) -> list[Record]:
    since_s = time.time() - _SET_ASIDE_KEPT_S
    records = await set_aside_records(log)
    return [each for each in records if each.number <= cut.number and each.time_s > since_s]


async def _announce(log: Log, cut: Position, *, deleting: bool) -> None:
    async with log.lock:
        while log.floor.number < cut.number:
            deleted_at = cut.number if deleting else log.floor.deleted_at
            stays_deleted = log.floor.is_deletion and cut.version == log.floor.version
            floor = Floor(
                cut.number, cut.version, cut.time_s, deleted_at, deleting or stays_deleted
            )
            try:
                await log.append("floor", [], floor=floor)
            except Taken:
                await log.catch_up()
