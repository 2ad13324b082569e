"""A benchmark as one self-contained web page."""

import os
import platform
from html import escape
from pathlib import Path
from string import Template

from twolane_app.bench.plots import crossing_plot, latency_plot
from twolane_app.bench.summary import Summary
from twolane_app.bench.tables import notes_on, table_of
from twolane_app.bench.workloads import CROSSING, CROSSING_MS


def page_of(summaries: list[Summary]) -> str:
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))
    machine = f"Measured from {platform.system()} on {platform.machine()}, {os.cpu_count()} cores."
    return template.substitute(
        machine=escape(machine), sections="\n".join(map(_section, summaries))
    )


def _section(summary: Summary) -> str:
    is_crossing = summary.workload == CROSSING
    plot = crossing_plot(summary, CROSSING_MS) if is_crossing else latency_plot(summary)
    headings, rows = table_of(summary)
    table = _row("th", headings) + "".join(_row("td", row) for row in rows)
    notes = "".join(f"<p>{escape(note)}</p>" for note in notes_on(summary))
    heading = f"<h2>{escape(summary.workload)}</h2>"
    return f'{heading}{plot}<div class="table"><table>{table}</table></div>{notes}'


def _row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
