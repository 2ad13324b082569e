"""A benchmark's figures as rows of text, for the terminal and the page alike."""

from twolane_app.bench.summary import Figures, Summary

_HEADINGS = ["route", "p50 ms", "p95 ms", "p99 ms", "jobs/s", "CPU ms", "container ms", "at edge"]
_JOBS_NAMED = 12


def table_of(summary: Summary) -> tuple[list[str], list[list[str]]]:
    priced = any(each.cost_per_1000 is not None for each in summary.routes)
    rows = [_cells(each) + [number(each.cost_per_1000)] * priced for each in summary.routes]
    return _HEADINGS + ["cost of 1,000"] * priced, rows


def notes_on(summary: Summary) -> list[str]:
    notes = [
        f"{each.incomplete} of {each.jobs} runs by {each.route} did not complete and are left out. "
        f"{each.first_error or ''}"
        for each in summary.routes
        if each.incomplete
    ]
    if summary.regret is not None:
        differing = _listed(summary.differing) or "none"
        notes.append(
            f"Regret {summary.regret:.2f}. Results that differ between lanes: {differing}."
        )
    if summary.unsteady:
        notes.append(f"Not compared, as they vary from run to run: {_listed(summary.unsteady)}.")
    return notes


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cells(figures: Figures) -> list[str]:
    times = figures.p50_ms, figures.p95_ms, figures.p99_ms
    usage = figures.jobs_per_s, figures.cpu_ms, figures.container_ms
    share = "-" if figures.edge_share is None else f"{figures.edge_share:.0%}"
    return [figures.route, *map(number, (*times, *usage)), share]


def _listed(jobs: list[int]) -> str:
    more = f" and {len(jobs) - _JOBS_NAMED} more" if len(jobs) > _JOBS_NAMED else ""
    return ", ".join(f"job {job}" for job in jobs[:_JOBS_NAMED]) + more
