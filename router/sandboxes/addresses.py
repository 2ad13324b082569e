"""The private subjects on which workers answer for sandboxes."""

from router.principal import Principal


def of_sandbox(principal: Principal, sandbox_id: str, verb: str) -> str:
    return principal.private("sandbox", f"{sandbox_id}.{verb}")


def of_host(principal: Principal, host: str | None, verb: str) -> str:
    """With no host, any one that has sandboxes."""
    return principal.private("sandbox_host", f"{host or 'any'}.{verb}")
