"""URLs, parsed by the library that Node uses."""

import re
from contextlib import suppress
from typing import Literal, TypeAlias

import ada_url

from edge_runtime.endings import lacks
from edge_runtime.javascript.operations import operation
from edge_runtime.process import Process

Settable: TypeAlias = Literal[
    "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"
]

_PARTS = (
    *("href", "origin", "protocol", "username", "password", "host"),
    *("hostname", "port", "pathname", "search", "hash"),
)
# Punycode takes quadratic time, and no tick can interrupt it.
_LONG_HOST = re.compile(r"(?!data:)(?:[^/]*+/[/\\\s]*+)?[^/?#]{2048}")


@operation
async def parse_url(_process: Process, text: str, base: str | None) -> dict[str, str] | None:
    _require_short_host(text)
    _require_short_host(base or "")
    try:
        return _parts(ada_url.URL(text, base))
    except ValueError:
        return None


@operation
async def change_url(_process: Process, href: str, part: Settable, value: str) -> dict[str, str]:
    _require_short_host(href)
    if part in ("host", "hostname"):
        _require_short_host(f"//{value}")
    try:
        url = ada_url.URL(href)
    except ValueError:
        raise lacks("changes a URL that the edge cannot parse") from None
    with suppress(ValueError):  # the standard ignores a value that does not fit
        setattr(url, part, value)
    return _parts(url)


def _require_short_host(text: str) -> None:
    if _LONG_HOST.match(text):
        raise lacks("uses a URL with a longer host than the edge takes")


def _parts(url: ada_url.URL) -> dict[str, str]:
    return {part: getattr(url, part) for part in _PARTS}
