"""What a request asks of a new sandbox, as the fields of our spec."""

import hashlib
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct, field

from twolane import Limits
from twolane._sandbox_types import SANDBOX_ID_LENGTH
from twolane_app.e2b.errors import not_supported

Timeout: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]

_EVERYWHERE = {"0.0.0.0/0", "::/0"}


def span(timeout: float | None) -> float | None:
    """Ours must be positive, and E2B's 0 means at once."""
    return None if timeout is None else max(timeout, 0.001)


class Network(Struct, frozen=True, rename="camel"):
    allow_out: list[str] | None = None
    deny_out: list[str] | None = None
    allow_internet_access: bool | None = field(default=None, name="allow_internet_access")
    rules: Any = None
    egress_proxy: Any = None
    dns_servers: Any = None
    mask_request_host: Any = None
    https_ports: Any = None

    def hosts(self, *, is_cut_off: bool = False) -> list[str] | None:
        """None leaves it to the profile: that the internet is allowed is no consent to open it."""
        for option in ("rules", "egress_proxy", "dns_servers", "mask_request_host", "https_ports"):
            if getattr(self, option):
                raise not_supported(f"the network option `{option}`")
        if set(self.deny_out or ()) - _EVERYWHERE:
            raise not_supported(
                "denying single hosts", "All are denied but those in `allow_out` or the profile."
            )
        if self.allow_out:
            is_open = _EVERYWHERE & set(self.allow_out)
            return None if is_open else [each.removesuffix("/32") for each in self.allow_out]
        return [] if is_cut_off or self.deny_out or self.allow_internet_access is False else None


class _AutoResume(Struct, frozen=True):
    enabled: bool = False


class NewSandbox(Struct, frozen=True, kw_only=True, rename="camel"):
    template: str = field(name="templateID")
    timeout: Timeout | None = None
    metadata: dict[str, str] | None = None
    env_vars: dict[str, str] | None = None
    cpu_count: float | None = None
    memory_mb: int | None = field(default=None, name="memoryMB")
    auto_pause: bool | None = None
    auto_resume: _AutoResume | None = None
    paused_retention_seconds: Timeout | None = None
    allow_internet_access: bool | None = field(default=None, name="allow_internet_access")
    network: Network | None = None
    mcp: Any = None
    iam: Any = None
    volume_mounts: Any = None

    def spec(self) -> dict[str, Any]:
        if self.mcp is not None or self.template == "mcp-gateway":
            raise not_supported("`mcp`", "Start a server with `twolane sandbox mcp -- COMMAND`.")
        if self.volume_mounts:
            raise not_supported("volumes", "Attach a workspace, by the metadata key `workspace`.")
        if self.iam:
            raise not_supported("`iam`", "Give the sandbox's profile a secret.")
        labels = self.metadata or {}
        is_cut_off = self.allow_internet_access is False
        return {
            "workspace": labels.get("workspace"),
            "labels": labels,
            "env": self.env_vars or {},
            "limits": Limits(cpus=self.cpu_count, memory_mb=self.memory_mb),
            "allow_hosts": (self.network or Network()).hosts(is_cut_off=is_cut_off),
            "idle_s": span(self.timeout),
            "on_idle": "pause" if self.auto_pause else "kill",
            "auto_resume": bool(self.auto_resume and self.auto_resume.enabled),
            "keep_paused_s": span(self.paused_retention_seconds),
        }


def sandbox_id_for(principal: str, idempotency_key: str) -> str:
    return hashlib.sha256(f"{principal}:{idempotency_key}".encode()).hexdigest()[:SANDBOX_ID_LENGTH]
