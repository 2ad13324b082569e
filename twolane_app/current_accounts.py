"""The accounts for a NATS server of the operator's own, with the keys as they are now."""

import anyio
from msgspec.structs import replace

from router.keys import KeyStore
from twolane._connection import open_connection
from twolane._home import Home
from twolane._urls import servers_in, with_credential
from twolane_app.identity import load_identity
from twolane_app.nats_config import SERVICE_USER, accounts_text


def current_accounts(home: Home) -> str:
    """A home's copy of the keys misses what another gateway changed, so a running service's
    storage is asked instead."""
    home.create()
    identity, address = load_identity(home), home.address()
    if address and servers_in(address.url)[0].password == identity.admin_key:
        # Not as admin, whose key may be new and the very reason for printing.
        url = with_credential(address.url, SERVICE_USER, identity.service_password)
        identity = replace(identity, keys=anyio.run(_stored_passwords, url))
    return accounts_text(identity)


async def _stored_passwords(url: str) -> dict[str, str]:
    connection = await open_connection(url, "accounts")
    try:
        return {key.name: key.password for key in await KeyStore(connection).all() if key.password}
    finally:
        await connection.close()
