"""A client's view of the stored secrets."""

from twolane._channel import Channel
from twolane._messages import Names, SecretRequest


class Secrets:
    """Jobs are given them by name. No call returns a value."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def set(self, name: str, value: str) -> None:
        await self._channel.ask("secrets.set", SecretRequest(name, value), Names)

    async def remove(self, name: str) -> None:
        await self._channel.ask("secrets.remove", SecretRequest(name), Names)

    async def list(self) -> list[str]:
        return (await self._channel.ask("secrets.list", {}, Names)).names
