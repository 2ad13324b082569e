"""Commands about what has happened, and about keeping it safe."""

import time
from pathlib import Path
from typing import Annotated

import typer

import twolane
from twolane._home import Home
from twolane._job import LaneName
from twolane_app.cli.terminal import Json, print_json, print_table

commands = typer.Typer()

Days = Annotated[float | None, typer.Option(min=0, help="Only this far back.")]
Principal = Annotated[str | None, typer.Option(metavar="NAME")]


def _since(days: float | None) -> float:
    return 0 if days is None else time.time() - days * 86400


@commands.command()
def jobs(
    words: Annotated[
        list[str] | None, typer.Argument(help="To find in ids, labels, code and errors.")
    ] = None,
    status: Annotated[str | None, typer.Option(help="Such as failed, or unfinished.")] = None,
    lane: Annotated[LaneName | None, typer.Option(case_sensitive=False)] = None,
    workspace: Annotated[str | None, typer.Option("--workspace", "-w")] = None,
    principal: Annotated[
        str | None, typer.Option(metavar="NAME", help="For admin: whose jobs, or * for all.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=1000)] = 20,
    as_json: Json = False,
) -> None:
    """List the latest jobs, or search them."""
    with twolane.connect_sync() as client:
        found = client.jobs(
            " ".join(words or ()),
            status=status and status.lower(),
            lane=lane,
            workspace=workspace,
            principal=principal,
            limit=limit,
        )
    if as_json:
        print_json(found)
        return
    rows = (
        [
            time.strftime("%F %T", time.gmtime(each.accepted_s)),
            f"{each.principal}/{each.id}" if principal else each.id,
            *(each.status.value, each.lane or "", each.workspace or "", each.preview[:50]),
        ]
        for each in found
    )
    print_table(["UTC", "job", "status", "lane", "workspace", "program"], rows)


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


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The tar file to write.")]) -> None:
    """Save all state. A running service pauses while it is copied."""
    from twolane_app.backup import back_up

    back_up(Home(), file)
    print(f"{file} holds all state, keys and secrets included.")


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A backup.")]) -> None:
    """Fill a new home from a backup."""
    from twolane_app import backup

    for kept in backup.restore(home := Home(), file):
        print(f"The backup has its own {kept.stem}. The one that was here is now {kept}.")
    print(f"{home.path} is restored.")
