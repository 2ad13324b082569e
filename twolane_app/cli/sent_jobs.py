"""Commands about jobs that have been sent."""

import sys
import time
from typing import Annotated

import typer

import twolane
from twolane import Status
from twolane._job import LaneName
from twolane_app.cli.echo import STREAMS
from twolane_app.cli.terminal import Json, pairs, print_json, print_table

commands = typer.Typer()

_FOLLOW_EVERY_S = 0.2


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
def logs(
    job_id: Annotated[str, typer.Argument(metavar="ID")],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until it ends.")] = False,
) -> None:
    """Print a job's output: all that is kept, or so far."""
    offsets = dict.fromkeys(STREAMS, 0)
    with twolane.connect_sync() as client:
        while True:
            ended = not follow or client.status(job_id).ended
            for name in STREAMS:
                data = client.logs(job_id, name, offset=offsets[name])
                offsets[name] += getattr(sys, name).buffer.write(data)
                getattr(sys, name).flush()
            if ended:
                return
            time.sleep(_FOLLOW_EVERY_S)


@commands.command()
def cancel(
    job_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Every job with all of these.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Stop jobs, or take them out of the queue."""
    if (job_id is None) == (not label):
        raise typer.BadParameter("Give either a job's id or --label.")
    with twolane.connect_sync() as client:
        if job_id is None:
            ids = client.cancel_all(pairs("--label", label))
            if as_json:
                print_json({"cancelled": ids})
            else:
                print(f"{len(ids)} {'job is' if len(ids) == 1 else 'jobs are'} cancelled.")
            return
        result = client.cancel(job_id)
    if as_json:
        print_json(result)
    elif result.status is Status.CANCELLED:
        print(f"{job_id} is cancelled.")
    else:
        print(f"{job_id} had already ended: {result.status}.")
