"""`twolane backup` and `twolane restore`."""

from pathlib import Path
from typing import Annotated

import typer

from twolane._home import Home

commands = typer.Typer()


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
