"""What an installation makes once and keeps: its id and its credentials."""

import secrets

import msgspec
from msgspec import Struct

from twolane._home import Home
from workspace.record import require_known_format

_FORMAT = 1


class Identity(Struct, frozen=True, kw_only=True):
    format: int
    id: str  # labels its containers, and names it among the hosts of a cluster
    service_password: str
    system_password: str
    admin_key: str
    keys: dict[str, str] = {}  # a copy of the other passwords, for the server to start with
    port: int | None = None  # the last one used, so that `NATS_URL` outlasts a restart
    http_port: int | None = None  # likewise


def load_identity(home: Home) -> Identity:
    """Makes one if there is none, so hold the service's lock."""
    try:
        identity = msgspec.json.decode(home.identity_file.read_bytes(), type=Identity)
    except FileNotFoundError:
        identity = Identity(
            format=_FORMAT,
            id=secrets.token_hex(8),
            service_password=secrets.token_hex(24),
            system_password=secrets.token_hex(24),
            admin_key=secrets.token_hex(24),
        )
        save_identity(home, identity)
    require_known_format(identity.format, _FORMAT)
    return identity


def save_identity(home: Home, identity: Identity) -> None:
    home.write_private(home.identity_file, msgspec.json.encode(identity))
