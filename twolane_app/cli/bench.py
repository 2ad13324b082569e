"""`twolane bench`."""

from typing import Annotated

import typer

from twolane_app.cli.terminal import Json, print_json, print_table

commands = typer.Typer()


@commands.command()
def bench(
    runs: Annotated[int, typer.Option(min=1, help="Of each job, in each lane.")] = 30,
    as_json: Json = False,
) -> None:
    """Time tiny jobs in each lane, from publish to result, beside a cold `docker run`."""
    from twolane_app.bench.latency import measure
    from twolane_app.process_setup import run_process

    rows = run_process(measure, runs)
    if as_json:
        print_json(rows)
    else:
        cells = (
            [row.language, row.route, f"{row.p50_ms:.1f}", f"{row.p99_ms:.1f}"] for row in rows
        )
        print_table(["language", "route", "p50 ms", "p99 ms"], cells)
