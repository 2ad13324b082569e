"""Answers requests that only admin may make: about keys, secrets and garbage."""

import secrets
from collections.abc import Collection

import anyio
import msgspec
from msgspec.structs import replace

from router.admission import check_name
from router.garbage import collect
from router.keys import Key, check_principal_name, clean_grant
from router.principal import Principal
from router.secret_store import check_secret_name
from router.storage import Storage
from twolane import Collected, KeyInfo, RequestError
from twolane._messages import (
    CollectRequest,
    KeyRequest,
    Keys,
    Names,
    SecretRequest,
)

_TERMS = ("read", "write", "profiles", "secrets", "quota")
_MAX_GRANTS = 200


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
        return Keys([_info(key)])

    async def collect(self, request: CollectRequest) -> Collected:
        self._require_admin("collect garbage")
        collected = await collect(self._storage, request)
        detail = f"{collected.commits} commits and {collected.chunks} chunks dropped"
        await self._note("gc", detail)
        return collected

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
