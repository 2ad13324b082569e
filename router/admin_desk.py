"""Answers requests about keys, secrets, the audit log and usage."""

import heapq
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Collection

import anyio
import msgspec
from msgspec.structs import replace

from router.admission import check_name
from router.audit import EVENTS
from router.garbage import collect
from router.keys import Key, check_principal_name, clean_grant
from router.principal import Principal
from router.secret_store import check_secret_name
from router.storage import Storage
from twolane import AuditEntry, Collected, KeyInfo, RequestError, UsageTotal
from twolane._messages import (
    AuditRequest,
    CollectRequest,
    KeyRequest,
    Keys,
    Names,
    SecretRequest,
    UsageRequest,
)
from twolane._sandbox_types import is_sandbox_id

_TERMS = ("read", "write", "profiles", "secrets", "quota")
_MAX_GRANTS = 200
_MAX_AUDIT_ENTRIES = 100_000


class AdminDesk:
    def __init__(
        self,
        storage: Storage,
        principal: Principal,
        profiles: Collection[str],
    ) -> None:
        self._storage = storage
        self._principal = principal
        self._profiles = profiles
        self._changing_keys = anyio.Lock()

    async def secrets(self, action: str, request: SecretRequest) -> Names:
        self._require_admin("manage secrets")
        store = self._storage.secrets
        if action != "list":
            await (
                store.set(request.name, request.value)
                if action == "set"
                else store.remove(request.name)
            )
            await self._note("secret", f"{action} {request.name}")
        return Names(await store.names())

    async def keys(self, action: str, request: KeyRequest) -> Keys:
        """Only the reply about one key holds its password."""
        self._require_admin("manage keys")
        roster = self._storage.roster
        if action == "list":
            return Keys([replace(_info(key), password=None) for key in await roster.keys.all()])
        check_principal_name(request.name)
        if action in ("add", "grant"):  # a profile that has since gone can still be withdrawn
            self._require_profiles(request.profiles)
        if not roster.accounts:
            raise RequestError(
                "no_accounts",
                "This NATS server has no accounts for twolane, so every client is admin. "
                "`twolane keys accounts` prints what to configure.",
            )
        async with self._changing_keys:
            known = {key.name: key for key in await roster.keys.all()}
            key = _changed(action, known.get(request.name), request)
            if action != "show":
                await roster.save(key)
                may = {name: getattr(key, name) for name in _TERMS}
                await self._note("key", f"{action} {key.name} {msgspec.json.encode(may).decode()}")
            if action == "limit":
                await self._storage.pacing.forget(roster.principals[key.name])
        return Keys([_info(key)])

    async def collect(self, request: CollectRequest) -> Collected:
        self._require_admin("collect garbage")
        collected = await collect(self._storage, request)
        detail = f"{collected.commits} commits and {collected.chunks} chunks dropped"
        await self._note("gc", detail)
        return collected

    async def audit(self, request: AuditRequest) -> list[AuditEntry]:
        """The newest, oldest first."""
        if request.event not in (None, *EVENTS):
            raise RequestError("invalid_request", f"An event is one of {', '.join(EVENTS)}.")
        limit, newest = (
            min(max(request.limit, 1), _MAX_AUDIT_ENTRIES),
            list[tuple[str, int, AuditEntry]](),
        )
        count = 0
        async for entry in self._entries(request.principal, request.since_s):
            if _is_wanted(entry, request):
                count += 1
                (heapq.heappush if len(newest) < limit else heapq.heappushpop)(
                    newest, (entry.time, count, entry)
                )
        return [entry for _, _, entry in sorted(newest)]

    async def usage(self, request: UsageRequest) -> list[UsageTotal]:
        kind, _, label = request.by.partition(":")
        if request.by not in ("principal", "workspace") and not (kind == "label" and label):
            raise RequestError(
                "invalid_request", "Usage is totalled by principal, workspace or label:NAME."
            )
        totals: dict[str | None, list[float]] = defaultdict(lambda: [0, 0, 0])
        async for entry in self._entries(request.principal, request.since_s):
            if entry.event in ("job", "sandbox"):
                total = totals[entry.labels.get(label) if label else getattr(entry, kind)]
                jobs = total[0] + (entry.event == "job")
                total[:] = jobs, total[1] + entry.cpu_ms, total[2] + entry.container_ms
        return [
            UsageTotal(
                group=group, jobs=int(jobs), cpu_ms=round(cpu, 3), container_ms=round(container, 3)
            )
            for group, (jobs, cpu, container) in sorted(
                totals.items(), key=lambda each: -each[1][1]
            )
        ]

    async def _entries(self, of: str | None, since_s: float) -> AsyncIterator[AuditEntry]:
        if of not in (None, self._principal.name):
            self._require_admin("see what others did")
            check_name("principal", of)
        of = of if self._principal.key.is_admin else self._principal.name
        for principal in self._storage.principals:
            if of in (None, principal.name):
                await self._storage.audit.take_in_results(principal)
        async for entry in self._storage.audit.entries(of, min(max(since_s, 0), 1e10)):
            yield entry

    def _require_profiles(self, names: list[str]) -> None:
        for name in names:
            if check_name("profile", name) not in self._profiles:
                raise RequestError(
                    "unknown_profile",
                    f"There is no profile {name}. The service started with "
                    f"{', '.join(sorted(self._profiles))}.",
                )

    def _require_admin(self, act: str) -> None:
        if not self._principal.key.is_admin:
            raise self._principal.key.refusal(act)

    async def _note(self, event: str, detail: str) -> None:
        await self._storage.audit.note(self._principal.name, event, detail)


def _is_wanted(entry: AuditEntry, request: AuditRequest) -> bool:
    sandbox = (entry.job or "").partition("-")[0]  # a step's id starts with its sandbox's
    return (
        request.event in (None, entry.event)
        and request.workspace in (None, entry.workspace)
        and (
            request.job in (None, entry.job) or (request.job == sandbox and is_sandbox_id(sandbox))
        )
    )


def _changed(action: str, key: Key | None, request: KeyRequest) -> Key:
    is_live = key is not None and key.password is not None
    if action == "add":
        if is_live:
            raise RequestError("key_exists", f"{request.name} has a key. Rotate or revoke it.")
        key = Key(name=request.name)
    elif key is None or not is_live:
        raise RequestError("unknown_key", f"{request.name} has no key. See `twolane keys list`.")
    if action == "revoke":
        return Key(name=key.name)
    if action in ("add", "limit"):
        key = replace(key, quota=request.quota)
    if action in ("add", "rotate"):
        key = replace(key, password=secrets.token_hex(24))
    if action not in ("add", "grant", "withdraw"):
        return key
    for secret in request.secrets:
        check_secret_name(secret)
    given = {
        "read": set(map(clean_grant, request.read)),
        "write": set(map(clean_grant, request.write)),
        "profiles": {check_name("profile", each) for each in request.profiles},
        "secrets": set(request.secrets),
    }
    for name, named in given.items():
        held = set(getattr(key, name))
        if action == "withdraw" and (absent := named - held):
            raise RequestError("invalid_grant", f"{key.name} has no {name} grant {min(absent)!r}.")
        if len(now := held - named if action == "withdraw" else held | named) > _MAX_GRANTS:
            raise RequestError("too_large", f"A key may have {_MAX_GRANTS} grants of each kind.")
        key = replace(key, **{name: sorted(now)})
    return key


def _info(key: Key) -> KeyInfo:
    return KeyInfo(
        name=key.name,
        revoked=key.password is None,
        read=key.read,
        write=key.write,
        profiles=key.profiles,
        secrets=key.secrets,
        quota=key.quota,
        password=key.password,
    )
