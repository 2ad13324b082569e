"""Commands that prepare, examine and run the service."""

import os
import shlex
import signal
from typing import Annotated

import typer

import twolane
from twolane._autostart import local_service_url
from twolane._home import Home
from twolane._job import LaneName
from twolane_app.cli.keys import url_for
from twolane_app.cli.terminal import Json, choices, print_json, report

commands = typer.Typer()

As = Annotated[str | None, typer.Option("--as", metavar="NAME", help="With this key.")]

_LANES: tuple[LaneName, ...] = ("edge", "heavy")


@commands.command()
def setup(
    profile: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Build this profile's image too.")
    ] = None,
) -> None:
    """Fetch and build what is missing: nats-server, the edge's interpreters, the default image."""
    from twolane_app.nats_binary import ensure_nats_server
    from twolane_app.preparation import (
        CACHE_DIR,
        load_edge_lane,
        prepare_heavy_lane,
        prepare_profile,
    )

    ensure_nats_server(CACHE_DIR, report)
    load_edge_lane(report)
    print("Both lanes are set up." if prepare_heavy_lane(report) else "The edge lane is set up.")
    for name in profile or ():
        prepare_profile(name, report)
        print(f"The profile {name} is set up.")


@commands.command()
def doctor(as_json: Json = False) -> None:
    """Say what works, what does not, and how to mend it."""
    from twolane_app.doctor import Finding, examine
    from twolane_app.process_setup import run_process

    async def gather() -> list[Finding]:
        return [finding async for finding in examine()]

    findings = run_process(gather)
    if as_json:
        print_json(findings)
    else:
        for each in findings:
            print(f"{'ok' if each.works else 'FAIL':5} {each.part:14} {each.detail}")
    raise typer.Exit(0 if all(each.works for each in findings) else 1)


@commands.command()
def up(
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="For NATS. 0 picks a free one. By default, the last used."
        ),
    ] = None,
    http_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For HTTP and the E2B API, likewise.")
    ] = None,
    nats: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="TWOLANE_NATS",
            help="Use this NATS server, and start none. For a cluster, several with commas.",
        ),
    ] = None,
    lanes: Annotated[str, typer.Option(help="The lanes to run here, or none.")] = "edge,heavy",
    gateway: Annotated[
        bool, typer.Option(help="Answer requests here. In a cluster, other hosts may do that.")
    ] = True,
    automatic: Annotated[bool, typer.Option("--automatic", hidden=True)] = False,
) -> None:
    """Run the service in the foreground, until Ctrl-C."""
    from twolane_app.service import Options, run_service

    chosen = [] if lanes.lower() == "none" else choices("--lanes", lanes, _LANES)
    if not gateway and not (nats and chosen):
        message = "--no-gateway is for a worker of a cluster, so it needs --nats and a lane."
        raise twolane.RequestError("invalid_option", message)
    options = Options(
        port=port,
        http_port=http_port,
        nats_url=nats,
        lanes=chosen,
        gateway=gateway,
        automatic=automatic,
    )
    run_service(options, report)


@commands.command()
def down() -> None:
    """Stop the local service, as Ctrl-C would."""
    home = Home()
    if not (address := home.address()):
        print("No service is running.")
        return
    os.kill(address.pid, signal.SIGTERM)
    with home.service_lock():
        print("The service has stopped.")


@commands.command()
def env(principal: As = None, as_json: Json = False) -> None:
    """Print the variables that point other programs at the service: eval "$(twolane env)"."""
    from twolane_app.e2b.variables import sdk_variables

    url, http_url, password = _local_access(principal)
    variables = {"NATS_URL": url, "TWOLANE_URL": http_url} | sdk_variables(http_url, password)
    if as_json:
        print_json(variables)
    else:
        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}")


@commands.command()
def console(principal: As = None) -> None:
    """Print a link that signs you in to the web console. It works for an hour."""
    from twolane_app.console.tokens import sign_in_link

    _, http_url, password = _local_access(principal)
    print(sign_in_link(http_url, principal or "admin", password))


def _local_access(principal: str | None) -> tuple[str, str, str]:
    """The local service's NATS URL, its HTTP URL and the principal's password."""
    from twolane_app.identity import load_identity

    home, url = Home(), local_service_url()
    if not (address := home.address()):
        raise twolane.ServiceError("no_service", "The service has just stopped. Try again.")
    if not principal or principal == "admin":
        return url, address.http_url, load_identity(home).admin_key
    with twolane.connect_sync(url) as client:
        key = client.keys.show(principal)
    return url_for(key), address.http_url, key.password or ""
