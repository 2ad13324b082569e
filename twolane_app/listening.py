"""The ports that the service listens on."""

import socket

from twolane import ServiceError


def listen(host: str, asked: int | None, preferred: int | None, option: str) -> socket.socket:
    """The port asked for, where 0 is any; or else the preferred one if it is free, or else any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [preferred or 0, 0] if asked is None else [asked]:
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            cause = error.strerror
    raise ServiceError(
        "port_taken",
        f"Cannot listen on {host}:{asked or 0}: {cause}. Try `{option} 0` for a free port.",
    )


def local_address(host: str, port: int) -> str:
    """Where a program on this machine reaches what listens there."""
    reachable = "127.0.0.1" if host in ("0.0.0.0", "::") else host
    return f"[{reachable}]:{port}" if ":" in reachable else f"{reachable}:{port}"
