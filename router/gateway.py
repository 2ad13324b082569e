"""Serves the request subjects. It keeps no state, so any number of gateways can share them."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import TypeVar

import anyio
import msgspec
from anyio.abc import TaskStatus

from router.admin_desk import AdminDesk
from router.audit_desk import AuditDesk
from router.doorkeeper import Doorkeeper
from router.file_desk import PAGE_BYTES, FileDesk
from router.group_desk import GroupDesk
from router.history_desk import HistoryDesk
from router.job_desk import JobDesk
from router.job_search import JobSearch
from router.principal import Principal
from router.profiles import Profile
from router.queue_watch import QueueWatch
from router.requests import Handler, answer_requests, parsed
from router.revision_desk import RevisionDesk
from router.sandboxes.desk import SandboxDesk
from router.storage import Storage
from router.storage_meter import StorageMeter
from twolane import RequestError
from twolane import _messages as messages
from twolane._operations import Attach, Start
from twolane._sandbox_messages import OpenCall

T = TypeVar("T")

# What a principal's account sends to the service, and what it hears from it.
REQUEST_SUBJECTS = (
    *("run", "explain", "cancel", "history", "audit", "usage"),
    *("jobs.>", "status.>", "cancel.>", "logs.>", "groups.>", "sandbox.>"),
    *("ws.>", "blobs.>", "secrets.>", "keys.>"),
)
EVENT_SUBJECTS = ("results.>", "output.>")

_SECRET_ACTIONS = ("set", "remove", "list")
_KEY_ACTIONS = ("add", "grant", "withdraw", "limit", "rotate", "revoke", "show", "list")


async def serve_gateway(
    storage: Storage, profiles: Mapping[str, Profile], *, task_status: TaskStatus[None]
) -> None:
    doorkeepers: list[Doorkeeper] = []

    async def serve(principal: Principal) -> None:
        meter = StorageMeter(storage, principal)
        doorkeepers.append(Doorkeeper(principal, meter, tasks))
        for queue in (principal.jobs, principal.heavy):
            tasks.start_soon(QueueWatch(storage, principal, queue, profiles).watch_for_ever)
        counter = _Counter(storage, principal, meter, profiles)
        for subject, handler in counter.handlers.items():
            await answer_requests(storage.connection, principal.public(subject), handler, tasks)
        acknowledge = GroupDesk(principal).acknowledge
        await answer_requests(storage.connection, principal.private("ack", "*"), acknowledge, tasks)

    async def follow_quotas() -> None:
        for doorkeeper in doorkeepers:
            await doorkeeper.follow_quota()
        await storage.presence.state()  # a round trip, after which the server has the subscriptions

    async with anyio.create_task_group() as tasks:
        await storage.roster.follow(serve)
        await storage.roster.watch(follow_quotas)
        task_status.started()
        await storage.roster.keep_fresh()


class _Counter:
    """One principal's subjects, and who answers each."""

    def __init__(
        self,
        storage: Storage,
        principal: Principal,
        meter: StorageMeter,
        profiles: Collection[str],
    ) -> None:
        self._storage = storage
        self._principal = principal
        jobs, files = JobDesk(storage, principal), FileDesk(storage, principal, meter)
        history, revisions = HistoryDesk(storage, principal), RevisionDesk(storage, principal)
        sandbox_desk, groups = SandboxDesk(storage, principal), GroupDesk(principal)
        admin, records = AdminDesk(storage, principal, profiles), AuditDesk(storage, principal)
        taking = self._taking

        async def logs(job_id: str, data: bytes) -> object:
            return await jobs.logs(job_id, await self._parsed(data, messages.LogsRequest))

        async def search(request: messages.HistoryRequest) -> object:
            return await JobSearch(storage, principal, request).run()

        async def sandboxes(subject: str, data: bytes) -> object:
            if principal.key.quota.storage_mb and await self._may_add_files(subject, data):
                await meter.admit(0)
            reply = await sandbox_desk.answer(subject, data)
            return reply if isinstance(reply, bytes) else await self._wrapped(reply)

        async def pull(group: str, data: bytes) -> object:
            return await groups.pull(group, await self._parsed(data, messages.PullRequest))

        def if_room(handler: Handler) -> Handler:
            async def handle(rest: str, data: bytes) -> object:
                await meter.admit(0)
                return await handler(rest, data)

            return handle

        self.handlers: dict[str, Handler] = {
            "run": lambda _, data: jobs.run(data),
            "status.>": jobs.status,
            "cancel.>": lambda job_id, _: jobs.cancel(job_id),
            "cancel": taking(messages.CancelRequest, jobs.cancel_all, unpaged=True),
            "history": taking(messages.HistoryRequest, search, unpaged=True),
            "logs.>": logs,
            "sandbox.>": sandboxes,
            "groups.create": taking(messages.GroupRequest, groups.create),
            "groups.delete": taking(messages.GroupName, groups.delete),
            "groups.list": taking(dict, lambda _: groups.list(), unpaged=True),
            "groups.next.>": pull,
            "blobs.put": lambda _, data: files.put_file_chunk(data),
            "blobs.attach": lambda _, data: files.put_attachment_chunk(data),
            "blobs.get": taking(messages.Ticket, files.get_chunk),
            "ws.list": taking(messages.ListRequest, files.list),
            "ws.write": taking(messages.WriteRequest, files.write),
            "ws.names": taking(messages.NamesRequest, history.names),
            "ws.log": taking(messages.LogRequest, history.log),
            "ws.diff": taking(messages.DiffRequest, history.diff),
            "ws.blame": taking(messages.BlameRequest, history.blame, unpaged=True),
            "ws.revert": if_room(taking(messages.RevertRequest, revisions.revert)),
            "ws.apply": if_room(taking(messages.ApplyRequest, revisions.apply)),
            "ws.fork": if_room(taking(messages.ForkRequest, revisions.fork)),
            "ws.delete": taking(messages.CommitRequest, revisions.delete),
            "ws.gc": taking(messages.CollectRequest, admin.collect),
            "audit": taking(messages.AuditRequest, records.audit, unpaged=True),
            "usage": taking(messages.UsageRequest, records.usage, unpaged=True),
        }
        for action in _SECRET_ACTIONS:
            self.handlers[f"secrets.{action}"] = taking(
                messages.SecretRequest, partial(admin.secrets, action)
            )
        for action in _KEY_ACTIONS:
            self.handlers[f"keys.{action}"] = taking(
                messages.KeyRequest, partial(admin.keys, action)
            )

    async def _parsed(self, data: bytes, shape: type[T]) -> T:
        return await parsed(data, self._principal.name, self._storage.attachments, shape)

    async def _may_add_files(self, subject: str, data: bytes) -> bool:
        """Of a request about sandboxes. What was started can still be followed, read and ended."""
        if (verb := subject.rpartition(".")[2]) != "open":
            return verb in ("create", "snapshot")
        operation = (await self._parsed(data, OpenCall)).do
        return isinstance(operation, Start) or (
            operation.is_step and not isinstance(operation, Attach)
        )

    def _taking(
        self, shape: type[T], answer: Callable[[T], Awaitable[object]], *, unpaged: bool = False
    ) -> Handler:
        async def handle(_: str, data: bytes) -> object:
            try:
                reply = await answer(await self._parsed(data, shape))
            except RequestError as error:
                if error.code == "not_permitted":
                    await self._storage.audit.note(self._principal.name, "refusal", error.message)
                raise
            return await self._wrapped(reply) if unpaged else reply

        return handle

    async def _wrapped(self, reply: object) -> object:
        if len(encoded := msgspec.json.encode(reply)) <= PAGE_BYTES:
            return encoded
        attachments = self._storage.attachments
        content = await attachments.blobs.write(encoded)
        return messages.Envelope(attachments.issue(self._principal.name, content))
