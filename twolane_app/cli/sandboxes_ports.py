"""`twolane sandbox forward`."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import anyio
import typer
from anyio.abc import ByteStream, SocketAttribute

from twolane import Sandbox, TwolaneError
from twolane_app.cli.sandboxes_terms import Id, with_sandbox
from twolane_app.cli.terminal import complain

commands = typer.Typer()

_LOOPBACK = "127.0.0.1"


@commands.command()
def forward(
    sandbox_id: Id,
    port: Annotated[int, typer.Argument(min=1, max=65535, help="In the sandbox.")],
    local: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default the same; 0 for a free one.")
    ] = None,
) -> None:
    """Listen on our loopback, print the address, and pass each connection to the sandbox."""

    async def listen(sandbox: Sandbox) -> None:
        await sandbox.info()  # that it exists
        wanted = port if local is None else local
        async with await anyio.create_tcp_listener(local_host=_LOOPBACK, local_port=wanted) as ear:
            print(f"{_LOOPBACK}:{ear.extra(SocketAttribute.local_port)}", flush=True)
            await ear.serve(partial(_join, sandbox, port))

    with_sandbox(sandbox_id, listen)


async def _join(sandbox: Sandbox, port: int, here: ByteStream) -> None:
    try:
        async with here, sandbox.connect(port) as there, anyio.create_task_group() as both:
            both.start_soon(_send, here, there, both.cancel_scope)
            with suppress(anyio.BrokenResourceError, TwolaneError):
                async for data in there:
                    await here.send(data)
            both.cancel_scope.cancel()
    except TwolaneError as error:
        if error.code == "unknown_sandbox":
            raise
        complain(error.message)


async def _send(here: ByteStream, there: ByteStream, connection: anyio.CancelScope) -> None:
    try:
        async for data in here:
            await there.send(data)
        await there.send_eof()
    except (anyio.BrokenResourceError, TwolaneError):
        connection.cancel()
