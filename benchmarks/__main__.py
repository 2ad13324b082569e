"""`python -m benchmarks [SUITE ...]`. Each figure is measured beside its yardstick, in one run."""

import importlib
import sys

from twolane_app.cli.terminal import print_table, report
from twolane_app.process_setup import run_process

_SUITES = ("rivals", "routing", "edge", "heavy", "workspaces", "sandboxes", "load")


async def _rows(suite: str) -> list[list[str]]:
    rows = []
    async for target in importlib.import_module(f"benchmarks.{suite}").targets():
        report("  ".join(target.row))
        rows.append(target.row)
    return rows


for name in sys.argv[1:] or _SUITES:
    print_table([name, "value", "target", "", "from"], run_process(_rows, name))
