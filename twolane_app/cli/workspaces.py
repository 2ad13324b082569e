"""`twolane ws`."""

import posixpath
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import twolane
from twolane import Commit, LogEntry, SyncWorkspace
from twolane_app.cli.terminal import Json, as_text, pairs, print_json, print_table, report

commands = typer.Typer(help="Read and write workspaces.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The workspace.")]
Inside = Annotated[str, typer.Argument(help="A path in the workspace.")]
At = Annotated[int | None, typer.Option(min=0, metavar="VERSION", help="By default, the newest.")]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="NAME=VALUE")]

_CHANGES_SHOWN = 20


@contextmanager
def opened(name: str) -> Iterator[SyncWorkspace]:
    with twolane.connect_sync() as client:
        yield client.workspace(name)


def print_commit(commit: Commit | None, as_json: bool) -> None:
    if as_json:
        print_json(commit)
    elif commit:
        print(f"{commit.workspace} is at version {commit.version}:")
        print_changes(commit)
    else:
        print("Nothing changed.")


def print_changes(commit: Commit | LogEntry) -> None:
    shown = commit.changes[:_CHANGES_SHOWN]
    for change in shown:
        print(f"    {change.kind:9}{as_text(change.path)}")
    if more := commit.changes_total - len(shown):
        print(f"    and {more} more")


@commands.command()
def put(
    name: Name,
    local: Annotated[Path, typer.Argument(help="A local file or folder.")],
    path: Annotated[str | None, typer.Argument(help="Where it goes in the workspace.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Remove what the folder lacks.")] = False,
    label: Labels = None,
    as_json: Json = False,
) -> None:
    """Commit a local file, or a folder's contents."""
    with opened(name) as workspace:
        print_commit(
            workspace.put(local, path, delete=delete, labels=pairs("--label", label)), as_json
        )


@commands.command()
def get(
    name: Name,
    path: Inside = "",
    local: Annotated[Path, typer.Argument(help="Where it goes here.")] = Path(),
    at: At = None,
) -> None:
    """Copy a file, or a folder's contents, out of a workspace."""
    with opened(name) as workspace:
        workspace.get(path, local, at=at)


@commands.command()
def cat(name: Name, path: Inside, at: At = None) -> None:
    """Print a file."""
    with opened(name) as workspace:
        sys.stdout.buffer.writelines(workspace.stream(path, at=at))


@commands.command()
def ls(
    name: Name,
    path: Inside = "",
    at: At = None,
    recursive: Annotated[bool, typer.Option("--recursive", "-r")] = False,
    as_json: Json = False,
) -> None:
    """List a directory."""
    with opened(name) as workspace:
        files = workspace.list(path, at=at, recursive=recursive)
    if as_json:
        print_json(files)
        return
    if not files:
        report(f"There is nothing in {as_text(posixpath.join(name, path))}.")
    for file in files:
        mark = {"directory": "/", "symlink": "@"}.get(file.kind, "")
        print(f"{file.size if file.kind == 'file' else '':>12}  {as_text(file.path)}{mark}")


@commands.command()
def rm(
    name: Name,
    paths: Annotated[list[str], typer.Argument(help="Files or directories.")],
    label: Labels = None,
    as_json: Json = False,
) -> None:
    """Remove files, as a new commit."""
    with opened(name) as workspace:
        print_commit(workspace.remove(*paths, labels=pairs("--label", label)), as_json)


@commands.command("list")
def names(as_json: Json = False) -> None:
    """Show the workspaces."""
    with twolane.connect_sync() as client:
        found = client.workspaces()
    if as_json:
        print_json(found)
    else:
        print_table(["name", "version"], ([each.name, str(each.version)] for each in found))


@commands.command()
def delete(
    name: Name, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False
) -> None:
    """Remove a workspace and its history, for good."""
    if not yes:
        typer.confirm(f"Delete {name} and all its history?", abort=True)
    with opened(name) as workspace:
        workspace.delete()
