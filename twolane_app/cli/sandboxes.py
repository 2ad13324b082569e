"""`twolane sandbox`: the commands about a sandbox's life."""

import time
from typing import Annotated

import msgspec
import typer

from twolane import Sandbox, SandboxInfo
from twolane_app.cli import sandboxes_terms as terms
from twolane_app.cli.jobs import InWorkspace
from twolane_app.cli.sandboxes_terms import Id, spec_of, tell_of, with_client, with_sandbox
from twolane_app.cli.terminal import Json, as_text, complain, pairs, print_json, print_table
from twolane_app.cli.workspaces import Labels, print_commit

commands = typer.Typer(help="Containers that last across commands.", no_args_is_help=True)
snapshots = typer.Typer(help="Files for new sandboxes to start from.", no_args_is_help=True)
commands.add_typer(snapshots, name="snapshots")

Idle = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="How long it may go without a call.")
]


@commands.command()
def create(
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
    cpus: float | None = None,
    snapshot: Annotated[str | None, typer.Option(help="To start from: its id or name.")] = None,
    idle: Idle = None,
    on_idle: Annotated[str, typer.Option(help="kill or pause.")] = "kill",
    auto_resume: Annotated[
        bool, typer.Option("--auto-resume", help="A call wakes it when it is paused.")
    ] = False,
    keep_paused: Annotated[float | None, typer.Option(metavar="SECONDS")] = None,
    as_json: Json = False,
) -> None:
    """Start a sandbox, and print its id."""
    spec = spec_of(
        workspace=workspace,
        profile=profile,
        image=image,
        packages={"pip": pip, "npm": npm, "apt": apt},
        allow_hosts=allow_host,
        secrets=secret,
        env=env,
        label=label,
        limits={"memory_mb": memory, "cpus": cpus},
        snapshot=snapshot,
        idle_s=idle,
        on_idle=on_idle,
        auto_resume=auto_resume,
        keep_paused_s=keep_paused,
    )
    made = with_client(lambda client: client.sandboxes.create(**spec))
    if as_json:
        print_json(with_sandbox(made.id, Sandbox.info))
    else:
        print(made.id)


@commands.command("list")
def show(label: Labels = None, as_json: Json = False) -> None:
    """Show your sandboxes, oldest first."""
    labels = pairs("--label", label)
    found = with_client(lambda client: client.sandboxes.list(labels=labels))
    if as_json:
        print_json(found)
        return
    rows = (
        [each.id, each.state, each.workspace, each.profile, _fate(each), _labels(each)]
        for each in found
    )
    print_table(["id", "state", "workspace", "profile", "if idle", "labels"], rows)


@commands.command()
def info(sandbox_id: Id, as_json: Json = False) -> None:
    """Show one sandbox."""
    found = with_sandbox(sandbox_id, Sandbox.info)
    if as_json:
        print_json(found)
        return
    shown = msgspec.structs.asdict(found) | {
        "labels": _labels(found),
        "allow_hosts": " ".join(found.allow_hosts),
        "created_s": None,
        "expires_s": None,
        "created": _utc(found.created_s) + " UTC",
        "if idle": _fate(found),
    }
    for name, value in shown.items():
        if value not in (None, ""):
            print(f"{name:15}{as_text(str(value))}")


@commands.command()
def extend(sandbox_id: Id, seconds: float, as_json: Json = False) -> None:
    """Set how long it may go without a call, from now on."""
    _print_state(with_sandbox(sandbox_id, lambda it: it.update(idle_s=seconds)), as_json)


@commands.command()
def pause(
    sandbox_id: Id,
    memory: Annotated[bool, typer.Option(help="Keep its processes, or only its files.")] = True,
    as_json: Json = False,
) -> None:
    """Stop its processes where they are."""
    _print_state(with_sandbox(sandbox_id, lambda it: it.pause(memory=memory)), as_json)


@commands.command()
def resume(sandbox_id: Id, idle: Idle = None, as_json: Json = False) -> None:
    """Go on with a sandbox that is paused or lost."""
    resumed = with_sandbox(sandbox_id, lambda it: it.resume(idle_s=idle))
    if resumed.lost:
        complain(resumed.lost)
    _print_state(resumed, as_json)


@commands.command()
def kill(sandbox_id: Id) -> None:
    """End it. Its last changes are committed, and its workspace stays."""
    with_sandbox(sandbox_id, Sandbox.kill)


@commands.command()
def commit(sandbox_id: Id, as_json: Json = False) -> None:
    """Commit what processes that are still running have written."""

    async def take_step(sandbox: Sandbox) -> None:
        step = await sandbox.commit()
        if as_json:
            print_json(step)
        else:
            print_commit(step.commit, as_json)
            await tell_of(step, sandbox)

    with_sandbox(sandbox_id, take_step)


@snapshots.command("create")
def take_snapshot(
    sandbox_id: Id, name: Annotated[str | None, typer.Argument()] = None, as_json: Json = False
) -> None:
    """Save a sandbox's files, and print the snapshot's id."""
    taken = with_sandbox(sandbox_id, lambda it: it.snapshot(name))
    if as_json:
        print_json(taken)
    else:
        print(taken.id)


@snapshots.command("list")
def show_snapshots(as_json: Json = False) -> None:
    """Show your snapshots."""
    found = with_client(lambda client: client.sandboxes.snapshots())
    if as_json:
        print_json(found)
    else:
        rows = ([each.id, each.name or "", each.sandbox, _utc(each.created_s)] for each in found)
        print_table(["id", "name", "sandbox", "UTC"], rows)


@snapshots.command("rm")
def remove_snapshot(snapshot: Annotated[str, typer.Argument(help="Its id or name.")]) -> None:
    """Remove a snapshot."""
    with_client(lambda client: client.sandboxes.delete_snapshot(snapshot))


def _print_state(sandbox: SandboxInfo, as_json: bool) -> None:
    if as_json:
        print_json(sandbox)
    else:
        print(f"{sandbox.id} is {sandbox.state}. If idle, it is {_fate(sandbox)}.")


def _fate(sandbox: SandboxInfo) -> str:
    if sandbox.expires_s is None:
        return "kept"
    pauses = sandbox.state == "running" and sandbox.on_idle == "pause"
    left_s = max(sandbox.expires_s - time.time(), 0)
    return f"{'paused' if pauses else 'killed'} in {left_s:,.0f} s"


def _labels(sandbox: SandboxInfo) -> str:
    return " ".join(f"{name}={value}" for name, value in sandbox.labels.items())


def _utc(time_s: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time_s))
