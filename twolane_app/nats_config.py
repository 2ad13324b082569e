"""The embedded server's configuration, with an account for each principal.

Permissions within one account would not do: NATS does not check reply subjects, so one user could
have the server write into another's.
"""

from pathlib import Path
from typing import Any

import msgspec

from router.gateway import EVENT_SUBJECTS, REQUEST_SUBJECTS
from router.keys import ADMIN
from router.principal import ACCOUNT_PREFIX
from twolane._messages import PREFIX
from twolane_app.identity import Identity

SERVICE_USER = "_service"
SYSTEM_USER = "_system"
_SERVICE_ACCOUNT = "_SERVICE"
_SYSTEM_ACCOUNT = "_SYSTEM"
_MAX_PAYLOAD = 8 << 20  # well over a job's limit, so that an oversized one can be answered


def server_config(identity: Identity, host: str, port: int, store: Path) -> dict[str, Any]:
    return {
        "host": host,
        "port": port,
        "max_payload": _MAX_PAYLOAD,
        "jetstream": {"store_dir": str(store), "sync_interval": "always"},
        "system_account": _SYSTEM_ACCOUNT,
        "accounts": {
            _SYSTEM_ACCOUNT: {
                "users": [{"user": SYSTEM_USER, "password": identity.system_password}]
            },
            **_accounts(identity),
        },
    }


def accounts_text(identity: Identity) -> str:
    """For a server of the operator's own, to `include` in its configuration."""
    accounts = msgspec.json.format(msgspec.json.encode(_accounts(identity))).decode()
    url = f"nats://{SERVICE_USER}:{identity.service_password}@HOST:PORT"
    return (
        f"# Then: twolane up --nats {url}\n"
        f"# On another gateway, also: TWOLANE_ADMIN_KEY={identity.admin_key}\n"
        f"accounts: {accounts}"
    )


def _accounts(identity: Identity) -> dict[str, Any]:
    keys = identity.keys | {ADMIN: identity.admin_key}
    principals = {name: _principal_account(name, key) for name, key in keys.items()}
    return {_SERVICE_ACCOUNT: _service_account(identity.service_password), **principals}


def _service_account(password: str) -> dict[str, Any]:
    only_its_own = {"account_token_position": ACCOUNT_PREFIX.count(".") + 2}
    a_day_and_more = {"response_threshold": "25h"}
    requests = [
        {"service": f"{ACCOUNT_PREFIX}.*.{subject}", **only_its_own}
        | (a_day_and_more if subject != "jobs.>" else {})
        for subject in REQUEST_SUBJECTS
    ]
    events = [{"stream": f"{ACCOUNT_PREFIX}.*.{each}", **only_its_own} for each in EVENT_SUBJECTS]
    users = [{"user": SERVICE_USER, "password": password}]
    return {"jetstream": "enabled", "users": users, "exports": requests + events}


def _principal_account(name: str, key: str) -> dict[str, Any]:
    imports = [
        {
            kind: {"account": _SERVICE_ACCOUNT, "subject": f"{ACCOUNT_PREFIX}.{name}.{subject}"},
            "to": f"{PREFIX}.{subject}",
        }
        for kind, subjects in (("service", REQUEST_SUBJECTS), ("stream", EVENT_SUBJECTS))
        for subject in subjects
    ]
    return {"users": [{"user": name, "password": key}], "imports": imports}
