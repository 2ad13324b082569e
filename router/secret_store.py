"""Secrets, kept by name. Nothing ever sends a value back to a client."""

import re

from nats.aio.client import Client as Connection

from twolane import RequestError
from workspace.stream import Stream

_SUBJECT = "_twolane.v1.secret"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
_MIN_BYTES, _MAX_BYTES = 4, 32 * 1024


class SecretStore:
    def __init__(self, connection: Connection) -> None:
        self.stream = Stream(connection, "TWOLANE_SECRETS")

    async def ensure(self) -> None:
        await self.stream.ensure(f"{_SUBJECT}.*", max_msgs_per_subject=1)

    async def set(self, name: str, value: str) -> None:
        if not _MIN_BYTES <= len(value.encode()) <= _MAX_BYTES or "\0" in value:
            raise RequestError(
                "invalid_secret",
                f"A secret has {_MIN_BYTES} to {_MAX_BYTES:,} bytes and no NUL. A shorter one "
                "would be masked wherever it happened to occur.",
            )
        await self.stream.append(_subject(name), value.encode())

    async def get(self, name: str) -> str:
        if not (stored := await self.stream.last(_subject(name))):
            raise RequestError(
                "unknown_secret",
                f"There is no secret {name}. Store it with `twolane secrets set {name}`.",
            )
        return stored.data.decode()

    async def remove(self, name: str) -> None:
        await self.get(name)
        await self.stream.purge(subject=_subject(name))

    async def names(self) -> list[str]:
        return sorted([each.subject.rpartition(".")[2] async for each in self.stream.scan()])


def check_secret_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise RequestError(
            "invalid_secret", f"{name[:140]!r} cannot name a secret: spell it like API_TOKEN."
        )


def _subject(name: str) -> str:
    check_secret_name(name)
    return f"{_SUBJECT}.{name}"
