"""The command line. Commands import the service's side late, so that a client's start quickly."""

import os
import sys

import typer

from twolane import RequestError, TwolaneError
from twolane_app.cli import (
    anthropic_worker,
    backups,
    bench,
    history,
    images,
    jobs,
    keys,
    mcp,
    operation,
    records,
    sandboxes,
    sandboxes_files,
    sandboxes_mcp,
    sandboxes_ports,
    sandboxes_processes,
    schema,
    secrets,
    sent_jobs,
    workspaces,
)
from twolane_app.cli.terminal import complain

app = typer.Typer(
    help="Run code for AI agents: light jobs in Wasmtime, heavy ones in Docker.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (jobs, sent_jobs, operation, records, backups, bench, schema, mcp, anthropic_worker):
    app.add_typer(module.commands)
workspaces.commands.add_typer(history.commands)
for module in (sandboxes_processes, sandboxes_files, sandboxes_ports, sandboxes_mcp):
    sandboxes.commands.add_typer(module.commands)
app.add_typer(sandboxes.commands, name="sandbox")
app.add_typer(keys.commands, name="keys")
app.add_typer(workspaces.commands, name="ws")
app.add_typer(secrets.commands, name="secrets")
app.add_typer(images.commands, name="image")


def main() -> None:
    try:
        app(prog_name="twolane")
    except TwolaneError as error:
        complain(error.message)
        sys.exit(2 if isinstance(error, RequestError) else 1)
    except BrokenPipeError:
        os._exit(141)  # as if killed by SIGPIPE, and without flushing again
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
