import json
import re

import pytest

from twolane_app.bench.measurement import Observation, Sample, Series
from twolane_app.bench.page import page_of
from twolane_app.bench.summary import Prices, summarise
from twolane_app.bench.workloads import CROSSING, Workload


def series(lane, *jobs, **usage):
    """Each job is its time and its result, or None for a run that did not complete."""
    return Series(
        [
            Sample(
                number,
                ms,
                Observation(completed=bool(seen), lane=lane, fingerprint=seen or b"", **usage),
            )
            for number, (ms, seen) in enumerate(jobs)
        ]
    )


def test_regret_cost_and_differences():
    measured = {
        "edge": series("edge", (1, b"a"), (1, None), (900, b"x"), edge_cpu_ms=5),
        "heavy": series("heavy", (300, b"a"), (399, b"b"), (600, b"c"), container_ms=500),
        "auto": series("heavy", (2, b"a"), (398, b"b"), (850, b"c")),
    }
    summary = summarise(Workload("w", [{}] * 3), measured, Prices(20, 0.01))
    assert (summary.regret, summary.differing) == (1.25, [3])
    assert (summary.by("edge").incomplete, summary.by("heavy").p50_ms) == (1, 399)
    assert (summary.by("edge").cost_per_1000, summary.by("heavy").cost_per_1000) == (0.1, 5)


def test_the_page_stands_alone_and_a_name_stays_text():
    measured = {
        "edge": series("edge", *[(2.0**n, b"a") for n in range(6)]),
        "heavy": series(None, (1, None)),
    }
    names = "<script>alert(1)</script>", CROSSING
    page = page_of([summarise(Workload(name, [{}] * 6), measured, None) for name in names])
    assert (page.count("<svg"), page.count("<polyline")) == (2, 2)
    assert not re.search("<script|src=|href=", page)


@pytest.mark.slow
def test_bench_compares_a_users_jobs_across_the_lanes(service, tmp_path):
    codes = ["print(1)", "import subprocess; subprocess.run(['true'])"]
    file = tmp_path / "mine.jsonl"
    file.write_text("\n".join(json.dumps({"language": "python", "code": code}) for code in codes))
    ran = service.cli("bench", "--jobs", file, "--rounds", 1, "--rate", 5, "--load", 0.1, "--json")
    (summary,) = json.loads(ran.stdout)
    shares = {each["route"]: (each["edge_share"], each["incomplete"]) for each in summary["routes"]}
    assert shares == {"edge": (1, 1), "heavy": (0, 0), "auto": (0.5, 0)}
    assert (summary["workload"], summary["differing"]) == ("mine", [])
    assert all(
        each["p50_ms"] <= each["p99_ms"] and each["jobs_per_s"] for each in summary["routes"]
    )
