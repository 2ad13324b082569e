"""Whatever an agent sends, the host ends with an outcome and takes nothing that it should not."""

import json

import pytest

from heavy_runtime.agent import frames
from heavy_runtime.agent.frames import frame
from heavy_runtime.agent_link import AgentLink
from heavy_runtime.checkout import Checkout
from heavy_runtime.container import Model
from heavy_runtime.execution import Execution
from router.persistence import Persistence
from tests.support.attempts import attempt_for
from twolane import Status

pytestmark = pytest.mark.anyio


class ScriptedContainer:
    """Says what it is given to say, a few bytes at a time, and then ends."""

    last_errors = ""

    model = Model(image="scripted", image_id="scripted")
    version = None
    doubtful = ()

    def __init__(self, said, checkout):
        self.checkout = checkout
        self._pieces = (said[start : start + 7] for start in range(0, len(said), 7))
        self.link = AgentLink(self)

    async def send(self, data):
        return len(data)

    async def receive(self):
        return next(self._pieces, b"")

    async def written_bytes(self):
        return 0

    async def ran_out_of_memory(self):
        return False


def ended(**fields):
    numbers = ("exit_code", "wall_ms", "cpu_ms", "peak_memory_bytes", "grown_bytes", "total_bytes")
    flags = ("killed_for_memory", "lacked_processes", "changed_cache")
    report = dict.fromkeys(numbers, 0) | dict.fromkeys(flags, False) | fields
    return frame(frames.ENDED, json.dumps(report).encode())


def entry(path, size=0, kind=frames.FILE):
    return frame(frames.ENTRY, frames.ENTRY_HEADER.pack(kind, False, size, 0) + path)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path, {})


@pytest.fixture
def outcome_of(store, checkout):
    async def outcome_of(said):
        script = frame(frames.DONE) + frame(frames.STARTED) + said + frame(frames.COLLECTED)
        attempt = await attempt_for(store, "shell", "true", budget={"write_bytes": 1000})
        attempt.persistence, attempt.updates_cache = Persistence(cached=["**/.venv"]), True
        return await Execution(ScriptedContainer(script, checkout), attempt).run()

    return outcome_of


BROKEN = {
    "an unknown frame": frame(200),
    "a frame out of turn": entry(b"early"),
    "an enormous frame": frames.HEADER.pack(frames.STDOUT, 2**32 - 1),
    "half a frame": frames.HEADER.pack(frames.STDOUT, 100),
    "a report that is not JSON": frame(frames.ENDED, b"\xff{"),
    "a deeply nested report": frame(frames.ENDED, b'{"x":' + b"[" * 100_000),
    "negative usage": ended(cpu_ms=-1),
    "an impossible exit code": ended(exit_code=2**70),
    "a second start": frame(frames.STARTED),
    "a manifest after the start": frame(frames.MANIFEST, b"forged"),
    "half a measurement": frame(frames.MEASURED, b"x"),
    "endless ignored paths": frame(frames.IGNORED, b"a") * 51 + ended(),
    "half an entry": ended() + frame(frames.ENTRY, b"x"),
    "an unknown kind of entry": ended() + entry(b"a", kind=9),
    "more than the limit": ended() + entry(b"a", 1001) + frame(frames.DATA, b"x" * 1001),
    "more than announced": ended() + entry(b"a", 1) + frame(frames.DATA, b"xx"),
    "less than announced": ended() + entry(b"a", 2) + frame(frames.DATA, b"x"),
    "an empty link": ended() + entry(b"a", kind=frames.SYMLINK),
    "removal of the root": ended() + frame(frames.REMOVED),
    "a second spelling": ended() + entry(b"a//b"),
}


@pytest.mark.parametrize("said", BROKEN.values(), ids=BROKEN)
async def test_a_broken_protocol_loses_the_container(outcome_of, said):
    outcome = await outcome_of(said)
    assert (outcome.status, outcome.changes) == (Status.FAILED, {})
    assert outcome.error.code == "container_lost"


@pytest.mark.parametrize("path", [b"../up", b"/absolute", b"a\0b", b"n" * 256])
async def test_a_path_outside_the_rules_is_left_out(outcome_of, path):
    outcome = await outcome_of(ended() + entry(path) + frame(frames.REMOVED, path) + entry(b"ok"))
    assert (list(outcome.changes), outcome.error.code) == (["ok"], "invalid_path")


async def test_the_list_of_changes_is_bounded(outcome_of, monkeypatch):
    monkeypatch.setattr("heavy_runtime.change_collector._MOST_LIST_BYTES", 2000)
    outcome = await outcome_of(ended() + b"".join(entry(b"%d" % n) for n in range(20)))
    assert (outcome.status, outcome.changes) == (Status.DISK_EXCEEDED, {})
    assert outcome.error.code == "too_many_changes"


async def test_only_what_the_profile_caches_can_be_claimed_as_cached(outcome_of, checkout):
    claims = (b"src", b"../.venv", b"a//.venv", b"\xff/.venv", b"", b".venv")
    outcome = await outcome_of(b"".join(frame(frames.CACHED, each) for each in claims) + ended())
    assert (outcome.uncommitted, checkout.cache.paths) == ({".venv": "cached"}, [".venv"])
