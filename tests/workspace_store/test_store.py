import asyncio
import math
import random
import time

import pytest

from tests.support.attempts import commit, entry_of
from tests.support.service import new_name
from twolane import RequestError, ServiceError
from twolane._connection import open_connection
from workspace.entry import CHUNK_BYTES, DIRECTORY, INLINE_BYTES, Kind, Reads
from workspace.pruning import prune
from workspace.record import Author, Record, encode
from workspace.store import Store
from workspace.workspace import Clash, Ending

pytestmark = pytest.mark.anyio


@pytest.fixture
async def other(nats_url):
    """The same workspaces, as another process sees them."""
    connection = await open_connection(nats_url, "other")
    yield Store(connection)
    await connection.close()


async def bid(store, name, base, changes, key=None, **fields):
    entries = {path: await entry_of(store, value) for path, value in changes.items()}
    edits = await store.workspace(name).edits_for(entries, base.base)
    return await store.workspace(name).end(
        Ending(
            key=key or new_name(),
            author=Author("t"),
            base_version=base.version,
            edits=edits,
            **fields,
        )
    )


def contents(snapshot):
    return {
        path: None if entry.kind is Kind.DIRECTORY else entry.content.inline.decode()
        for path, entry in snapshot.walk()
    }


@pytest.mark.parametrize("seed", range(3))
async def test_every_version_matches_a_model_in_any_process(store, other, seed):
    chance, name, models = random.Random(seed), new_name(), [{}]
    for _ in range(80):
        path = "/".join(chance.choices("abc", k=chance.randint(1, 3)))
        text = chance.choice(["1", "2", None])
        model = {p: t for p, t in models[-1].items() if not f"{p}/".startswith(f"{path}/")}
        if text:
            model |= dict.fromkeys(path[:end] for end in range(1, len(path), 2)) | {path: text}
        snapshot = await commit(store, name, {path: text})
        models += [model] * (model != models[-1])
        assert (snapshot.version, contents(snapshot)) == (len(models) - 1, model)
    for version, model in reversed(list(enumerate(models))):
        snapshot = await other.snapshot(name, version)
        assert contents(snapshot) == model
        differing = {p for p in {*model, *models[9]} if model.get(p, 0) != models[9].get(p, 0)}
        assert differing <= snapshot.base.changes_since(9).keys()


@pytest.mark.parametrize(
    ("theirs", "mine", "reads", "clashes"),
    [
        ({"d/a": "same"}, {"d/a": "same"}, Reads(), True),
        ({"d/a": "1"}, {"d/b": "2"}, Reads(), False),
        ({"d": None}, {"d/b": "2"}, Reads(), True),
        ({"d/b": "1"}, {"d": None}, Reads(), True),
        ({"d/b": "1"}, {"d": "now a file"}, Reads(), True),
        ({"n": "a file"}, {"n/x": "2"}, Reads(), True),
        ({"n/x": "1"}, {"n/y": "2"}, Reads({"n"}), False),
        ({"n": DIRECTORY}, {"n": "a file"}, Reads(), True),
        ({"d/a": "1"}, {"z": "2"}, Reads({"d/a"}), True),
        ({"absent": "1"}, {"z": "2"}, Reads({"absent"}), True),
        ({"d/b": "1"}, {"z": "2"}, Reads(listings={"d"}), True),
        ({"d/a": "1"}, {"z": "2"}, Reads(listings={"d"}), False),
        ({"d/a": "1"}, {}, Reads({"d/a"}), False),
    ],
)
async def test_what_clashes(store, other, theirs, mine, reads, clashes):
    name = new_name()
    base = await commit(store, name, {"d/a": "0"})
    await commit(other, name, theirs)
    assert isinstance(await bid(store, name, base, mine, reads=reads), Clash) == clashes


async def test_of_two_bids_under_one_key_one_is_stored(store, other):
    name = new_name()
    for number in range(20):
        bids = [
            bid(
                each,
                name,
                await each.snapshot(name),
                {f"{number}-{who}": "x"},
                str(number),
                note=who,
            )
            for each, who in ((store, b"a"), (other, b"b"))
        ]
        first, second = await asyncio.gather(*bids)
        assert first == second
        assert first.commit.version == number + 1


async def test_a_writer_that_can_wait_gives_way_to_the_holder_of_a_turn(store, other):
    name = new_name()
    base = await store.snapshot(name)
    async with other.workspace(name).turns.queue("slow", ["n"]) as turn:
        await turn
        async with other.workspace(name).turns.queue("unrelated", ["o"]) as beside:
            await beside
        assert await bid(store, name, base, {"n": "1"}, can_wait=True) == Clash(["n"])
        assert (await bid(store, name, base, {"m": "1"}, can_wait=True)).commit
    await store.snapshot(name)
    assert (await bid(store, name, base, {"n": "1"}, can_wait=True)).commit


async def test_a_long_list_of_edits_reaches_other_processes(store, other):
    name = new_name()
    await commit(store, name, {f"d/{number}": str(number) for number in range(5000)})
    assert len((await other.snapshot(name)).children("d")) == 5000


@pytest.mark.parametrize(
    "size", [0, INLINE_BYTES, INLINE_BYTES + 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1]
)
async def test_equal_bytes_give_equal_contents_however_they_come(store, other, size):
    data = random.Random(size).randbytes(size)

    async def in_pieces():
        for start in range(0, size, 1000):
            yield data[start : start + 1000]

    content = await store.blobs.write(data)
    assert await store.blobs.write(in_pieces()) == content
    assert await other.blobs.read(content) == data


async def test_a_damaged_chunk_is_noticed(store, other):
    content = await store.blobs.write(new_name().encode() * 1000)
    await store.blobs.chunks.append(f"_twolane.v1.blobs.{content.chunks[0].hex()}", b"damaged")
    with pytest.raises(ServiceError, match="damaged"):
        await other.blobs.read(content)


async def test_a_record_from_a_newer_release_is_refused_and_not_misread(store):
    name = new_name()
    record = Record(format=99, previous=0, number=1, version=0, time_s=0, key="k")
    await store.blobs.chunks.append(f"_twolane.v1.log.{name}", encode(record))
    with pytest.raises(ServiceError, match="Upgrade"):
        await store.snapshot(name)


async def test_a_process_that_fell_behind_the_floor_carries_on(store, other):
    name = new_name()
    stale = await commit(other, name, {"old": "1", "kept": "1"})
    for number in range(12):
        await commit(store, name, {"old": None, "n": str(number)})
    assert await prune(store.workspace(name).log, 11, math.inf) == 11
    assert isinstance(await bid(other, name, stale, {"x": "1"}), Clash)
    fresh = await commit(other, name, {"y": "1"})
    assert (fresh.version, contents(fresh)) == (14, {"kept": "1", "n": "11", "y": "1"})
    assert fresh.base.changes_since(1)["old"] is None
    assert contents(await other.snapshot(name, 11))["n"] == "9"
    with pytest.raises(RequestError, match="11 to 14"):
        await other.snapshot(name, 10)


async def test_a_job_whose_ending_was_dropped_does_not_commit_again(store, other):
    name, accepted_s = new_name(), time.time()
    await bid(store, name, await store.snapshot(name), {"f": "1"}, "job")
    await prune(store.workspace(name).log, 1, math.inf)

    async def has_result():
        return True

    again = {"since_s": accepted_s, "has_ended": has_result}
    assert (
        await bid(other, name, await other.snapshot(name), {"g": "1"}, "job", **again)
    ).commit is None
    assert (await store.snapshot(name)).version == 1


async def test_a_new_process_starts_from_a_checkpoint_and_reads_further_back_if_it_must(
    store, other, monkeypatch
):
    for module in ("log", "workspace"):
        monkeypatch.setattr(f"workspace.{module}.CHECKPOINT_EVERY", 10)
    name, accepted_s = new_name(), time.time()
    first = await bid(store, name, await store.snapshot(name), {"f": "first"}, "job")
    for number in range(24):
        await commit(store, name, {"n": str(number)})
    snapshot = await other.snapshot(name)
    assert (contents(snapshot), other.workspace(name).log.start.version) == (
        {"f": "first", "n": "23"},
        20,
    )
    assert await bid(other, name, snapshot, {"g": "1"}, "job", since_s=accepted_s) == first
    assert contents(await other.snapshot(name, 3))["n"] == "1"


async def test_a_directory_that_is_made_again_is_no_news_to_a_job_that_saw_it(store):
    name = new_name()
    empty = await store.snapshot(name)
    saw_it = await commit(store, name, {"out/a": "1"})
    await bid(store, name, empty, {"out/b": "1"})
    ended = await bid(store, name, saw_it, {"out/c": "1"}, reads=Reads(paths={"out"}))
    assert ended.commit.version == 3


async def test_an_ack_that_the_cluster_does_not_bear_out_is_not_trusted(store, other, monkeypatch):
    name = new_name()
    base, stream = await commit(store, name, {"a": "1"}), store.workspace(name).log.backing.stream

    async def acknowledge_in_a_rivals_place(subject, data, after):
        del stream.append
        await commit(other, name, {"rival": "2"})
        return (await stream.last(subject)).seq

    monkeypatch.setattr(type(stream), "is_in_cluster", True)
    stream.append = acknowledge_in_a_rivals_place
    assert (await bid(store, name, base, {"mine": "3"})).commit.version == 3
    assert contents(await other.snapshot(name, None)) == {"a": "1", "rival": "2", "mine": "3"}
