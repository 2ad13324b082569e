"""`twolane sandbox`: the commands about files."""

import posixpath
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from twolane import RequestError, Sandbox
from twolane_app.cli.sandboxes_stdio import pieces_of, show
from twolane_app.cli.sandboxes_terms import Id, tell_of, with_sandbox
from twolane_app.cli.terminal import Json, as_text, print_json

commands = typer.Typer()

Inside = Annotated[str, typer.Argument(help="A path in the sandbox, absolute or from /workspace.")]


@commands.command()
def put(
    sandbox_id: Id,
    local: Annotated[typer.FileBinaryRead, typer.Argument(help="A local file; - for stdin.")],
    path: Annotated[str, typer.Argument(help="Where it goes. End a directory with /.")] = "./",
    as_json: Json = False,
) -> None:
    """Copy a file in. For a folder, use `ws put` on the sandbox's workspace."""
    if path.endswith("/") and local.fileno() == 0:
        raise RequestError("invalid_option", "Give the path of the file that stdin goes to.")
    target = path + Path(local.name).name if path.endswith("/") else path

    async def write(sandbox: Sandbox) -> None:
        step = await sandbox.files.write(target, pieces_of(local.fileno()))
        if as_json:
            print_json(step)
        else:
            await tell_of(step, sandbox)

    with_sandbox(sandbox_id, write)


@commands.command()
def get(
    sandbox_id: Id,
    path: Inside,
    local: Annotated[Path, typer.Argument(help="Where it goes here.")] = Path(),
) -> None:
    """Copy a file out."""
    target = local / posixpath.basename(path) if local.is_dir() else local

    async def read(sandbox: Sandbox) -> None:
        async with aclosing(sandbox.files.stream(path)) as pieces:
            first = await anext(pieces, b"")  # a refusal comes before anything here is overwritten
            with target.open("wb") as file:
                file.write(first)
                async for piece in pieces:
                    file.write(piece)

    with_sandbox(sandbox_id, read)


@commands.command()
def cat(sandbox_id: Id, path: Inside) -> None:
    """Print a file."""

    async def read(sandbox: Sandbox) -> None:
        async with aclosing(sandbox.files.stream(path)) as pieces:
            async for piece in pieces:
                await show("stdout", piece)

    with_sandbox(sandbox_id, read)


@commands.command()
def ls(
    sandbox_id: Id,
    path: Inside = ".",
    depth: Annotated[int, typer.Option(min=1, help="How many levels.")] = 1,
    as_json: Json = False,
) -> None:
    """List a directory."""
    files = with_sandbox(sandbox_id, lambda it: it.files.list(path, depth=depth))
    if as_json:
        print_json(files)
        return
    for file in files:
        mark = "@" if file.link else "/" if file.kind == "directory" else ""
        print(f"{file.size if file.kind == 'file' else '':>12}  {as_text(file.path)}{mark}")
