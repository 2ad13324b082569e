"""What each lane allows a job, and the words for a job that passed it."""

from msgspec.structs import asdict

from router.lane import Budget
from twolane import Error, Job, Limits, RequestError, Status
from twolane._job import LaneName

MB = 1 << 20
_TIMEOUT_S = 300
_EDGE_CPU_MS = 30_000
_EDGE_MEMORY_MB = 128
_EDGE_WRITE_MB = 128
_HEAVY_MEMORY_MB = 512
_HEAVY_WRITE_MB = 2048
_HEAVY_CPUS = 2
_ANY = 10**12
_MOST = {"timeout_s": 24 * 3600, "memory_mb": 8192, "cpus": 8}
_MOST_AT_EDGE = _MOST | {"memory_mb": _EDGE_MEMORY_MB, "cpu_ms": 300_000}


default_limits = Limits(timeout_s=_TIMEOUT_S, memory_mb=_HEAVY_MEMORY_MB, cpus=_HEAVY_CPUS)


def check_limits(limits: Limits, *, at_edge: bool) -> None:
    for name, value in asdict(limits).items():
        most = (_MOST_AT_EDGE if at_edge else _MOST).get(name, _ANY)
        if value is not None and not 0 < value <= most:
            where = " at the edge" if at_edge else ""
            bound = f"at most {most}{where}" if value > 0 else "more than 0"
            raise RequestError("invalid_limit", f"`limits.{name}` must be {bound}.")


def budget_for(job: Job, lane: LaneName) -> Budget:
    limits = job.limits
    if lane == "edge":
        return Budget(
            timeout_s=limits.timeout_s or _TIMEOUT_S,
            cpu_ms=min(limits.cpu_ms or _EDGE_CPU_MS, _MOST_AT_EDGE["cpu_ms"]),
            memory_bytes=min(limits.memory_mb or _EDGE_MEMORY_MB, _EDGE_MEMORY_MB) * MB,
            write_bytes=_EDGE_WRITE_MB * MB,
            cpus=1,
        )
    return Budget(
        timeout_s=limits.timeout_s or _TIMEOUT_S,
        cpu_ms=limits.cpu_ms,
        memory_bytes=(limits.memory_mb or _HEAVY_MEMORY_MB) * MB,
        write_bytes=_HEAVY_WRITE_MB * MB,
        cpus=limits.cpus or _HEAVY_CPUS,
    )


def excess(status: Status, budget: Budget) -> str | None:
    """What a program with this status did, as a clause."""
    match status:
        case Status.TIMED_OUT:
            return f"ran for longer than {budget.timeout_s:g} s"
        case Status.CPU_EXCEEDED:
            return f"used more than {budget.cpu_ms:g} ms of CPU time"
        case Status.OUT_OF_MEMORY:
            return f"needed more than {budget.memory_bytes // MB} MB of memory"
        case Status.DISK_EXCEEDED:
            return f"wrote more than {budget.write_bytes // MB} MB"
    return None


def excess_error(status: Status, budget: Budget, lane: LaneName) -> Error:
    at_ceiling = lane == "edge" and budget.memory_bytes == _EDGE_MEMORY_MB * MB
    fixes = {
        Status.TIMED_OUT: "Raise `limits.timeout_s` to allow more.",
        Status.CPU_EXCEEDED: "Raise `limits.cpu_ms` to allow more.",
        Status.OUT_OF_MEMORY: "That is the most at the edge."
        if at_ceiling
        else "Raise `limits.memory_mb` to allow more.",
        Status.DISK_EXCEEDED: "That is the most at the edge."
        if lane == "edge"
        else "Split the work among several jobs.",
    }
    return Error(status.value, f"The program {excess(status, budget)}. {fixes[status]}")
