"""`twolane mcp`."""

from typing import Annotated

import typer

from twolane import ServiceError
from twolane.adapters._extras import needing
from twolane_app.cli import sandboxes_terms as terms
from twolane_app.cli.sandboxes_terms import spec_of, with_client
from twolane_app.cli.workspaces import Labels

commands = typer.Typer()


@commands.command()
def mcp(
    workspace: Annotated[str, typer.Option("--workspace", "-w")] = "mcp",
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
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The most that one call may run.")
    ] = None,
) -> None:
    """Serve MCP on stdin and stdout, with tools that run code and keep files in a workspace."""
    try:
        with needing("mcp"):
            from twolane_app.mcp.server import serve
    except ImportError as error:
        raise ServiceError("missing_extra", str(error)) from None
    fields = spec_of(
        profile=profile,
        image=image,
        packages={"pip": pip, "npm": npm, "apt": apt},
        allow_hosts=allow_host,
        secrets=secret,
        env=env,
        label=label,
        limits={"memory_mb": memory, "timeout_s": timeout},
    )
    with_client(lambda client: serve(client, workspace, fields))
