"""Short inputs that could take minutes or gigabytes. A count of calls stands in for the time."""

import json
import sys
from contextlib import contextmanager

import anyio
import anyio.lowlevel
import pytest

from heavy_runtime.agent import frames
from router.persistence import Persistence
from tests.fuzz import agent_frames as agent
from tests.fuzz.admission import admit
from tests.fuzz.scanners import needs_of
from twolane import RequestError, Status
from workspace.entry import DIRECTORY
from workspace.snapshot import EmptyTree

pytestmark = pytest.mark.anyio

DEEP = "a/" * 1990


@contextmanager
def within_calls(most):
    calls = 0

    def count(_, event, __):
        nonlocal calls
        calls += event == "call"
        assert calls < most

    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(None)


def job(**fields):
    return json.dumps({"language": "python", "code": "", **fields}, ensure_ascii=False).encode()


def said(*parts):
    return b"".join(frames.frame(*each) for each in parts)


async def test_files_may_not_imply_endless_folders():
    with pytest.raises(RequestError, match="10,000 folders"):
        await admit(job(files={f"{number}/{DEEP}f": "" for number in range(10)}))


async def test_a_deep_folder_is_walked_once_for_all_its_files():
    with within_calls(200_000):
        assert await admit(job(files={f"{DEEP}{number}": "" for number in range(50)}))


async def test_a_long_host_is_refused_unread():
    with within_calls(10_000), pytest.raises(RequestError, match="is not a host"):
        await admit(job(allow_hosts=["\ufdfa" * 300_000]))


@pytest.mark.parametrize(
    "line",
    ["import a" + ".a" * 1500, "from a" + ".a" * 90 + " import " + "x," * 1500 + "x"],
    ids=["a long name", "many names"],
)
async def test_dotted_imports_are_scanned_in_few_steps(line):
    with within_calls(200_000):
        assert "imports x, which the edge lacks" in await needs_of(
            "python", f"import x\n{line}".encode()
        )


def test_a_deep_change_is_sifted_in_few_steps():
    changes = {f"{DEEP}d": DIRECTORY}
    with within_calls(100_000):
        assert Persistence(["**/__pycache__"]).sift(changes, EmptyTree()) == (changes, {})


async def test_directories_that_an_agent_only_implies_count_as_changes(monkeypatch):
    monkeypatch.setattr("heavy_runtime.change_collector._MOST_LIST_BYTES", 1 << 20)
    script = said(agent.STARTED, agent.ENDED, agent.entry(f"{DEEP}f".encode()), agent.COLLECTED)
    outcome = await agent.outcome_of(agent.Container(script))
    assert (outcome.status, outcome.error.code) == (Status.DISK_EXCEEDED, "too_many_changes")


async def test_an_agent_that_stops_reading_cannot_pile_up_connections():
    class Deaf(agent.Container):
        has_started = False

        async def send(self, data):
            if self.has_started:
                await anyio.sleep_forever()
            return len(data)

        async def receive(self):
            self.has_started = True
            for _ in range(5):  # for the last connection to end
                await anyio.lowlevel.checkpoint()
            return next(script, b"")

    def connection(number):
        return said(*(agent.in_tunnel(kind, number) for kind in (frames.OPENED, frames.CLOSED)))

    script = iter([said(agent.STARTED), *map(connection, range(1000))])
    outcome = await agent.outcome_of(Deaf(b""))
    assert "has stopped reading" in outcome.error.message
