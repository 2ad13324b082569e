"""`twolane bench`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from twolane import RequestError
from twolane_app.bench import workloads
from twolane_app.bench.measurement import LANES, Plan
from twolane_app.bench.summary import Prices, Summary
from twolane_app.bench.tables import notes_on, table_of
from twolane_app.bench.workloads import Workload
from twolane_app.cli.job_file import job_lines
from twolane_app.cli.terminal import Json, as_text, choices, print_json, print_table, progress_bar

commands = typer.Typer()


@commands.command()
def bench(
    workload: Annotated[
        str | None, typer.Option(help=f"Any of {','.join(workloads.NAMES)}. By default, all.")
    ] = None,
    jobs: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Your own jobs, as JSON Lines.")
    ] = None,
    lanes: Annotated[str, typer.Option()] = ",".join(LANES),
    rounds: Annotated[int, typer.Option(min=1, help="Passes over the jobs by each route.")] = 3,
    rate: Annotated[
        float | None, typer.Option(min=0.01, help="Offer this many jobs a second, not one by one.")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="At most, for throughput.")] = 32,
    load: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Of each round, for throughput.")
    ] = 1,
    cpu_price: Annotated[
        float | None, typer.Option(min=0, help="Of a million edge CPU ms.")
    ] = None,
    container_price: Annotated[
        float | None, typer.Option(min=0, help="Of a container second.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--nats", metavar="URL", help="Measure this service, not a new one."),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with plots.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the same jobs at the edge, in containers and under auto, and compare."""
    from twolane_app.bench.harness import Benchmark
    from twolane_app.bench.page import page_of
    from twolane_app.process_setup import run_process

    if (cpu_price is None) != (container_price is None):
        raise RequestError("invalid_option", "Give both --cpu-price and --container-price.")
    if html:
        html.touch()  # rather than fail after the whole run
    by_default = [] if jobs else list(workloads.NAMES)
    benchmark = Benchmark(
        url=url,
        built_in=choices("--workload", workload, workloads.NAMES) if workload else by_default,
        own=[read_workload(file) for file in jobs or []],
        lanes=tuple(choices("--lanes", lanes, LANES)),
        plan=Plan(rounds=rounds, rate=rate, concurrency=concurrency, load_s=load),
        prices=None if cpu_price is None else Prices(cpu_price, container_price or 0),
    )
    with progress_bar() as progress:
        bar = progress.add_task("Starting", total=1)
        summaries = run_process(
            benchmark.run, lambda name, step: progress.update(bar, description=name, advance=step)
        )
    if as_json:
        print_json(summaries)
    else:
        print_summaries(summaries)
    if html:
        html.write_text(page_of(summaries), "utf-8")


def read_workload(file: Path) -> Workload:
    jobs = []
    with file.open("rb") as lines:
        for line in job_lines(lines):
            try:
                jobs.append(msgspec.json.decode(line, type=dict[str, Any]))
            except (ValueError, RecursionError) as error:
                raise RequestError(
                    "invalid_json", f"Job {len(jobs) + 1} of {file}: {error}."
                ) from None
    if not jobs:
        raise RequestError("invalid_option", f"{file} holds no jobs.")
    return Workload(file.stem, jobs)


def print_summaries(summaries: list[Summary]) -> None:
    for summary in summaries:
        typer.secho(as_text(summary.workload), bold=True)
        print_table(*table_of(summary))
        sys.stdout.write("".join(f"{as_text(note)}\n" for note in notes_on(summary)) + "\n")
