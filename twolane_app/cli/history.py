"""The commands of `twolane ws` that deal with the past."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import twolane
from twolane import LogEntry, RequestError
from twolane_app.cli.terminal import Json, as_text, pairs, print_json, report
from twolane_app.cli.workspaces import At, Inside, Labels, Name, opened, print_changes, print_commit

commands = typer.Typer()

Force = Annotated[bool, typer.Option("--force", help="Overwrite later changes that clash.")]
Whose = Annotated[
    str | None, typer.Option(metavar="NAME", help="Whose job it is, if several used the id.")
]


def _source(commit: LogEntry) -> str:
    source = f"job {commit.job} ({commit.lane})" if commit.job else commit.action
    labels = "".join(f"  {key}={value}" for key, value in commit.labels.items())
    return as_text(f"{commit.principal}  {source}{labels}")


def _print_entry(commit: LogEntry) -> None:
    print(f"v{commit.version}  {commit.time[:19].replace('T', ' ')} UTC  {_source(commit)}")
    print_changes(commit)


@commands.command()
def log(
    name: Name,
    path: Annotated[str, typer.Argument(help="Only commits that changed this.")] = "",
    job: Annotated[str | None, typer.Option(metavar="ID")] = None,
    label: Labels = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1)] = None,
    as_json: Json = False,
) -> None:
    """Show the commits, newest first."""
    with opened(name) as workspace:
        commits = workspace.log(path, job=job, labels=pairs("--label", label), limit=limit)
    if as_json:
        print_json(commits)
        return
    if not commits:
        report(f"{name} has no {'such ' * bool(path or job or label)}commits.")
    for commit in commits:
        _print_entry(commit)


@commands.command()
def watch(
    name: Name,
    after: Annotated[
        int | None, typer.Option(min=0, metavar="VERSION", help="By default, now.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show each new commit as it is made, until Ctrl-C."""
    with opened(name) as workspace:
        for commit in workspace.watch(after=after):
            (print_json if as_json else _print_entry)(commit)
            print(end="", flush=True)


@commands.command()
def diff(
    name: Name,
    old: Annotated[
        int | None, typer.Argument(min=0, help="By default, the one before NEW.")
    ] = None,
    new: Annotated[int | None, typer.Argument(min=0, help="By default, the newest.")] = None,
    path: Annotated[str, typer.Option(help="Only this file or directory.")] = "",
    as_json: Json = False,
) -> None:
    """Show what differs between two versions."""
    with opened(name) as workspace:
        differences = workspace.diff(old, new, path=path)
    if as_json:
        print_json(differences)
        return
    for each in differences:
        shown = as_text(each.path)
        if not each.patch:
            print(f"{shown} was {each.kind}")
            continue
        print("--- /dev/null" if each.kind == "added" else f"--- a/{shown}")
        print("+++ /dev/null" if each.kind == "deleted" else f"+++ b/{shown}")
        for line in each.patch.removesuffix("\n").split("\n"):
            colour = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
            typer.secho(_as_line(line), fg=colour)


def _as_line(line: str) -> str:
    """Exact in a pipe, where it may be a patch to apply."""
    return "\t".join(map(as_text, line.split("\t"))) if sys.stdout.isatty() else line


@commands.command()
def blame(name: Name, path: Inside, at: At = None, as_json: Json = False) -> None:
    """Show which commit, principal, job and lane wrote each line of a file."""
    with opened(name) as workspace:
        spans = workspace.blame(path, at=at)
    if as_json:
        print_json(spans)
        return
    for span in spans:
        commit = span.commit
        typer.secho(
            f"v{commit.version}  {_source(commit)}" if commit else "before the kept history",
            bold=True,
        )
        for number, line in enumerate(span.lines, span.first_line):
            print(f"{number:6}  {_as_line(line)}")


@commands.command()
def revert(
    name: Name,
    to: Annotated[int | None, typer.Option(min=0, metavar="VERSION")] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Undo this job alone.")] = None,
    principal: Whose = None,
    force: Force = False,
    label: Labels = None,
    as_json: Json = False,
) -> None:
    """Go back to a version, or undo one job, as a new commit."""
    with opened(name) as workspace:
        print_commit(
            workspace.revert(
                to, job=job, principal=principal, force=force, labels=pairs("--label", label)
            ),
            as_json,
        )


@commands.command()
def apply(
    name: Name,
    job: Annotated[str, typer.Argument(metavar="ID")],
    principal: Whose = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Commit the changes that were set aside when a job was stopped or clashed."""
    with opened(name) as workspace:
        print_commit(workspace.apply(job, principal=principal, force=force), as_json)


@commands.command()
def fork(
    name: Name,
    new: Annotated[str, typer.Argument(help="The new workspace.")],
    at: At = None,
    as_json: Json = False,
) -> None:
    """Start a new workspace from this one, without copying any contents."""
    with opened(name) as workspace:
        print_commit(workspace.fork(new, at=at), as_json)


@commands.command()
def export(
    name: Name,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    git: Annotated[bool, typer.Option("--git", help="The only format so far.")] = False,
    as_json: Json = False,
) -> None:
    """Write a git repository with the whole history."""
    if not git:
        raise RequestError(
            "invalid_option", "Give --git, or use `twolane ws get` for the files alone."
        )
    with opened(name) as workspace:
        count = workspace.export_git(folder)
    print_json({"commits": count}) if as_json else print(f"{folder} has {count} commits.")


@commands.command()
def gc(
    name: Annotated[
        str | None, typer.Argument(help="Whose history to drop. By default, everyone's.")
    ] = None,
    keep: Annotated[int | None, typer.Option(min=0, help="Drop all but this many commits.")] = None,
    keep_days: Annotated[float | None, typer.Option(min=0, help="Drop older commits.")] = None,
    grace: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Spare newer chunks.")
    ] = 600,
    everywhere: Annotated[
        bool, typer.Option("--all", "--yes", "-y", help="Without NAME, do not ask.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Remove contents that nothing names and, only if told to, old history."""
    if name is None and (keep is not None or keep_days is not None) and not everywhere:
        question = "Drop older history in ALL workspaces? (--all skips this question.)"
        typer.confirm(question, abort=True, err=True)
    with twolane.connect_sync() as client:
        done = client.gc(name, keep=keep, keep_days=keep_days, grace_s=grace)
    summary = (
        f"Dropped {done.commits:,} commits and {done.chunks:,} chunks ({done.bytes / 1e6:,.1f} MB)."
    )
    print_json(done) if as_json else print(summary)
