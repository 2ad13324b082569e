"""`twolane anthropic-worker`."""

import logging
import os
import pkgutil
import signal
import sys
from typing import Annotated, Any

import anyio
import typer

from twolane import Client, RequestError, ServiceError
from twolane_app.cli import sandboxes_terms as terms
from twolane_app.cli.sandboxes_terms import spec_of, with_client
from twolane_app.cli.workspaces import Labels

commands = typer.Typer()


@commands.command()
def anthropic_worker(
    environment_id: Annotated[
        str | None, typer.Option(metavar="ID", help="By default, ANTHROPIC_ENVIRONMENT_ID.")
    ] = None,
    tool: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:NAME", help="A custom tool, a list, or a function for some."),
    ] = None,
    max_sessions: Annotated[int, typer.Option(min=1, help="How many to serve at once.")] = 4,
    idle: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="When an idle session is let go.")
    ] = 60,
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
    """Run Claude Managed Agents' tools in sandboxes. Needs ANTHROPIC_ENVIRONMENT_KEY."""
    try:
        from twolane.adapters.anthropic import run_worker
    except ImportError as error:
        raise ServiceError("missing_extra", str(error)) from None

    # Taken out, so that a service that this command starts does not inherit it.
    key = os.environ.pop("ANTHROPIC_ENVIRONMENT_KEY", None)
    tools = [each for path in tool or [] for each in _imported(path)]
    spec = spec_of(
        profile=profile,
        image=image,
        packages={"pip": pip, "npm": npm, "apt": apt},
        allow_hosts=allow_host,
        secrets=secret,
        env=env,
        label=label,
        limits={"memory_mb": memory},
    )
    logging.getLogger("twolane.adapters.anthropic").setLevel(logging.INFO)

    async def serve(client: Client) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_cancel_on_signal, tasks.cancel_scope)
            await run_worker(
                client,
                environment_id=environment_id,
                environment_key=key,
                tools=tools,
                sandbox=spec,
                max_sessions=max_sessions,
                idle_s=idle,
            )

    with_client(serve)


async def _cancel_on_signal(scope: anyio.CancelScope) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        await anext(signals)
    scope.cancel()


def _imported(path: str) -> list[Any]:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        message = f"--tool takes MODULE:NAME, and {path!r} cannot be imported: {error}."
        raise RequestError("invalid_tool", message) from None
    return list(found) if isinstance(found, list | tuple) else [found]
