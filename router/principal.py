"""Who sends jobs, and the streams that are theirs alone."""

from nats.aio.client import Client as Connection

from router.keys import Key
from twolane._messages import PREFIX
from workspace.stream import WRITE_ONCE, Stream

ACCOUNT_PREFIX = "_twolane.as"
CONSUMER = "workers"
ACK_WAIT_S = 6


class Principal:
    """`prefix` is what the service sees in place of `twolane` in this principal's subjects."""

    def __init__(self, connection: Connection, key: Key, *, own_account: bool) -> None:
        self.key = key
        self.name = name = key.name
        self.prefix = f"{ACCOUNT_PREFIX}.{name}" if own_account else PREFIX
        self.jobs = Stream(connection, f"TWOLANE_JOBS_{name}")
        self.heavy = Stream(connection, f"TWOLANE_HEAVY_{name}")
        self.results = Stream(connection, f"TWOLANE_RESULTS_{name}")

    @property
    def is_guarded(self) -> bool:
        """Whether its jobs have to pass a `Doorkeeper`."""
        return bool(self.key.quota.queued or self.key.quota.storage_mb)

    def public(self, subject: str) -> str:
        return f"{self.prefix}.{subject}"

    def private(self, kind: str, rest: str | int) -> str:
        """`v1` is the format of what is stored or sent there."""
        return f"_twolane.v1.{kind}.{self.name}.{rest}"

    async def ensure(self) -> None:
        announce = {
            "src": self.private("result", "*"),
            "dest": self.public("results.{{wildcard(1)}}"),
        }
        await self.results.ensure(self.private("result", "*"), republish=announce, **WRITE_ONCE)
        await self.heavy.ensure(self.private("heavy", "*"), retention="workqueue", **WRITE_ONCE)
        # `>` rather than `*`, so that an id with a dot gets an answer.
        jobs, door = self.public("jobs.>"), self.private("door", ">")
        await self.jobs.ensure(jobs, **WRITE_ONCE)
        if not self.key.is_admin:
            await self.jobs.configure(
                subjects=[door] if self.is_guarded else [jobs, door],
                subject_transform={"src": door, "dest": jobs},
            )
        running = self.key.quota.running or -1
        for queue in (self.jobs, self.heavy):
            await queue.ensure_consumer(
                CONSUMER, ack_wait=ACK_WAIT_S * 10**9, max_ack_pending=running
            )

    async def result(self, job_id: str) -> bytes | None:
        message = await self.results.last(self.private("result", job_id))
        return message.data if message else None
