"""What the sandbox commands share: options, finding a sandbox, and telling of a step."""

import os
import signal
from collections.abc import Awaitable, Callable
from itertools import groupby
from typing import Annotated, Any, TypeVar

import typer

import twolane
from twolane import Client, RequestError, Sandbox, Step
from twolane._sandbox_types import is_sandbox_id
from twolane_app.cli.terminal import as_text, complain, pairs

T = TypeVar("T")

Id = Annotated[str, typer.Argument(metavar="ID", help="The sandbox's id, or a unique start of it.")]
Env = Annotated[list[str] | None, typer.Option("--env", "-e", metavar="NAME=VALUE")]
Hosts = Annotated[list[str] | None, typer.Option("--allow-host", metavar="HOST[:PORT]")]
Secrets = Annotated[list[str] | None, typer.Option("--secret", metavar="NAME")]
Packages = Annotated[list[str] | None, typer.Option(metavar="PACKAGE")]
Image = Annotated[str | None, typer.Option(help="The container image.")]
Memory = Annotated[int | None, typer.Option(metavar="MB")]

_NOT_COMMITTED = {
    "ignored": "it is ignored",
    "denied": "your key may not write there",
    "holds_secret": "it holds a secret",
}


def spec_of(
    *,
    env: list[str] | None,
    label: list[str] | None,
    packages: dict[str, list[str] | None],
    limits: dict[str, float | None],
    **fields: object,
) -> dict[str, Any]:
    """Only what was given."""
    fields |= {
        "env": pairs("--env", env),
        "labels": pairs("--label", label),
        "packages": _given(packages),
        "limits": _given(limits),
    }
    return _given(fields)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, {})}


def with_client(work: Callable[[Client], Awaitable[T]]) -> T:
    from twolane_app.process_setup import run_process

    async def connected() -> T:
        async with twolane.connect() as client:
            return await work(client)

    try:
        return run_process(connected)
    except* BrokenPipeError:  # Click would make it 1, which could pass for the command's own code
        os._exit(128 + signal.SIGPIPE)


def with_sandbox(prefix: str, work: Callable[[Sandbox], Awaitable[T]]) -> T:
    async def found(client: Client) -> T:
        return await work(await find(client, prefix))

    return with_client(found)


async def find(client: Client, prefix: str) -> Sandbox:
    if is_sandbox_id(prefix) or not prefix:
        return client.sandboxes.get(prefix)
    found = [each.id for each in await client.sandboxes.list() if each.id.startswith(prefix)]
    if len(found) > 1:
        message = f"Several sandboxes start with {prefix}: {', '.join(found)}."
        raise RequestError("invalid_option", message)
    return client.sandboxes.get(found[0] if found else prefix)


async def tell_of(step: Step, sandbox: Sandbox) -> None:
    """What did not reach the workspace, and which hosts were refused."""
    for left in step.uncommitted:
        why = _NOT_COMMITTED.get(left.reason)
        complain(as_text(f"{left.path} is not committed: {why}." if why else left.path))
    for refusal in step.refused_hosts:
        complain(as_text(refusal.message))
    for step_id, clashes in groupby(step.set_aside, lambda each: each.step):
        for clash in clashes:
            complain(as_text(f"{clash.path} is set aside: another commit changed it first."))
        workspace = (await sandbox.info()).workspace
        complain(f"To commit what is set aside: twolane ws apply {workspace} {step_id}")
