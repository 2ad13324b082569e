"""Who sent a request, and the client that acts for them."""

import hmac

from msgspec import Struct

from router.storage import Storage
from twolane import Client
from twolane._channel import Channel

API_KEY_PREFIX = "e2b_"  # E2B's SDKs insist on it


class Caller(Struct, frozen=True):
    name: str
    password: str
    client: Client


class Credentials:
    """Each look-up reads the roster, so a revoked key stops working at once."""

    def __init__(self, storage: Storage, admin_key: str) -> None:
        self._storage = storage
        self._admin_key = admin_key

    def with_api_key(self, key: str) -> Caller | None:
        passwords = self._passwords().items()
        owners = [name for name, each in passwords if is_same(key, API_KEY_PREFIX + each)]
        return self.named(owners[0]) if owners else None

    def named(self, name: str) -> Caller | None:
        """For checking a token that names its principal. This alone proves nothing."""
        if not (password := self._passwords().get(name)):
            return None
        prefix = self._storage.roster.principals[name].prefix
        return Caller(name, password, Client(Channel(self._storage.connection, prefix)))

    def everyone(self) -> list[Caller]:
        return [caller for name in self._passwords() if (caller := self.named(name))]

    def _passwords(self) -> dict[str, str]:
        keys = (principal.key for principal in self._storage.principals)
        passwords = {key.name: self._admin_key if key.is_admin else key.password for key in keys}
        return {name: password for name, password in passwords.items() if password}


def is_same(given: str, secret: str) -> bool:
    """In constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
