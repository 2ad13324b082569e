"""`twolane keys`."""

from typing import Annotated

import typer
from msgspec.structs import asdict, replace

import twolane
from twolane import KeyInfo
from twolane._autostart import service_url
from twolane._home import Home
from twolane._urls import with_credential
from twolane_app.cli.terminal import Json, print_json, print_table

commands = typer.Typer(help="Give others keys, and say what each may do.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The principal.")]
Grants = Annotated[
    list[str] | None, typer.Option(metavar="WORKSPACE[:PATH]", help="May be a pattern.")
]
Names = Annotated[list[str] | None, typer.Option(metavar="NAME")]


def url_for(key: KeyInfo) -> str:
    return with_credential(service_url(), key.name, key.password)


def _print_keys(keys: list[KeyInfo]) -> None:
    rows = (
        [
            key.name + " (revoked)" * key.revoked,
            *map(" ".join, (key.read, key.write, key.profiles, key.secrets)),
            " ".join(f"{name}={most:g}" for name, most in asdict(key.quota).items() if most),
        ]
        for key in keys
    )
    print_table(["name", "reads", "writes", "profiles", "secrets", "quota"], rows)


def _print_key(key: KeyInfo, as_json: bool, *, is_new: bool) -> None:
    if as_json:
        print_json(key)
    elif is_new:
        print(f"export NATS_URL={url_for(key)}")
    else:
        _print_keys([key])


def _add_command(action: str, summary: str) -> None:
    @commands.command(action, help=summary)
    def change(
        name: Name,
        read: Grants = None,
        write: Grants = None,
        profile: Names = None,
        secret: Names = None,
        as_json: Json = False,
    ) -> None:
        named = {
            "read": read or [],
            "write": write or [],
            "profiles": profile or [],
            "secrets": secret or [],
        }
        with twolane.connect_sync() as client:
            _print_key(getattr(client.keys, action)(name, **named), as_json, is_new=action == "add")


_add_command("add", "Make a key, and print the URL that holds it.")
_add_command("grant", "Let a principal do more.")
_add_command("withdraw", "Take grants back.")


@commands.command("list")
def show(as_json: Json = False) -> None:
    """Show the principals and their grants."""
    with twolane.connect_sync() as client:
        (print_json if as_json else _print_keys)(client.keys.list())


@commands.command()
def limit(
    name: Name,
    running: Annotated[int | None, typer.Option(min=0, help="Jobs at once, in each lane.")] = None,
    rate: Annotated[float | None, typer.Option(min=0, help="Jobs started a second.")] = None,
    queued: Annotated[int | None, typer.Option(min=0, help="Jobs waiting.")] = None,
    storage_mb: Annotated[int | None, typer.Option(min=0, help="Jobs and workspaces.")] = None,
    as_json: Json = False,
) -> None:
    """Change a principal's quota. 0 lifts a limit, and one that is not named stays."""
    given = {"running": running, "rate": rate, "queued": queued, "storage_mb": storage_mb}
    changes = {field: most or None for field, most in given.items() if most is not None}
    with twolane.connect_sync() as client:
        quota = replace(client.keys.show(name).quota, **changes)
        _print_key(client.keys.limit(name, quota), as_json, is_new=False)


@commands.command()
def rotate(name: Name, as_json: Json = False) -> None:
    """Replace a key, and close the connections made with the old one."""
    with twolane.connect_sync() as client:
        _print_key(client.keys.rotate(name), as_json, is_new=True)


@commands.command()
def revoke(name: Name, as_json: Json = False) -> None:
    """End a key and its grants. Its jobs that have not started are rejected."""
    with twolane.connect_sync() as client:
        _print_key(client.keys.revoke(name), as_json, is_new=False)


@commands.command()
def accounts() -> None:
    """Print the accounts to configure in a NATS server of your own. They hold passwords."""
    from twolane_app.current_accounts import current_accounts

    print(current_accounts(Home()))
