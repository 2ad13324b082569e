"""Everything durable, as one process of the service reaches it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

import anyio
from nats.aio.client import Client as Connection

from router.audit import AuditLog
from router.job_index import JobIndex
from router.pacing import Pacing
from router.principal import Principal
from router.roster import Roster
from router.sandboxes.records import Records
from router.secret_store import SecretStore
from router.tickets import Tickets, signing_key
from twolane._connection import open_connection
from workspace.blobs import Blobs
from workspace.store import Store
from workspace.stream import WRITE_ONCE, Stream

_PRESENCE_LASTS_S = 20


class Storage:
    def __init__(self, connection: Connection, key: bytes, *, accounts: bool) -> None:
        self.connection = connection
        self.store = Store(connection)
        self.files = Tickets(key, "files", self.store.blobs)
        # What belongs to a job and goes when it does: a large program, output or value.
        self.attachments = Tickets(key, "attachments", Blobs(connection, "attachments"))
        self.secrets = SecretStore(connection)
        self.marks = Stream(connection, "TWOLANE_MARKS")
        self.presence = Stream(connection, "TWOLANE_LANES")
        self.pacing = Pacing(connection)
        self.audit = AuditLog(connection)
        self.sandboxes = Records(connection)
        self.roster = Roster(connection, accounts=accounts)

    @property
    def principals(self) -> list[Principal]:
        return list(self.roster.principals.values())

    @cached_property
    def job_index(self) -> JobIndex:
        return JobIndex()

    async def ensure(self) -> None:
        await self.store.ensure()
        await self.attachments.blobs.ensure()
        await self.secrets.ensure()
        await self.audit.ensure()
        await self.sandboxes.ensure()
        await self.roster.keys.ensure()
        await self.marks.ensure("_twolane.v1.mark.>", **WRITE_ONCE)
        await self.presence.ensure(
            "_twolane.v1.lane.>", max_msgs_per_subject=1, max_age=_PRESENCE_LASTS_S * 10**9
        )
        await self.pacing.ensure()
        await self.roster.refresh()
        for principal in self.principals:
            await principal.ensure()


@asynccontextmanager
async def open_storage(url: str, name: str, *, accounts: bool) -> AsyncIterator[Storage]:
    """Without `accounts`, clients share the service's own account, and are all `admin`."""
    connection = await open_connection(url, name)
    try:
        storage = Storage(connection, await signing_key(connection), accounts=accounts)
        try:
            yield storage
        finally:
            storage.store.close()
    finally:
        with anyio.move_on_after(2, shield=True):
            await connection.close()
