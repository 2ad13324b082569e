"""The routes for an orchestrator's probes, and for Prometheus."""

from collections.abc import Iterable, Iterator
from functools import partial

import anyio
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from router.keys import ADMIN
from router.metrics import REGISTRY
from router.presence import Presence, Report
from router.queues import Queue, queues_of
from router.storage import Storage
from twolane import ServiceError
from twolane._job import LaneName
from twolane_app.http.credentials import Credentials, is_same

_ANSWER_WITHIN_S = 3
_QUEUE_GAUGES = {
    "queue_waiting": ("waiting", "Jobs that no worker has taken."),
    "queue_taken": ("taken", "Jobs in workers' hands."),
    "queue_oldest_seconds": ("oldest_s", "How long the first job in line has waited."),
}
_WORKER_GAUGES = {
    "worker_jobs": ("jobs", "Jobs in the worker's hands."),
    "worker_capacity": ("capacity", "Jobs that the worker would take at once."),
    "pool_containers": ("spares", "Started containers that wait for a job."),
}


class Monitor:
    def __init__(
        self, storage: Storage, host: str, lanes: list[LaneName], stopping: anyio.Event
    ) -> None:
        self._storage = storage
        self._presence = Presence(storage.presence, host)
        self._lanes = lanes
        self._stopping = stopping

    def health_routes(self) -> list[BaseRoute]:
        """Probes carry no credential, so these tell nothing but a state."""
        return [Route("/healthz", _alive), Route("/readyz", self._ready)]

    def metrics_routes(self, credentials: Credentials) -> list[BaseRoute]:
        return [Route("/metrics", partial(self._metrics, credentials))]

    async def _ready(self, _: Request) -> Response:
        obstacle = await self._obstacle()
        return PlainTextResponse(f"{obstacle or 'ready'}\n", 503 if obstacle else 200)

    async def _obstacle(self) -> str | None:
        if self._stopping.is_set():
            return "draining"
        try:
            with anyio.fail_after(_ANSWER_WITHIN_S):
                reports = await self._presence.reports()
        except (ServiceError, TimeoutError):
            return "JetStream does not answer"
        working = {it.lane for it in reports if it.host == self._presence.host and not it.problem}
        broken = [lane for lane in self._lanes if lane not in working]
        return f"the {broken[0]} lane cannot run jobs" if broken else None

    async def _metrics(self, credentials: Credentials, request: Request) -> Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        admin = credentials.named(ADMIN)
        if not (admin and scheme.lower() == "bearer" and is_same(token, admin.password)):
            advice = "Send admin's key as a bearer token. It is the password in NATS_URL.\n"
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        try:
            queues = [it for each in self._storage.principals for it in await queues_of(each)]
            reports = await self._presence.reports()
        except ServiceError as error:
            return PlainTextResponse(f"{error.message}\n", 503)
        scrape = _Scrape(self._presence.host, queues, reports)
        return Response(generate_latest(scrape), media_type=CONTENT_TYPE_LATEST)


async def _alive(_: Request) -> Response:
    return PlainTextResponse("alive\n")


class _Scrape:
    def __init__(self, host: str, queues: list[Queue], reports: list[Report]) -> None:
        self._host = host
        self._queues = queues
        self._workers = {(it.host, f"{it.lane}-{it.number}"): it for it in reports}

    def collect(self) -> Iterable[Metric]:
        queues = {(each.principal, each.lane): each for each in self._queues}
        yield from _gauges(_QUEUE_GAUGES, ("principal", "lane"), queues.items())
        yield from _gauges(_WORKER_GAUGES, ("host", "worker"), self._workers.items())
        up = GaugeMetricFamily(
            "twolane_worker_up", "If it can run jobs.", labels=("host", "worker")
        )
        for labels, report in self._workers.items():
            up.add_metric(labels, report.problem is None)
        yield up
        yield from self._counts()

    def _counts(self) -> Iterable[Metric]:
        """Each process's own series, so that one that restarts resets only its own counters."""
        texts = {labels: report.counts for labels, report in self._workers.items()}
        texts[self._host, "gateway"] = generate_latest(REGISTRY).decode()
        merged: dict[str, Metric] = {}
        for (host, worker), text in texts.items():
            for family in text_string_to_metric_families(text):
                into = merged.setdefault(
                    family.name, Metric(family.name, family.documentation, family.type)
                )
                for sample in family.samples:
                    labels = sample.labels | {"host": host, "worker": worker}
                    into.add_sample(sample.name, labels, sample.value)
        return merged.values()


def _gauges(
    gauges: dict[str, tuple[str, str]],
    labels: tuple[str, str],
    sources: Iterable[tuple[tuple[str, str], object]],
) -> Iterator[Metric]:
    for name, (attribute, meaning) in gauges.items():
        family = GaugeMetricFamily(f"twolane_{name}", meaning, labels=labels)
        for values, source in sources:
            family.add_metric(values, getattr(source, attribute))
        yield family
