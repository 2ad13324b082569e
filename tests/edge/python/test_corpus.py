"""Public programs, which are kept outside the repository."""

import json
from pathlib import Path

import pytest

from twolane import Status

CORPUS = Path(__file__).parents[4] / "shared" / "corpus"
MOVED = (Status.UNSUPPORTED, Status.OUT_OF_MEMORY)

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not CORPUS.exists(), reason="no corpus")]


def programs(name):
    jobs = map(json.loads, (CORPUS / f"{name}.jsonl").read_text().splitlines())
    return [job for job in jobs if job["language"] == "python"]


@pytest.mark.parametrize(
    ("name", "staying"), [("humaneval-python", 160), ("bigcodebench-stdlib", 110)]
)
async def test_programs_pass_or_move(run, name, staying):
    endings = [await run(job["code"]) for job in programs(name)]
    stayed = [(outcome, output) for outcome, output in endings if outcome.status not in MOVED]
    assert [output.stderr for outcome, output in stayed if outcome.exit_code != 0] == []
    assert all(output.stdout.endswith("PASS\n") for _, output in stayed)
    assert len(stayed) >= staying


async def test_probes_match_or_move(run):
    for probe in programs("probes"):
        outcome, output = await run(probe["code"], files=probe["files"], stdin=probe["stdin"])
        may_move = probe["remedy"] == "detect and move"
        if probe["remedy"] != "document" and not (may_move and outcome.status in MOVED):
            expected = probe["stdout"], probe["exit_code"]
            assert (output.stdout, outcome.exit_code) == expected, probe["name"]
