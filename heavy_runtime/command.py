"""The command that the agent is asked to run for an attempt."""

import msgspec
from msgspec import Struct

from heavy_runtime.agent import layout
from router.lane import Attempt
from twolane._job import Job, Language

_INTERPRETERS: dict[Language, list[str]] = {
    "python": ["python", "python3"],
    "javascript": ["node"],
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


def command_for(attempt: Attempt) -> Command:
    language, program = attempt.job.language, attempt.program
    directory, env = layout.WORKSPACE, attempt.env
    if language == "python" and attempt.job.calls_handler and not program.inline:
        arguments = [f"{layout.LAUNCHERS}/python_launcher.py"]
        env = env | {"TWOLANE_PROGRAM": program.path}
    elif not program.inline:
        arguments = [f"./{program.path}" if program.path.startswith(("-", "+")) else program.path]
    elif language == "python":
        arguments = [f"{layout.LAUNCHERS}/python_launcher.py"]
    elif language == "javascript":
        launcher = f"{layout.LAUNCHERS}/node_launcher.cjs"
        arguments = ["--require", launcher, f"{layout.WORKSPACE}/{program.path}"]
    else:
        arguments, directory = [program.path], layout.SOURCES
    if language == "javascript":
        # By itself Node takes half the container's memory for its heap, and then aborts.
        arguments.insert(0, f"--max-old-space-size={attempt.budget.memory_bytes >> 20}")
    return Command(
        interpreters=_INTERPRETERS[language],
        arguments=[*arguments, *attempt.job.args],
        env=env,
        directory=directory,
        cpu_ms=attempt.budget.cpu_ms,
        write_bytes=attempt.budget.write_bytes,
        calls_handler=attempt.job.calls_handler,
    )


def handler_call(job: Job) -> bytes:
    """The file `layout.CALL`."""
    if job.request is None:
        return msgspec.json.encode({"input": job.input})
    return msgspec.json.encode({"request": msgspec.structs.asdict(job.request)})


def inline_source(attempt: Attempt) -> bytes:
    """The file in which the launcher expects the job's code."""
    source = attempt.program.source
    if attempt.job.language == "shell":
        # On the code's own first line, so that line numbers stay true.
        return f". {layout.LAUNCHERS}/shell_launcher.sh; ".encode() + source
    return source
