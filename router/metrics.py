"""What this process counts. A worker sends its counts along with its report of presence."""

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics

from twolane import Result

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
_BUCKETS_S = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300, 3600)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, labels, namespace="twolane", registry=REGISTRY)


MOVES = _counter("moves", "Edge attempts that were dropped for a container.", "reason")
CONFLICTS = _counter("conflicts", "Clashes between commits, by what was done.", "resolution")
POOL_REQUESTS = _counter("pool_requests", "Containers asked of the pool.", "outcome")
_JOBS = _counter("jobs", "Jobs that ended.", "lane", "status")
_CPU = _counter("cpu_seconds", "CPU time of jobs that ended.", "lane")
_CONTAINER = _counter("container_seconds", "Container time of jobs that ended.")
_LATENCY = Histogram(
    "twolane_job_latency_seconds",
    "From a job's acceptance to its result.",
    ["lane"],
    buckets=_BUCKETS_S,
    registry=REGISTRY,
)


def count_ending(result: Result, latency_s: float) -> None:
    lane = result.lane or "none"
    _JOBS.labels(lane, result.status.value).inc()
    _LATENCY.labels(lane).observe(max(latency_s, 0))
    _CPU.labels(lane).inc(max(result.usage.cpu_ms, 0) / 1000)
    _CONTAINER.inc(result.usage.container_ms / 1000)
