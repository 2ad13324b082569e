"""Sandboxes, in E2B's words."""

import math
from datetime import UTC, datetime

from starlette.requests import Request

from twolane._sandbox_types import SandboxInfo, SandboxMetric
from twolane_app.e2b.access import token
from twolane_app.e2b.templates import template_of
from twolane_app.e2b.variables import sandbox_domain
from twolane_app.http.credentials import Caller

ENVD_VERSION = "0.6.4"  # clients choose what to ask for by it
_LAST_S = 253402300799  # of the year 9999


def timestamp(unix_s: float) -> datetime:
    return datetime.fromtimestamp(min(max(unix_s, 0), _LAST_S), UTC)


def state_of(info: SandboxInfo) -> str:
    return "running" if info.state == "running" else "paused"


def connection(info: SandboxInfo, caller: Caller, request: Request) -> dict[str, object]:
    return _names(info) | {
        "domain": sandbox_domain(request.headers.get("host", "localhost")),
        "envdAccessToken": token(caller, info.id, "access"),
        "trafficAccessToken": token(caller, info.id, "traffic"),
    }


def details(info: SandboxInfo) -> dict[str, object]:
    is_kept_a_while = info.state != "running" and info.expires_s is not None
    end = timestamp(info.expires_s or _LAST_S)
    return _names(info) | {
        "state": state_of(info),
        "startedAt": timestamp(info.created_s),
        "endAt": end,
        "expiresAt": end if is_kept_a_while else None,
        "pausedRetentionSeconds": info.keep_paused_s and math.ceil(info.keep_paused_s),
        "cpuCount": math.ceil(info.cpus),
        "memoryMB": info.memory_mb,
        "diskSizeMB": info.disk_mb,
        "metadata": info.labels,
        "allowInternetAccess": bool(info.allow_hosts),
        "network": {
            "allowOut": info.allow_hosts,
            "denyOut": ["0.0.0.0/0"],
            "allowPublicTraffic": False,
        },
        "lifecycle": {"onTimeout": info.on_idle, "autoResume": info.auto_resume},
    }


def metric(sample: SandboxMetric, info: SandboxInfo) -> dict[str, object]:
    return {
        "timestamp": timestamp(sample.time_s),
        "timestampUnix": int(sample.time_s),
        "cpuCount": math.ceil(info.cpus),
        "cpuUsedPct": round(sample.cpu_share * 100, 2),
        "memUsed": sample.memory_bytes,
        "memTotal": info.memory_mb << 20,
        "memCache": 0,  # it is not measured apart
        "diskUsed": sample.disk_bytes,
        "diskTotal": info.disk_mb << 20,
    }


def _names(info: SandboxInfo) -> dict[str, object]:
    return {
        "sandboxID": info.id,
        "templateID": template_of(info),
        "alias": template_of(info),
        "clientID": info.host or "",
        "envdVersion": ENVD_VERSION,
    }
