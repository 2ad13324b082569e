"""A NATS URL, which for a cluster is several with commas between."""

from urllib.parse import SplitResult, urlsplit


def servers_in(url: str) -> list[SplitResult]:
    parts = filter(None, map(str.strip, url.split(",")))
    return [urlsplit(each if "://" in each else f"nats://{each}") for each in parts] or [
        urlsplit("")
    ]


def address_of(server: SplitResult) -> str:
    """Without its credential."""
    return server.netloc.rpartition("@")[2]


def with_credential(url: str, user: str, password: str | None) -> str:
    return ",".join(f"{it.scheme}://{user}:{password}@{address_of(it)}" for it in servers_in(url))
