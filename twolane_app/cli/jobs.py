"""Commands that run jobs."""

import base64
import sys
import uuid
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

import twolane
from twolane import RequestError, Result, Status
from twolane_app.cli.echo import Echo
from twolane_app.cli.folder_run import FolderRun, program_path
from twolane_app.cli.terminal import Json, as_text, complain, pairs, print_json, report, text_of

commands = typer.Typer()

Lane = Annotated[str | None, typer.Option(help="auto, edge or heavy.")]
Words = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE] [-- ARGS]", help="A local program, then its arguments."),
]
Language = Annotated[str | None, typer.Option("--language", "-l")]
Code = Annotated[str | None, typer.Option("--code", "-c", help="In place of FILE.")]
InWorkspace = Annotated[str | None, typer.Option("--workspace", "-w")]

_LANGUAGES = {
    ".py": "python",
    ".js": "javascript",
    ".mjs": "javascript",
    ".cjs": "javascript",
    ".ts": "typescript",
    ".mts": "typescript",
    ".cts": "typescript",
    ".wasm": "wasm",
    ".sh": "shell",
    ".bash": "shell",
}
# As a shell's own tools would have it: timeout(1), Ctrl-C, SIGKILL, and docker(1)'s own failures.
_EXIT_CODES = {Status.TIMED_OUT: 124, Status.CANCELLED: 130, Status.OUT_OF_MEMORY: 137}
_NO_EXIT_CODE = 125


@commands.command()
def run(
    words: Words = None,
    language: Language = None,
    code: Code = None,
    workspace: InWorkspace = None,
    folder: Annotated[
        Path | None, typer.Option("--dir", help="Send this folder in, and bring its changes back.")
    ] = None,
    at: Annotated[
        int | None, typer.Option(min=0, metavar="VERSION", help="Commits nothing.")
    ] = None,
    lane: Lane = None,
    stdin: Annotated[
        typer.FileBinaryRead | None, typer.Option(help="A file to give as stdin; - for our own.")
    ] = None,
    env: Annotated[list[str] | None, typer.Option("--env", "-e", metavar="NAME=VALUE")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE")] = None,
    allow_host: Annotated[list[str] | None, typer.Option(metavar="HOST[:PORT]")] = None,
    input_json: Annotated[
        str | None, typer.Option("--input", metavar="JSON", help="Call the handler with this.")
    ] = None,
    secret: Annotated[list[str] | None, typer.Option(metavar="NAME")] = None,
    profile: Annotated[str | None, typer.Option()] = None,
    pip: Annotated[list[str] | None, typer.Option(metavar="PACKAGE")] = None,
    npm: Annotated[list[str] | None, typer.Option(metavar="PACKAGE")] = None,
    apt: Annotated[list[str] | None, typer.Option(metavar="PACKAGE")] = None,
    image: Annotated[str | None, typer.Option(help="The container image.")] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS")] = None,
    memory: Annotated[int | None, typer.Option(metavar="MB")] = None,
    job_id: Annotated[str | None, typer.Option("--id", help="Makes it safe to repeat.")] = None,
    as_json: Json = False,
) -> None:
    """Run one job, showing its output as it comes, and exit with its exit code."""
    if folder and words and code is None:
        words = [program_path(words[0], folder), *words[1:]]
    job = {
        **_program(list(words or []), language, code),
        "id": job_id or uuid.uuid4().hex,
        "workspace": workspace,
        "at": at,
        "lane": lane,
        "stdin": stdin and text_of(stdin.read(), "The input"),
        "env": pairs("--env", env),
        "labels": pairs("--label", label),
        "allow_hosts": allow_host,
        "secrets": secret,
        "profile": profile,
        "packages": {"pip": pip or [], "npm": npm or [], "apt": apt or []},
        "image": image,
        "limits": {"timeout_s": timeout, "memory_mb": memory},
    }
    if input_json is not None:
        job["input"] = _parsed_input(input_json)
    echo = Echo()
    with twolane.connect_sync() as client:
        folder_run = FolderRun(client, folder, workspace) if folder else None
        if folder_run:
            folder_run.send(job, Path(words[0]) if words and code is None else None)
        try:
            result = client.run(job, on_output=None if as_json else echo.hear)
        except KeyboardInterrupt:
            result = client.cancel(job["id"])
        if as_json:
            print_json(result)
        else:
            echo.complete(client, result)
            if input_json is not None and result.status is Status.SUCCEEDED:
                print_json(result.value)
            _describe(result)
        if folder_run:
            folder_run.receive(result)
    raise typer.Exit(_exit_code(result))


@commands.command()
def explain(
    words: Words = None,
    language: Language = None,
    code: Code = None,
    workspace: InWorkspace = None,
    lane: Lane = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE")] = None,
    profile: Annotated[str | None, typer.Option()] = None,
    as_json: Json = False,
) -> None:
    """Say which lane a program, or a job in a .json file, would get and why. Runs nothing."""
    is_job = words and code is None and words[0].lower().endswith(".json")
    job = (
        Path(words[0]).read_bytes()
        if words and is_job
        else _program(list(words or []), language, code)
    )
    options = {
        "workspace": workspace,
        "lane": lane,
        "profile": profile,
        "labels": pairs("--label", label),
    }
    with twolane.connect_sync() as client:
        found = client.explain(job, **{name: value for name, value in options.items() if value})
    if as_json:
        print_json(found)
        return
    print(as_text(f"{found.lane}: it {found.reason}."))
    for need in (need for need in found.needs if need != found.reason):
        print(as_text(f"  It also {need}." if found.lane == "heavy" else f"  Somewhere it {need}."))
    if found.error:
        print(as_text(f"It would not run. {found.error.message}"))
    elif found.may_move:
        print("It moves to a container if it turns out to need one.")


def _program(words: list[str], language: str | None, code: str | None) -> dict[str, Any]:
    if code is None:
        if not words:
            raise RequestError("invalid_option", "Give a FILE to run, or -l LANGUAGE -c CODE.")
        file = Path(words.pop(0))
        language, data = language or _LANGUAGES.get(file.suffix.lower()), file.read_bytes()
        is_binary = language is not None and language.lower() == "wasm"
        code = base64.b64encode(data).decode() if is_binary else text_of(data, str(file))
    if language is None:
        raise RequestError("invalid_option", "Say which language it is, such as -l python.")
    return {"language": language, "code": code, "args": words}


def _parsed_input(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        raise RequestError("invalid_json", f"--input is not JSON: {error}.") from None


def _describe(result: Result) -> None:
    for artifact in result.artifacts:
        complain(f"The artifact {artifact.path} is in the result that --json prints.")
    for left in (each for each in result.uncommitted if each.reason == "ignored"):
        complain(f"{left.path} was written, but is ignored and not kept.")
    for refusal in result.refused_hosts:
        complain(refusal.message)
    if result.error:
        complain(f"{result.status}: {result.error.message}")
    if result.lane and sys.stderr.isatty():
        committed = (
            result.commit and f", {result.commit.workspace} is at version {result.commit.version}"
        )
        summary = f"{result.lane} lane ({result.route.reason}), {result.usage.wall_ms:.0f} ms"
        typer.secho(f"[{summary}{committed or ''}]", err=True, dim=True)


def _exit_code(result: Result) -> int:
    if result.error is None and result.exit_code is not None:
        return result.exit_code or int(result.status is Status.FAILED)
    return _EXIT_CODES.get(result.status, _NO_EXIT_CODE)


@commands.command()
def batch(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="JSON Lines; - for stdin.")],
    lane: Lane = None,
    concurrency: Annotated[int, typer.Option(min=1, max=10_000, help="Jobs in flight.")] = 64,
) -> None:
    """Run a file of jobs, and print their results in the same order. Exits 1 if any failed."""
    from twolane_app.cli.batch import run_batch
    from twolane_app.process_setup import run_process

    tally = run_process(run_batch, file, {"lane": lane} if lane else {}, concurrency)
    report(tally.summary())
    raise typer.Exit(0 if tally.all_succeeded else 1)
