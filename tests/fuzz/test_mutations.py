"""Random edits of each target's seeds: the same few each time, or TWOLANE_FUZZ_RUNS new ones."""

import os
from random import Random

import pytest

from tests.fuzz.targets import TARGETS

_ASKED = int(os.environ.get("TWOLANE_FUZZ_RUNS", 0))

pytestmark = [pytest.mark.anyio, *([pytest.mark.timeout(0)] if _ASKED else [])]


def mutated(target, random):
    data = random.choice(target.seeds)
    for _ in range(random.choice((1, 1, 2, 4))):
        start = random.randint(0, len(data))
        end = start + random.choice((0, 0, 1, 4, 16))
        piece = random.choice((random.choice(target.words), data[start:end], random.randbytes(1)))
        (times,) = random.choices((0, 1, 2, 30, 2000), weights=(10, 70, 10, 8, 2))
        data = data[:start] + piece * times + data[end:]
    return data


@pytest.mark.parametrize("name", TARGETS)
async def test_bad_input_gets_the_documented_answer(name, tmp_path):
    target, random = TARGETS[name], Random(None if _ASKED else name)
    for _ in range(_ASKED or 500):
        try:
            await target.check(data := mutated(target, random))
        except BaseException as fault:  # the time-out of a hang too
            (file := tmp_path / "input").write_bytes(data)
            fault.add_note(f"The input is in {file}: {data[:500]!r}")
            raise
