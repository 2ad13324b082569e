"""The command that the agent is asked to run for an attempt."""

from msgspec import Struct

from heavy_runtime.agent import layout
from heavy_runtime.container import ROOTS_HOME
from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.proxy import proxy_environment
from router.lane import Attempt
from twolane._job import Language

_INTERPRETERS: dict[Language, list[str]] = {
    "python": ["python", "python3"],
    "javascript": ["node"],
    "typescript": ["node"],
    "shell": ["bash", "sh"],
}


class Command(Struct, frozen=True, kw_only=True):
    interpreters: list[str]  # the first that the image has is used
    arguments: list[str]
    env: dict[str, str]
    directory: str
    cpu_ms: float | None
    write_bytes: int
    calls_handler: bool
    has_start_script: bool
    cached: list[str]
    ignored: list[str]


def command_for(attempt: Attempt) -> Command:
    job, program = attempt.job, attempt.program
    directory = layout.WORKSPACE
    env = proxy_environment(job.allow_hosts or [], program.source) | attempt.env
    if attempt.setup.root:
        env |= {"HOME": ROOTS_HOME, "USER": "root"} | job.env
    if job.language in ("javascript", "typescript"):
        arguments = _node_arguments(attempt)
    elif job.language == "python" and (program.inline or job.calls_handler):
        arguments = [f"{layout.LAUNCHERS}/python_launcher.py"]
        if not program.inline:
            env = env | {"TWOLANE_PROGRAM": program.path}
    elif program.inline:
        arguments, directory = [program.path], layout.SOURCES
    else:
        arguments = [_as_operand(program.path)]
    return Command(
        interpreters=_INTERPRETERS[job.language],
        arguments=[*arguments, *job.args],
        env=env,
        directory=directory,
        cpu_ms=attempt.budget.cpu_ms,
        write_bytes=attempt.budget.write_bytes,
        calls_handler=job.calls_handler,
        has_start_script=bool(attempt.setup.start_script),
        cached=attempt.persistence.cached,
        ignored=attempt.persistence.ignored,
    )


def _node_arguments(attempt: Attempt) -> list[str]:
    job, program = attempt.job, attempt.program
    # By itself Node takes half the container's memory for its heap, and then aborts.
    arguments = [f"--max-old-space-size={attempt.budget.memory_bytes >> 20}"]
    # JavaScript may import TypeScript, but another image's Node may be too old for the options.
    if job.language == "typescript" or job.image in (None, DEFAULT_IMAGE):
        arguments += ["--experimental-transform-types", "--disable-warning=ExperimentalWarning"]
    if job.calls_handler:
        arguments += ["--require", f"{layout.LAUNCHERS}/node_handler.cjs"]
    if not program.inline:
        return [*arguments, _as_operand(program.path)]
    launcher = f"{layout.LAUNCHERS}/node_launcher.cjs"
    return [*arguments, "--require", launcher, f"{layout.WORKSPACE}/{program.path}"]


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "+")) else path


def inline_source(attempt: Attempt) -> bytes:
    """The file in which the launcher expects the job's code."""
    source = attempt.program.source
    if attempt.job.language == "shell":
        # On the code's own first line, so that line numbers stay true.
        return f". {layout.LAUNCHERS}/shell_launcher.sh; ".encode() + source
    return source
