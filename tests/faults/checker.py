"""Compares what the senders heard with what the cluster holds in the end."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import anyio

from tests.faults.load import BALLAST
from twolane import LogEntry, Result, Status, TwolaneError

_COMMITTING = (Status.SUCCEEDED, Status.FAILED)
_READERS = 16
# The endings that a fault may force on a job, as the docs promise them.
_EXCUSES = {(Status.ABANDONED, "worker_lost"), (Status.CONFLICT, "conflict")}


@dataclass
class Evidence:
    results: dict[str, Result] = field(default_factory=dict)
    logs: dict[str, list[LogEntry]] = field(default_factory=dict)
    files: dict[tuple[str, str], str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    containers: list[str] = field(default_factory=list)


async def gather(client, errands):
    evidence, waiting = Evidence(), iter(errands)

    async def read_results():
        for errand in waiting:
            try:
                if errand.results or (await client.status(errand.id)).ended:
                    evidence.results[errand.id] = await client.result(errand.id)
            except TwolaneError as error:
                evidence.unreadable.append(f"{errand.id}: {error}")

    async with anyio.create_task_group() as readers:
        for _ in range(_READERS):
            readers.start_soon(read_results)
    for name in [each.name for each in await client.workspaces()]:
        workspace = client.workspace(name)
        try:
            evidence.logs[name] = await workspace.log()
            for file in (each for each in await workspace.list() if each.path != BALLAST):
                evidence.files[name, file.path] = (await workspace.read(file.path)).decode()
        except TwolaneError as error:
            evidence.unreadable.append(f"{name}: {error}")
    return evidence


def violations(errands, evidence):
    """Each is a line that starts with its kind."""
    commits, places = defaultdict(list), defaultdict(list)
    for name, log in evidence.logs.items():
        if sorted(entry.version for entry in log) != list(range(1, len(log) + 1)):
            yield f"versions: those of {name} do not count its commits"
        for entry in (each for each in log if each.job):
            commits[entry.job].append((name, entry.version))
    for place, text in evidence.files.items():
        for line in text.splitlines():
            places[line].append(place)
    claims = Counter()
    for errand in errands:
        result = evidence.results.get(errand.id)
        claimed = [(result.workspace, result.commit.version)] if result and result.commit else []
        claims.update(claimed)
        yield from _of_result(errand, result)
        due = int(bool(result and result.status in _COMMITTING and errand.sort.appends))
        if (logged := commits.pop(errand.id, [])) != claimed or len(logged) != due:
            yield f"commits: {errand.id} is due {due}, claims {claimed} and has {logged}"
        if (found := places.pop(errand.value, [])) != [(errand.workspace, errand.file)] * due:
            yield f"values: that of {errand.id} is due {due} times, and is in {found}"
    yield from (f"versions: {n} jobs claim {version}" for version, n in claims.items() if n > 1)
    yield from (f"commits: {job} has one, and was never sent" for job in commits)
    yield from (f"values: no job wrote {value!r}" for value in places)
    yield from (f"unreadable: {each}" for each in evidence.unreadable)
    yield from (f"containers: {name} is left" for name in evidence.containers)


def _of_result(errand, result):
    if result is None:
        yield f"results: {errand.id} {'has none' if errand.accepted else 'was never accepted'}"
        return
    if any(heard != result for heard in errand.results):
        yield f"results: {errand.id} has had more than one"
    sort, error = errand.sort, result.error
    too_late_to_cancel = sort.ends is Status.CANCELLED and result.status is Status.SUCCEEDED
    as_planned = result.status is sort.ends and not (result.status in _COMMITTING and error)
    if not (as_planned or too_late_to_cancel or (result.status, error and error.code) in _EXCUSES):
        yield f"endings: {errand.id} ended {result.status.value}: {error or result.stderr[-300:]}"
