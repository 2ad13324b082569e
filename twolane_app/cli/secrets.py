"""`twolane secrets`."""

import sys
from typing import Annotated

import typer

import twolane
from twolane_app.cli.terminal import Json, print_json, text_of

commands = typer.Typer(help="Store secrets that jobs are given by name.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Also the environment variable that holds it.")]


@commands.command("set")
def store(
    name: Name,
    value: Annotated[
        str | None, typer.Argument(help="Better left out, and typed or piped to stdin.")
    ] = None,
) -> None:
    """Store a secret, or replace it."""
    if value is None and sys.stdin.isatty():
        value = typer.prompt(name, hide_input=True)
    elif value is None:
        value = text_of(sys.stdin.buffer.read(), "The secret").rstrip("\r\n")
    with twolane.connect_sync() as client:
        client.secrets.set(name, value)


@commands.command("list")
def show(as_json: Json = False) -> None:
    """Print the names of the secrets."""
    with twolane.connect_sync() as client:
        names = client.secrets.list()
    if as_json:
        print_json(names)
    else:
        sys.stdout.writelines(f"{name}\n" for name in names)


@commands.command("rm")
def remove(name: Name) -> None:
    """Remove a secret."""
    with twolane.connect_sync() as client:
        client.secrets.remove(name)
