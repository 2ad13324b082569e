"""One run: starts a cluster, sends the jobs while the faults come one by one, and checks."""

import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import anyio

import twolane
from tests.faults import checker
from tests.faults.cluster import NoRecovery, running_cluster
from tests.faults.faults import FAULTS, schedule
from tests.faults.load import Load, plan

_MOST_SHOWN = 10  # of each kind of violation


@dataclass
class Trial:
    seed: int
    jobs: int
    faults: int
    kinds: list[str]
    edge_only: bool
    patience: float
    logs: Path
    unconditional: bool
    violations: list[str] = field(default_factory=list)

    async def run(self):
        random = Random(self.seed)
        self._errands = plan(self.jobs, random, edge_only=self.edge_only)
        self._schedule, self._injected = schedule(self.kinds, self.faults, random), Counter()
        with running_cluster(
            self.logs,
            ["edge"] if self.edge_only else ["edge", "heavy"],
            own_engine="restart-docker" in self._schedule,
            unconditional=self.unconditional,
        ) as cluster:
            await cluster.recovered(max(self.patience, 120))
            self._began = time.monotonic()
            async with twolane.connect(cluster.admin_url) as client:
                self._load = Load(client)
                await self._load.add_ballast()
                await self._send_and_break(cluster)
                await self._load.finish(self.patience)
                self._took_s = time.monotonic() - self._began
                self._evidence = await checker.gather(client, self._errands)
            cluster.stop_hosts()
            self._evidence.containers = cluster.containers()
        self.violations += checker.violations(self._errands, self._evidence)

    async def _send_and_break(self, cluster):
        if not self._schedule:
            await self._load.send(self._errands)
        try:
            for number, name in enumerate(self._schedule):
                share = self._errands[number :: len(self._schedule)]
                with anyio.fail_after(self.patience):
                    await self._inject(cluster, name, share, Random(f"{self.seed} {number}"))
                await cluster.recovered(self.patience)
        except (NoRecovery, TimeoutError) as error:
            self._errands = [each for each in self._errands if each.sent]
            self.violations.append(f"recovery: {name}: {str(error) or 'jobs stopped ending'}")

    async def _inject(self, cluster, name, share, random):
        """Half of its jobs come in a burst that it interrupts, and the rest while it lasts."""
        kind, half = FAULTS[name], len(share) // 2
        lasts_s = random.uniform(*kind.lasts_s)
        await self._load.send(share[:half])
        await anyio.sleep(random.uniform(0, 0.3))
        async with kind.inject(cluster, random) as what:
            self._injected[name] += 1
            print(
                f"{time.strftime('%T')} {self._injected.total():3} {name}: {what}, "
                f"for {lasts_s:.0f} s, with {len(self._load.in_flight)} jobs in flight",
                flush=True,
            )
            rest = iter(share[half:])
            with anyio.move_on_after(lasts_s):
                await self._load.send(rest, every_s=lasts_s / max(len(share) - half, 1))
                await anyio.sleep_forever()
        await self._load.send(rest)

    def summary(self):
        results = self._evidence.results.values()
        commits = (entry for log in self._evidence.logs.values() for entry in log)
        endings = Counter(each.status.value for each in results)
        routes = Counter(
            "moved" if any(it.outcome == "moved" for it in each.route.attempts) else each.lane
            for each in results
        )
        lines = [
            f"Seed {self.seed}: {self.jobs} jobs, {self._injected.total()} faults, "
            f"{self._took_s:.0f} s",
            f"Faults: {_tally(self._injected)}",
            f"Accepted: {sum(each.accepted for each in self._errands)}",
            f"Results: {len(results)}: {_tally(endings)}",
            f"Lanes: {_tally(routes)}",
            f"Commits: {sum(bool(entry.job) for entry in commits)}",
            f"Calls that failed and were repeated: {_tally(self._load.client_errors)}",
            f"Containers left: {len(self._evidence.containers)}",
        ]
        kinds = Counter()
        shown = []
        for violation in self.violations:
            kinds[kind := violation.partition(":")[0]] += 1
            shown += [f"  {violation}"] * (kinds[kind] <= _MOST_SHOWN)
        return "\n".join([*lines, f"Violations: {_tally(kinds)}", *shown])


def _tally(counts):
    return ", ".join(f"{n} {name or 'neither'}" for name, n in counts.most_common()) or "none"
