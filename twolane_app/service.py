"""`twolane up`: starts and stops the NATS server, the gateway, the workers and the HTTP port."""

import asyncio
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import anyio
import msgspec
from anyio.abc import TaskGroup
from filelock import Timeout
from msgspec import Struct
from msgspec.structs import replace
from starlette.routing import BaseRoute

from router.gateway import serve_gateway
from router.job_cleaner import clean_for_ever
from router.keys import ADMIN
from router.logs import start_logging
from router.presence import Presence
from router.profiles import resolve_profiles
from router.storage import Storage, open_storage
from twolane import ServiceError
from twolane._autostart import READY
from twolane._home import Address, Home
from twolane._job import LaneName
from twolane._urls import servers_in, with_credential
from twolane_app.children import Child
from twolane_app.configuration import Configuration, load_configuration
from twolane_app.console.routes import console_routes
from twolane_app.console.tokens import sign_in_link
from twolane_app.e2b.routes import e2b_routes
from twolane_app.http.credentials import Credentials
from twolane_app.http.monitoring import Monitor
from twolane_app.http.server import DEFAULT_HTTP_PORT, HttpPort
from twolane_app.identity import Identity, load_identity, save_identity
from twolane_app.idleness import wait_until_idle
from twolane_app.nats_binary import ensure_nats_server
from twolane_app.nats_config import SERVICE_USER
from twolane_app.nats_server import DEFAULT_PORT, NatsServer, choose_port
from twolane_app.preparation import CACHE_DIR, Report, load_edge_lane, prepare_heavy_lane
from twolane_app.process_setup import run_process
from twolane_app.worker_process import Orders, worker_child

_CLEAN_UP_S = 20  # what a worker gets, after draining, to remove its containers


class Options(Struct, frozen=True, kw_only=True):
    port: int | None
    http_port: int | None
    nats_url: str | None
    lanes: list[LaneName]
    gateway: bool
    automatic: bool


def run_service(options: Options, report: Report) -> None:
    home = Home()
    configuration = load_configuration(home)
    start_logging(configuration.log, "gateway" if options.gateway else "supervisor")
    with _as_only_service(home, take_over=not options.automatic):
        identity = _with_given_credentials(load_identity(home), options.nats_url or "")
        preferred = identity.http_port or (None if options.automatic else DEFAULT_HTTP_PORT)
        http = HttpPort(configuration.http.listen, options.http_port, preferred)
        save_identity(home, identity := replace(identity, http_port=http.number))
        server = (
            None
            if options.nats_url
            else _own_server(home, identity, configuration, options, report)
        )
        if "edge" in options.lanes:
            load_edge_lane(report)
        if "heavy" in options.lanes:
            prepare_heavy_lane(report)
        run_process(_Service(home, identity, configuration, options, server, http).serve)


def _with_given_credentials(identity: Identity, nats_url: str) -> Identity:
    """The gateways of a cluster all have those that its accounts were printed with."""
    if (server := servers_in(nats_url)[0]).username == SERVICE_USER and server.password:
        identity = replace(identity, service_password=server.password)
    return replace(identity, admin_key=os.environ.get("TWOLANE_ADMIN_KEY") or identity.admin_key)


@contextmanager
def _as_only_service(home: Home, *, take_over: bool) -> Iterator[None]:
    home.create()
    patience_s = 2  # a client that looks for the service holds the lock for an instant
    if take_over and (running := home.address()) and running.automatic:
        os.kill(running.pid, signal.SIGTERM)
        patience_s = 60
    lock = home.service_lock()
    try:
        lock.acquire(timeout=patience_s)
    except Timeout:
        raise ServiceError(
            "already_running",
            f"twolane is already running in {home.path}. "
            "Stop it, or set TWOLANE_HOME to another folder.",
        ) from None
    try:
        home.address_file.unlink(missing_ok=True)
        yield
    finally:
        home.address_file.unlink(missing_ok=True)
        lock.release()


def _own_server(
    home: Home, identity: Identity, configuration: Configuration, options: Options, report: Report
) -> NatsServer:
    program, host = ensure_nats_server(CACHE_DIR, report), configuration.nats.listen
    preferred = identity.port or (None if options.automatic else DEFAULT_PORT)
    return NatsServer(program, home, identity, host, choose_port(host, options.port, preferred))


class _Service(Struct):
    home: Home
    identity: Identity
    configuration: Configuration
    options: Options
    server: NatsServer | None
    http: HttpPort

    async def serve(self) -> None:
        url = self.server.service_url if self.server else self.options.nats_url or ""
        async with anyio.create_task_group() as processes:
            stop = _stop_signal(processes)
            if self.server:
                await processes.start(self.server.supervise)
            async with open_storage(url, "gateway", accounts=self._has_accounts) as storage:
                await storage.ensure()
                await self._serve_until(stop, storage, url)
            if self.server:
                await self.server.stop(within_s=30)

    @property
    def _has_accounts(self) -> bool:
        user = servers_in(self.options.nats_url or "")[0].username
        return bool(self.server) or user == SERVICE_USER

    async def _apply_keys(self, storage: Storage) -> None:
        """An operator's own server is theirs to reload, with what `keys accounts` then prints."""
        identity = load_identity(self.home)
        passwords = {it.name: it.key.password for it in storage.principals if it.key.password}
        if passwords != identity.keys:
            save_identity(self.home, identity := replace(identity, keys=passwords))
            if self.server:
                self.server.configure(identity)
                await self.server.reload()

    async def _serve_until(self, stop: anyio.Event, storage: Storage, url: str) -> None:
        service = self.configuration.service
        async with anyio.create_task_group() as tasks:
            credentials = Credentials(storage, self.identity.admin_key)
            monitor = Monitor(storage, self.identity.id, self.options.lanes, stop)
            routes: list[BaseRoute] = []
            if self.options.gateway:
                routes += await self._start_gateway(tasks, storage, credentials)
                routes += monitor.metrics_routes(credentials)
            routes += monitor.health_routes()
            workers = await self._start_workers(tasks, url)
            tasks.start_soon(self.http.serve, routes)
            self._announce(url)
            if self.options.automatic and self.server:
                tasks.start_soon(
                    wait_until_idle, self.server, self.http, storage, service.idle_exit_s, stop.set
                )
            await stop.wait()

            self.home.address_file.unlink(missing_ok=True)
            async with anyio.create_task_group() as stopping:
                for worker in workers:
                    stopping.start_soon(worker.stop, service.drain_s + _CLEAN_UP_S)
            with anyio.move_on_after(2), suppress(ServiceError):
                await Presence(storage.presence, self.identity.id).withdraw()
            tasks.cancel_scope.cancel()

    async def _start_gateway(
        self, tasks: TaskGroup, storage: Storage, credentials: Credentials
    ) -> list[BaseRoute]:
        """Returns its routes."""
        retention = self.configuration.retention
        profiles = resolve_profiles(self.configuration.profiles)
        await tasks.start(serve_gateway, storage, profiles)
        await storage.roster.watch(partial(self._apply_keys, storage))
        tasks.start_soon(
            clean_for_ever, storage, retention.days * 86400, int(retention.max_gb * 1e9)
        )
        return [
            *e2b_routes(credentials, profiles, tasks),
            *console_routes(storage, credentials, profiles),
        ]

    async def _start_workers(self, tasks: TaskGroup, url: str) -> list[Child]:
        counts: dict[LaneName, int] = {
            "heavy": 1,  # first, so that the edge knows from its first job whether jobs can move
            "edge": self.configuration.edge.workers or _cores(),
        }
        workers = []
        for lane in (lane for lane in counts if lane in self.options.lanes):
            orders = Orders(
                lane=lane,
                url=url,
                accounts=self._has_accounts,
                installation=self.identity.id,
                configuration=self.configuration,
                stands_in_for_edge="edge" not in self.options.lanes,
            )
            async with anyio.create_task_group() as starting:
                for number in range(counts[lane]):
                    workers.append(worker_child(replace(orders, number=number)))
                    starting.start_soon(tasks.start, workers[-1].supervise)
        return workers

    def _announce(self, url: str) -> None:
        if self._has_accounts:
            url = with_credential(url, ADMIN, self.identity.admin_key)
        address = Address(
            url=url, http_url=self.http.url, pid=os.getpid(), automatic=self.options.automatic
        )
        self.home.write_private(self.home.address_file, msgspec.json.encode(address))
        link = sign_in_link(self.http.url, ADMIN, self.identity.admin_key)
        console = f"The console is at {link}\n" if self.options.gateway else ""
        # In one write, as a reader may close the pipe after the first line.
        print(f"{READY}\n{console}", end="", flush=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _stop_signal(everything: TaskGroup) -> anyio.Event:
    stop = anyio.Event()

    def on_signal(number: int) -> None:
        if stop.is_set():
            everything.cancel_scope.cancel()
        elif number == signal.SIGINT:
            print("Letting running jobs finish. Press Ctrl-C again to stop now.", file=sys.stderr)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    return stop
