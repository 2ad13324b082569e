"""Each principal's key, and what it may do."""

import hashlib
import re
from fnmatch import fnmatchcase

import msgspec
from msgspec import Struct
from nats.aio.client import Client as Connection

from twolane import Quota, RequestError
from twolane._sandbox_types import is_sandbox_id
from workspace.paths import clean_path
from workspace.record import Edit, decode_stamped, encode
from workspace.scope import EVERYTHING, Scope
from workspace.stream import Stream

ADMIN = "admin"
_SUBJECT = "_twolane.v1.key"
# In lower case, since it names streams, and so folders on a disk that may ignore case.
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,47}")
_WORKSPACES = re.compile(r"[A-Za-z0-9_*?-]{1,128}")


class Key(Struct, frozen=True, kw_only=True):
    """A grant is `WORKSPACE` or `WORKSPACE:PATH`, either a pattern. Writing implies reading."""

    format: int = 1
    name: str
    password: str | None = None  # None once revoked
    read: list[str] = []
    write: list[str] = []
    profiles: list[str] = []
    secrets: list[str] = []
    quota: Quota = Quota()

    @property
    def is_admin(self) -> bool:
        return self.name == ADMIN

    def readable(self, workspace: str) -> Scope:
        """Raises `RequestError` if there is nothing."""
        if not (scope := self.scope_of(workspace)):
            raise self.refusal(f"use the workspace {workspace}", f"--read {workspace}")
        return scope

    def scope_of(self, workspace: str, *, to_write: bool = False) -> Scope:
        if self.is_admin or (self.password and _is_own(self.name, workspace)):
            return EVERYTHING
        grants = (each.partition(":") for each in self.write + ([] if to_write else self.read))
        patterns = {path or "**" for names, _, path in grants if fnmatchcase(workspace, names)}
        return EVERYTHING if "**" in patterns else Scope(tuple(sorted(patterns)))

    def check_writes(self, workspace: str, edits: list[Edit]) -> None:
        if edit := self.scope_of(workspace, to_write=True).first_forbidden(edits):
            # Removing a directory removes what is hidden in it, whose names must stay hidden.
            path = edit.path
            if edit.entry is None and not self.scope_of(workspace).allows(path):
                path = next(each.path for each in edits if f"{path}/".startswith(f"{each.path}/"))
            elif edit.leaves_directory:  # it was made for a file, which is what the writer named
                files = (each.path for each in edits if each.entry and not each.leaves_directory)
                path = next((each for each in files if each.startswith(f"{edit.path}/")), path)
            raise self.refusal(f"write {path!r} in {workspace}", f"--write {workspace}:PATH")

    def cache_name(self, workspace: str) -> str:
        """Whose caches and checkouts its jobs get: not those made under wider grants."""
        if (scope := self.scope_of(workspace)) is EVERYTHING:
            return self.name
        return f"{self.name}/{hashlib.sha256(msgspec.json.encode(scope)).hexdigest()[:16]}"

    def refusal(self, act: str, option: str | None = None) -> RequestError:
        fix = f"Admin can allow it: `twolane keys grant {self.name} {option}`." if option else ""
        return RequestError(
            "not_permitted", f"{self.name} may not {act}. {fix or 'Only admin may.'}"
        )


class KeyStore:
    def __init__(self, connection: Connection) -> None:
        self.stream = Stream(connection, "TWOLANE_KEYS")

    async def ensure(self) -> None:
        await self.stream.ensure(f"{_SUBJECT}.*", max_msgs_per_subject=1)

    async def all(self) -> list[Key]:
        return [decode_stamped(each.data, Key) async for each in self.stream.scan()]

    async def save(self, key: Key) -> None:
        await self.stream.append(f"{_SUBJECT}.{key.name}", encode(key))


def own_workspace(principal: str, sandbox_id: str) -> str:
    """That of a sandbox which names none, or of a snapshot. It needs no grant."""
    return f"sandbox-{principal}-{sandbox_id}"


def _is_own(principal: str, workspace: str) -> bool:
    sandbox_id = workspace.rpartition("-")[2]
    return workspace == own_workspace(principal, sandbox_id) and is_sandbox_id(sandbox_id)


def check_principal_name(name: str) -> None:
    if name == ADMIN:
        raise RequestError(
            "invalid_principal",
            "admin may do everything, and its key is not managed here. To replace it, stop the "
            "service and change `admin_key` in the home's identity.json.",
        )
    if not _NAME.fullmatch(name):
        raise RequestError(
            "invalid_principal",
            f"{name[:60]!r} cannot name a key. Use up to 48 of a-z, 0-9, _ and -, starting with a "
            "letter.",
        )


def clean_grant(typed: str) -> str:
    names, has_path, path = typed.strip().partition(":")
    if not _WORKSPACES.fullmatch(names) or (has_path and not path):
        raise RequestError(
            "invalid_grant", f"{typed[:140]!r} is not a grant such as demo, team-* or demo:out/**."
        )
    return f"{names}:{path}" if (path := clean_path(path)) else names
