"""Hosts as an allowlist has them: `api.example.com`, `*.example.com`, `localhost:8080`."""

import ipaddress
import re
from contextlib import suppress

from msgspec import Struct

from twolane import RequestError

_DEFAULT_PORTS = (80, 443)
_MOST_TYPED = 512
_RULE = re.compile(r"(?P<host>\[[0-9a-fA-F:.]+\]|[^:/@\s\[\]]+)(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,126}")


class HostRule(Struct, frozen=True):
    host: str  # `*` for any, or starting with `*.` for any beneath a domain
    port: int | None

    @classmethod
    def parse(cls, typed: str) -> "HostRule":
        if found := _RULE.fullmatch(typed.strip()):
            port = int(found["port"]) if found["port"] else None
            wildcard = "*." if found["host"].startswith("*.") else ""
            rest = found["host"].removeprefix(wildcard)
            host = "*" if found["host"] == "*" else canonical_host(rest)
            if host and (port is None or 0 < port < 65536):
                return cls(wildcard + host, port)
        raise RequestError(
            "invalid_host",
            f"{typed[:140]!r} is not a host. Write it without a scheme or path, as "
            "api.example.com, *.example.com or localhost:8080.",
        )

    def allows(self, host: str, port: int) -> bool:
        """`host` is canonical, or the wildcard of another rule."""
        beneath = self.host.startswith("*") and host.endswith(self.host[1:])
        return (host == self.host or beneath) and port in self.ports

    def covers(self, other: "HostRule") -> bool:
        return all(self.allows(other.host, port) for port in other.ports)

    @property
    def ports(self) -> tuple[int, ...]:
        return (self.port,) if self.port else _DEFAULT_PORTS


def canonical_host(typed: str) -> str | None:
    """The one spelling of a name or an address, or None if it is neither."""
    if len(typed) > _MOST_TYPED:  # IDNA is slow, and would look at all of it
        return None
    with suppress(ValueError):
        if "%" not in typed:
            return str(ipaddress.ip_address(typed.removeprefix("[").removesuffix("]")))
    with suppress(UnicodeError):
        name = typed.removesuffix(".").encode("idna").decode().lower()
        if len(name) <= 253 and _NAME.fullmatch(name):
            return name
    return None


def spelled(host: str, port: int) -> str:
    """As a rule that allows it."""
    host = f"[{host}]" if ":" in host else host
    return host if port in _DEFAULT_PORTS else f"{host}:{port}"
