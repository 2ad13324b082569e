"""`twolane sandbox mcp`."""

from typing import Annotated

import typer

from twolane import Client, RequestError
from twolane._operations import Run
from twolane_app.cli import sandboxes_terms as terms
from twolane_app.cli.jobs import InWorkspace
from twolane_app.cli.sandboxes_relay import ServerRelay
from twolane_app.cli.sandboxes_terms import find, spec_of, with_client
from twolane_app.cli.terminal import pairs
from twolane_app.cli.workspaces import Labels

commands = typer.Typer()

# The server's open call keeps the sandbox alive, so this counts only once we have died.
_IDLE_S = 10


@commands.command()
def mcp(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND")],
    sandbox_id: Annotated[
        str | None, typer.Option("--sandbox", metavar="ID", help="Use this one, and leave it be.")
    ] = None,
    workspace: InWorkspace = None,
    profile: str | None = None,
    image: terms.Image = None,
    pip: terms.Packages = None,
    npm: terms.Packages = None,
    apt: terms.Packages = None,
    allow_host: terms.Hosts = None,
    secret: terms.Secrets = None,
    env: terms.Env = None,
    label: Labels = None,
    memory: terms.Memory = None,
) -> None:
    """Run a STDIO MCP server in a sandbox. Stands as the command in a client's configuration."""
    run = Run(command=command, env=pairs("--env", env), tag="mcp")
    spec = spec_of(
        workspace=workspace,
        profile=profile,
        image=image,
        packages={"pip": pip, "npm": npm, "apt": apt},
        allow_hosts=allow_host,
        secrets=secret,
        env=env if sandbox_id is None else None,
        label=label,
        limits={"memory_mb": memory},
    )
    if sandbox_id is not None and spec:
        message = f"With --sandbox, its {' and '.join(spec)} cannot be set. Only --env applies."
        raise RequestError("invalid_option", message)

    async def serve(client: Client) -> int:
        if sandbox_id is not None:
            return await ServerRelay(await find(client, sandbox_id), run).exit_code()
        async with await client.sandboxes.create(idle_s=_IDLE_S, **spec) as sandbox:
            return await ServerRelay(sandbox, run).exit_code()

    raise typer.Exit(with_client(serve))
