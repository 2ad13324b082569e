"""`twolane sandbox`: the commands that run things."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from twolane import CodeResult, RequestError, Sandbox
from twolane._operations import Attach, Run, Started
from twolane_app.cli.sandboxes_relay import Relay, exit_code_of, show_output
from twolane_app.cli.sandboxes_stdio import STDIN, terminal_size
from twolane_app.cli.sandboxes_terms import Env, Id, tell_of, with_sandbox
from twolane_app.cli.terminal import (
    Json,
    as_text,
    complain,
    pairs,
    print_json,
    print_table,
    report,
    text_of,
)

commands = typer.Typer()

Cwd = Annotated[str | None, typer.Option(metavar="PATH", help="By default, /workspace.")]
User = Annotated[str | None, typer.Option(help="user or root.")]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS")]

# Linux's numbers, which not every client's system shares.
_SIGNALS = {
    "HUP": 1,
    "INT": 2,
    "QUIT": 3,
    "KILL": 9,
    "USR1": 10,
    "USR2": 12,
    "TERM": 15,
    "CONT": 18,
    "STOP": 19,
}


@commands.command()
def run(
    sandbox_id: Id,
    words: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND]")] = None,
    line: Annotated[
        str | None, typer.Option("--code", "-c", help="A line of bash, in place of COMMAND.")
    ] = None,
    env: Env = None,
    cwd: Cwd = None,
    user: User = None,
    timeout: Timeout = None,
    in_terminal: Annotated[bool, typer.Option("--tty", "-t", help="Give it a terminal.")] = False,
    no_stdin: Annotated[
        bool, typer.Option("--no-stdin", "-n", help="Leave our stdin unread.")
    ] = False,
    background: Annotated[
        bool, typer.Option("--background", "-b", help="Print its pid, and leave it running.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result at the end. It gets no stdin.")
    ] = False,
) -> None:
    """Run a command with our stdin, stdout and stderr, and exit with its exit code."""
    if (line is None) == (not words):
        raise RequestError("invalid_option", "Give either -- COMMAND or -c 'A LINE OF BASH'.")
    if in_terminal and (background or as_json):
        raise RequestError("invalid_option", "--tty goes with neither --background nor --json.")
    command = list(words) if words else ["bash", "-c", line or ""]
    how: dict[str, Any] = {"env": pairs("--env", env), "cwd": cwd, "user": user}
    how["timeout_s"] = timeout
    if background:
        pid = with_sandbox(sandbox_id, lambda it: it.start(command, **how)).pid
        print_json({"pid": pid} if as_json else pid)
    elif as_json:
        print_json(result := with_sandbox(sandbox_id, lambda it: it.run(command, **how)))
        raise typer.Exit(124 if result.timed_out else result.exit_code)
    else:
        launch = Run(command=command, terminal=terminal_size() if in_terminal else None, **how)
        relayed = with_sandbox(
            sandbox_id, lambda it: Relay(it, launch, with_stdin=not no_stdin).exit_code()
        )
        raise typer.Exit(relayed)


@commands.command()
def shell(sandbox_id: Id, env: Env = None, cwd: Cwd = None, user: User = None) -> None:
    """Open bash. What it changes is committed when it ends."""
    run(sandbox_id, ["bash"], env=env, cwd=cwd, user=user, in_terminal=os.isatty(STDIN))


@commands.command("code")
def run_code(
    sandbox_id: Id,
    file: Annotated[Path | None, typer.Argument(help="By default, stdin.")] = None,
    code: Annotated[str | None, typer.Option("--code", "-c", help="In place of FILE.")] = None,
    language: Annotated[
        str | None,
        typer.Option("--language", "-l", help="python, javascript, typescript or shell."),
    ] = None,
    context: Annotated[str | None, typer.Option(help="In place of the language's own.")] = None,
    env: Env = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Run code as a notebook's cell: its variables last. Exits 1 if it raises."""
    if file and code is not None:
        raise RequestError("invalid_option", "Give either FILE or -c CODE.")
    if code is None:
        code = text_of(file.read_bytes() if file else sys.stdin.buffer.read(), "The code")
    how: dict[str, Any] = {"language": language, "context": context, "timeout_s": timeout}

    async def run_cell(sandbox: Sandbox) -> CodeResult:
        on_output = None if as_json else _echo
        result = await sandbox.run_code(code, env=pairs("--env", env), on_output=on_output, **how)
        if as_json:
            print_json(result)
        else:
            _describe(result)
            await tell_of(result.step, sandbox)
        return result

    raise typer.Exit(1 if with_sandbox(sandbox_id, run_cell).error else 0)


def _echo(stream: str, data: bytes) -> None:
    getattr(sys, stream).buffer.write(data)
    getattr(sys, stream).flush()


def _describe(result: CodeResult) -> None:
    for display in result.displays:
        if "text/plain" in display.formats:
            print(_lines_as_text(str(display.formats["text/plain"])))
        if rich := [name for name in display.formats if name.startswith("image/")]:
            complain(as_text(f"A figure ({', '.join(rich)}) is in the result that --json prints."))
    if error := result.error:
        report(_lines_as_text(error.traceback or f"{error.name}: {error.value}"))


def _lines_as_text(untrusted: str) -> str:
    return "\n".join(map(as_text, untrusted.expandtabs().splitlines()))


@commands.command()
def ps(sandbox_id: Id, as_json: Json = False) -> None:
    """Show the commands that are still running."""
    found = with_sandbox(sandbox_id, Sandbox.processes)
    if as_json:
        print_json(found)
    else:
        rows = ([str(each.pid), each.tag or "", shlex.join(each.command)] for each in found)
        print_table(["pid", "tag", "command"], rows)


@commands.command()
def logs(sandbox_id: Id) -> None:
    """Print its latest commands and code, with their output."""
    sys.stdout.buffer.write(with_sandbox(sandbox_id, Sandbox.logs))


@commands.command()
def attach(sandbox_id: Id, pid: int) -> None:
    """Show a process's output until it ends, and exit with its code. Ctrl-C leaves it running."""

    async def follow(sandbox: Sandbox) -> int:
        async with sandbox._calling(Attach(process=pid, replay=True)) as call:
            if dropped := (await call.value(Started)).dropped_bytes:
                complain(f"Its first {dropped:,} bytes of output were not kept.")
            exited = await show_output(call)
        await tell_of(call.step, sandbox)
        return exit_code_of(exited)

    raise typer.Exit(with_sandbox(sandbox_id, follow))


@commands.command("signal")
def send_signal(
    sandbox_id: Id,
    pid: int,
    name: Annotated[str, typer.Argument(metavar="[SIGNAL]", help="A name or a number.")] = "TERM",
) -> None:
    """Signal a process and its group."""
    number = int(name) if name.isdecimal() else _SIGNALS.get(name.upper().removeprefix("SIG"))
    if number is None:
        message = f"A signal is a number or one of {', '.join(_SIGNALS)}, and not {name!r}."
        raise RequestError("invalid_option", message)
    with_sandbox(sandbox_id, lambda it: it.process(pid).kill(number))
