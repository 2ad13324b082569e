"""Groups: durable queues of a principal's results.

Each is a JetStream consumer. Members pull through the gateway, since a subject cannot tell which
labels a result has.
"""

import hashlib
import time
from contextlib import suppress

import msgspec
import nats.errors
from msgspec import Struct

from router.admission import check_labels, check_name
from router.principal import Principal
from router.requests import Reply
from twolane import RequestError
from twolane._messages import PREFIX, GroupName, GroupRequest, PullRequest
from twolane._records import GroupInfo
from workspace.record import require_known_format
from workspace.stream import Consumer

_FORMAT = 1
_MOST_GROUPS = 200
_ACK_WAIT_S = 30
_VERDICTS = {b"": b"+ACK", b"+ACK": b"+ACK", b"-NAK": b"-NAK"}


class _Labelled(Struct):
    labels: dict[str, str]


_decode_labelled = msgspec.json.Decoder(_Labelled).decode


class GroupDesk:
    def __init__(self, principal: Principal) -> None:
        self._principal = principal
        self._results = principal.results

    async def create(self, asked: GroupRequest) -> GroupInfo:
        """One that exists is kept, unless the request says something else of it."""
        name, labels = check_name("name", asked.name), asked.labels or {}
        check_labels(labels)
        if found := await self._results.consumer(_consumer_of(name)):
            info = _info(found)
            if asked.labels not in (None, info.labels) or asked.ack_wait_s not in (
                None,
                info.ack_wait_s,
            ):
                raise RequestError(
                    "group_exists",
                    f"The group {name} has the labels {info.labels} and an `ack_wait_s` of "
                    f"{info.ack_wait_s:g}. Delete it, or choose another name.",
                )
            return info
        if (await self._results.state()).consumer_count >= _MOST_GROUPS:
            raise RequestError("too_many_groups", f"You may have {_MOST_GROUPS}. Delete some.")
        await self._results.ensure_consumer(
            _consumer_of(name),
            deliver_policy="new" if asked.start == "new" else "all",
            ack_wait=round((asked.ack_wait_s or _ACK_WAIT_S) * 1e9),
            max_ack_pending=-1,
            metadata={
                "format": str(_FORMAT),
                "name": name,
                "labels": msgspec.json.encode(labels, order="sorted").decode(),
            },
        )
        return await self._existing(name)

    async def list(self) -> list[GroupInfo]:
        found = await self._results.consumers()
        return [_info(each) for each in found if "labels" in each.config.metadata]

    async def delete(self, asked: GroupName) -> object:
        await self._existing(asked.name)
        await self._results.remove_consumer(_consumer_of(asked.name))
        return {}

    async def pull(self, name: str, asked: PullRequest) -> Reply | None:
        wanted = (await self._existing(name)).labels.items()
        deadline = time.monotonic() + asked.wait_s
        while message := await self._results.pull(_consumer_of(name), deadline - time.monotonic()):
            if not wanted or wanted <= _decode_labelled(message.data).labels.items():
                token = message.reply.encode().hex()
                return Reply(message.data, self._principal.private("ack", token))
            await message.respond(b"+ACK")
            if time.monotonic() > deadline + 2:
                raise RequestError("still_looking", "No result has matched so far. Ask again.")
        return None

    async def acknowledge(self, token: str, verdict: bytes) -> object:
        if verdict not in _VERDICTS:
            raise RequestError("invalid_request", "Answer a result with +ACK, or -NAK for later.")
        subject = bytes.fromhex(token).decode()
        with suppress(nats.errors.NoRespondersError):  # the group has been deleted
            await self._results.connection.request(subject, _VERDICTS[verdict], 5)
        return {}

    async def _existing(self, name: str) -> GroupInfo:
        if not (found := await self._results.consumer(_consumer_of(check_name("name", name)))):
            raise RequestError("unknown_group", f"There is no group {name}. Create it first.")
        return _info(found)


def _consumer_of(name: str) -> str:
    """It names a folder, on a disk that may ignore case."""
    return f"group-{hashlib.sha256(name.encode()).hexdigest()[:32]}"


def _info(consumer: Consumer) -> GroupInfo:
    metadata = consumer.config.metadata
    require_known_format(int(metadata["format"]), _FORMAT)
    return GroupInfo(
        name=metadata["name"],
        subject=f"{PREFIX}.groups.next.{metadata['name']}",
        labels=msgspec.json.decode(metadata["labels"], type=dict[str, str]),
        ack_wait_s=consumer.config.ack_wait / 1e9,
        unread=consumer.num_pending,
        unacknowledged=consumer.num_ack_pending,
    )
