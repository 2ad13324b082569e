"""The one network policy. Both lanes open every connection here, those of redirects too."""

import ipaddress
import socket
from collections.abc import Callable, Sequence

import anyio
from anyio.abc import SocketStream

from router.hosts import HostRule, canonical_host, spelled
from twolane._result import RefusedHost

_MAX_REFUSALS_KEPT = 20
_CONNECT_WITHIN_S = 10
# IPv6 ranges that carry an IPv4 address, which a gateway on the way may unwrap.
_TRANSLATED = [ipaddress.ip_network(each) for each in ("64:ff9b::/96", "::/96", "::ffff:0:0/96")]


class HostRefused(PermissionError):
    """The message says how to allow the host."""


class Egress:
    """One attempt's way out."""

    def __init__(
        self,
        allowed: Sequence[HostRule] = (),
        allowed_private: Sequence[HostRule] = (),
        on_effect: Callable[[], None] = lambda: None,
    ) -> None:
        self.refused: list[RefusedHost] = []
        self.had_effect = False
        self._allowed = allowed
        self._allowed_private = allowed_private
        self._on_effect = on_effect

    def note_effect(self) -> None:
        """Call before sending what may not be repeated. The job then never moves or runs again."""
        if not self.had_effect:
            self.had_effect = True
            self._on_effect()

    async def connect(self, typed_host: str, port: int) -> SocketStream:
        """Raises `HostRefused`, or the `OSError` of a failed look-up or connection."""
        host = canonical_host(typed_host)
        # Before the look-up, since a query to a name server can itself carry data out.
        if host is None or not any(rule.allows(host, port) for rule in self._allowed):
            wanted = spelled(host or ascii(typed_host[:100])[1:-1], port)
            raise self._refusal(wanted, f'Add "{wanted}" to the job\'s `allow_hosts` to allow it.')
        found = await anyio.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        permitted = [each for each in addresses if self._permits(host, each, port)]
        if not permitted:
            raise self._refusal(
                spelled(host, port),
                f"It has the private address {addresses[0]}. The operator can allow it by adding "
                f'"{spelled(addresses[0], port)}" to `[egress] allow_private` in twolane.toml.',
            )
        for address in permitted:  # and never the name, which could now resolve elsewhere
            try:
                with anyio.fail_after(_CONNECT_WITHIN_S):
                    return await anyio.connect_tcp(address, port)
            except OSError as error:
                failure = error.__cause__ if isinstance(error.__cause__, OSError) else error
        raise failure

    def _permits(self, host: str, address: str, port: int) -> bool:
        return is_public(address) or any(
            rule.allows(host, port) or rule.allows(address, port) for rule in self._allowed_private
        )

    def _refusal(self, host: str, advice: str) -> HostRefused:
        refusal = RefusedHost(host=host, message=f"{host} was refused. {advice}")
        if refusal not in self.refused and len(self.refused) < _MAX_REFUSALS_KEPT:
            self.refused.append(refusal)
        return HostRefused(refusal.message)


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _TRANSLATED):
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif address.sixtofour or address.teredo or address.is_site_local:
            return False
    return address.is_global and not address.is_multicast
