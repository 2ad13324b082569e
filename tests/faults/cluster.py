"""Three NATS nodes and two hosts that run `twolane up`, each with its own address and disk."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import anyio
import docker
import httpx
import psutil

from heavy_runtime.container_sweeper import OWNER_LABEL
from tests.faults.network import Network, mount_disk, unmount_disk
from tests.support.own_docker import own_docker
from tests.support.service import TWOLANE
from twolane_app.nats_binary import ensure_nats_server
from twolane_app.preparation import CACHE_DIR, load_edge_lane

_HERE = Path(__file__).parent
_NODE_DISK_MB, _HOST_DISK_MB = 512, 1024
_HOST_CONFIGURATION = "[edge]\nworkers = 1\n[heavy]\npool = 1\n[service]\ndrain_s = 2\n"
_NODE_CONFIGURATION = """
server_name: {name}
listen: {address}:4222
http: {address}:8222
max_payload: 8MB
jetstream {{ store_dir: "{disk}", sync_interval: always, max_file_store: 10GB }}
cluster {{ name: faults, listen: {address}:6222, routes: [{routes}] }}
{accounts}
"""


class Machine:
    def __init__(self, name, network, folder, logs, disk_mb):
        self.name = name
        self.address = network.add(name)
        self.folder = folder / name
        self.disk = mount_disk(self.folder / "disk", disk_mb)
        self.log = logs / f"{name}.log"
        self.env = dict(os.environ)
        self.command = []
        self.process = None
        self._network = network

    def start(self):
        command = self._network.command_on(self.name, *self.command)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def kill(self):
        """With all that it has started, as in a power cut."""
        if self.process and self.process.poll() is None:
            own = psutil.Process(self.process.pid)
            for process in [own, *own.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()

    def require_alive(self):
        if (code := self.process.poll()) is not None:
            raise NoRecovery(f"{self.name} ended by itself with code {code}: see {self.log}")


class Node(Machine):
    def configure(self, program, nodes, accounts):
        routes = ", ".join(f"nats://{each.address}:6222" for each in nodes)
        file = self.folder / "nats.conf"
        file.write_text(_NODE_CONFIGURATION.format(**vars(self), routes=routes, accounts=accounts))
        self.command = [program, "-c", file]

    async def report(self, page):
        """From its monitoring port. Empty if it is down or unwell."""
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=3) as http:
            with suppress(httpx.HTTPError):
                answer = await http.get(f"http://{self.address}:8222/{page}")
                return answer.raise_for_status().json()
        return {}


class Host(Machine):
    """Its cache and temporary files are on its disk."""

    def install(self, python_path, engine_env):
        self.home, self.cache = self.folder / "home", self.disk / "twolane"
        self.home.mkdir()
        (self.home / "twolane.toml").write_text(_HOST_CONFIGURATION)
        (self.disk / "tmp").mkdir()
        _copy_newest_builds(self.cache / "edge")
        self.env = {name: it for name, it in self.env.items() if not name.startswith("NATS_")}
        self.env |= engine_env | {
            "TWOLANE_HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.disk),
            "TMPDIR": str(self.disk / "tmp"),
            "PYTHONPATH": os.pathsep.join(map(str, python_path)),
        }

    @property
    def identity(self):
        return json.loads((self.home / "identity.json").read_text())

    def worker(self, lane):
        children = psutil.Process(self.process.pid).children()
        return next(each for each in children if each.cmdline()[-1:] == [lane])


class NoRecovery(Exception):
    pass


class Cluster:
    def __init__(self, network, nodes, hosts, lanes, engine):
        self.network = network
        self.nodes = nodes
        self.hosts = hosts
        self.lanes = lanes
        self.engine = engine  # None if it is the machine's, which is not ours to restart

    def url(self, user, password):
        return ",".join(f"nats://{user}:{password}@{each.address}:4222" for each in self.nodes)

    @property
    def admin_url(self):
        return self.url("admin", self.hosts[0].identity["admin_key"])

    def start(self):
        """All at once, so that the hosts meet a cluster that has no leader yet."""
        first = self.hosts[0]
        accounts = subprocess.check_output([*TWOLANE, "keys", "accounts"], env=first.env, text=True)
        program = ensure_nats_server(CACHE_DIR, print)
        for node in self.nodes:
            node.configure(program, self.nodes, accounts)
            node.start()
        for host in self.hosts:
            host.env["TWOLANE_NATS"] = self.url("_service", first.identity["service_password"])
            host.env["TWOLANE_ADMIN_KEY"] = first.identity["admin_key"]
            host.command = [*TWOLANE, "up", "--http-port", "0", "--lanes", ",".join(self.lanes)]
            host.start()

    async def leader_of(self, stream):
        while True:
            for node in self.nodes:
                for account in (await node.report("jsz?streams=1")).get("account_details", ()):
                    for each in account.get("stream_detail", ()):
                        if (each["name"], each["cluster"].get("leader")) == (stream, node.name):
                            return node
            await anyio.sleep(0.2)

    async def recovered(self, within_s):
        """Waits until every node is up to date and every worker is taking jobs."""
        missing = None
        with anyio.move_on_after(within_s):
            while missing := await self._missing():
                await anyio.sleep(0.3)
            return
        raise NoRecovery(f"after {within_s:g} s there is still no {missing}")

    async def _missing(self):
        for machine in (*self.nodes, *self.hosts):
            machine.require_alive()
        serving = set()
        for node in self.nodes:
            if not await node.report("healthz"):
                return f"healthy {node.name}"
            for each in (await node.report("connz?subs=1")).get("connections", ()):
                if any(".cancelled." in subject for subject in each.get("subscriptions_list", ())):
                    serving.add((each["ip"], each["name"]))
        for host in self.hosts:
            for lane in self.lanes:
                if (host.address, f"{lane} worker") not in serving:
                    return f"{lane} worker on {host.name}"
            if not (host.home / "service.json").exists():
                return f"gateway on {host.name}"
        return None

    def stop_hosts(self):
        running = [host.process for host in self.hosts if host.process]
        for process in running:
            process.send_signal(signal.SIGTERM)
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)

    def containers(self):
        """Those of its hosts, running or not."""
        if "heavy" not in self.lanes:
            return []
        with closing(docker.from_env(environment=self.hosts[0].env).api) as api:
            owners = {host.identity["id"] for host in self.hosts}
            found = api.containers(all=True, filters={"label": OWNER_LABEL})
        return [each["Names"][0] for each in found if each["Labels"][OWNER_LABEL] in owners]


@contextmanager
def running_cluster(logs, lanes, *, own_engine, unconditional):
    load_edge_lane(print)
    python_path = [_HERE.parents[1], *[_HERE / "unconditional"] * unconditional]
    with ExitStack() as stack:
        folder, network = Path(stack.enter_context(tempfile.TemporaryDirectory())), Network()
        engine = stack.enter_context(own_docker()) if own_engine else None
        nodes = [Node(f"node{n}", network, folder, logs, _NODE_DISK_MB) for n in (1, 2, 3)]
        hosts = [Host(f"host{n}", network, folder, logs, _HOST_DISK_MB) for n in (1, 2)]
        for machine in (*nodes, *hosts):
            stack.callback(unmount_disk, machine.disk)
            stack.callback(machine.kill)
        for host in hosts:
            host.install(python_path, engine.env if engine else {})
        cluster = Cluster(network, nodes, hosts, lanes, engine)
        stack.callback(cluster.stop_hosts)
        cluster.start()
        yield cluster


def _copy_newest_builds(destination):
    """Of each kind the last used, as the machine's cache also keeps other versions' builds."""
    folders = [each for each in (CACHE_DIR / "edge").glob("*-*") if each.is_dir()]
    by_age = sorted(folders, key=lambda each: each.stat().st_mtime)
    for kind, folder in {each.name.rpartition("-")[0]: each for each in by_age}.items():
        if not kind.startswith("wasi"):
            shutil.copytree(folder, destination / folder.name, symlinks=True)
