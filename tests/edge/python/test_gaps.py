"""`gaps.json` is true, and the guest covers everything that it lists."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from edge_runtime.python.gaps import ModuleGaps, gaps
from tests.edge.python.container import ask_container
from tests.edge.python.survey import INVENTORY, find_gaps, uncovered
from twolane import Status

pytestmark = pytest.mark.anyio

ASK_ABOUT_THE_MACHINE = (
    "multiprocessing.",
    "concurrent.futures.process",
    "wsgiref.",
    "pydoc",
    "xmlrpc.server",
)
READ_NAMES = """
import importlib, json, sys
name, expected = json.load(sys.stdin)
module = importlib.import_module(name)
for each in expected:
    getattr(module, each)
"""


@pytest.fixture(scope="module")
def found(cache_dir):
    with ThreadPoolExecutor(1) as thread:  # it runs an event loop of its own
        return thread.submit(find_gaps, cache_dir).result()


def test_the_list_of_gaps_covers_what_the_container_has(found):
    names = uncovered(found, gaps())
    if names and found.build != gaps().build:
        pytest.skip(f"The image has another build of Python, which adds {', '.join(names)}")
    assert names == [], "run `python -m tests.edge.python.survey`"


def test_only_a_name_that_is_not_covered_counts_as_drift():
    def with_names(**names):
        return replace(gaps(), names=gaps().names | names)

    listed = with_names(zlib=ModuleGaps(functions=["gone"], constants={"LEVEL": 1}))
    rebuilt = with_names(zlib=ModuleGaps(constants={"LEVEL": 2}, differing=["VERSION"]))
    grown = with_names(zlib=ModuleGaps(functions=["new"]))
    assert uncovered(replace(rebuilt, built_in=[], messages=[]), listed) == []
    assert uncovered(replace(grown, modules=["extra"]), listed) == ["extra", "zlib.new"]


async def test_each_module_of_the_container_is_whole_at_the_edge_or_moves(
    cache_dir, found, lane, run
):
    faults, unlisted = {}, uncovered(found, gaps())  # which are the first test's concern
    for name, members in ask_container(cache_dir, INVENTORY)["modules"].items():
        if members is not None and name not in unlisted:
            # The names that are withheld come last, since the first of them ends the job.
            known = gaps().names.get(name)
            withheld = known.objects + known.differing if known else []
            names = sorted(
                (n for n in members if f"{name}.{n}" not in unlisted), key=withheld.__contains__
            )
            outcome, output = await run(READ_NAMES, stdin=json.dumps([name, names]))
            if lane.gaps("python").lacks_module(name):
                is_right = outcome.status is Status.UNSUPPORTED
            else:
                may_move = name.startswith(ASK_ABOUT_THE_MACHINE) or f"uses {name}." in str(
                    outcome.need
                )
                is_right = outcome.exit_code == 0 or (may_move and outcome.need)
            if not is_right:
                faults[name] = outcome.need or output.stderr[-200:]
    assert not faults, json.dumps(faults, indent=1)
