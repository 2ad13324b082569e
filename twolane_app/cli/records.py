"""Commands about what principals did and used."""

import time
from typing import Annotated

import typer

import twolane
from twolane_app.cli.terminal import Json, print_json, print_table

commands = typer.Typer()

Days = Annotated[float | None, typer.Option(min=0, help="Only this far back.")]
Principal = Annotated[str | None, typer.Option(metavar="NAME")]


def _since(days: float | None) -> float:
    return 0 if days is None else time.time() - days * 86400


@commands.command()
def audit(
    principal: Principal = None,
    workspace: Annotated[str | None, typer.Option("--workspace", "-w")] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Or a sandbox.")] = None,
    event: Annotated[
        str | None, typer.Option(help="job, sandbox, commit, refusal, key, secret or gc.")
    ] = None,
    days: Days = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1)] = 100,
    as_json: Json = False,
) -> None:
    """Show the latest jobs, commits, refusals and changes of keys."""
    with twolane.connect_sync() as client:
        entries = client.audit(
            principal=principal,
            workspace=workspace,
            job=job,
            event=event,
            since_s=_since(days),
            limit=limit,
        )
    if as_json:
        print_json(entries)
        return
    rows = (
        [
            *(each.time[:19].replace("T", " "), each.principal, each.event, each.job or ""),
            (each.workspace or "") + (f" v{each.version}" if each.version else ""),
            each.detail,
        ]
        for each in entries
    )
    print_table(["UTC", "principal", "event", "job", "workspace", ""], rows)


@commands.command()
def usage(
    by: Annotated[str, typer.Option(help="principal, workspace or label:NAME.")] = "principal",
    principal: Principal = None,
    days: Days = None,
    as_json: Json = False,
) -> None:
    """Total the CPU time and container time of jobs."""
    with twolane.connect_sync() as client:
        totals = client.usage(by, principal=principal, since_s=_since(days))
    if as_json:
        print_json(totals)
        return
    rows = (
        [
            each.group or "(none)",
            f"{each.jobs:,}",
            f"{each.cpu_ms / 1000:,.3f}",
            f"{each.container_ms / 1000:,.1f}",
        ]
        for each in totals
    )
    print_table([by.rpartition(":")[2], "jobs", "CPU s", "container s"], rows)
