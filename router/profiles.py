"""Profiles: an operator's named defaults and ceilings. A job can narrow its own, never widen it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from router.admission import check_environment, check_packages
from router.budgets import check_limits, default_limits
from router.hosts import HostRule
from router.keys import Key
from router.secret_store import check_secret_name
from twolane import Job, Limits, Packages, RequestError
from twolane._job import NAME_RULE, is_name
from workspace.paths import clean_path

DEFAULT = "default"
FIGURES = ".twolane-figures"  # where `plt.show()` saves: always returned, and never committed
_DATA = ["numpy", "pandas", "matplotlib"]
# Few enough that the first build ends before an E2B SDK gives up, after a minute.
_INTERPRETER = ["beautifulsoup4", "e2b-charts", "openpyxl", "requests", "seaborn"]
_BUILT_IN: dict[str, dict[str, Any]] = {
    DEFAULT: {},
    "data": {
        "packages": {"pip": _DATA},
        "limits": {"memory_mb": 2048},
    },
    "code-interpreter": {"inherits": "data", "packages": {"pip": _DATA + _INTERPRETER}},
}
_MERGED = ("env", "limits", "max_limits")


class Profile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """With all that it inherits filled in. None sets no bound on `admin` in a built-in profile."""

    name: str
    inherits: str | None = None
    image: str | None = None
    packages: Packages = Packages()
    user: Literal["user", "root"] = "user"
    start: str | None = None
    runtime: str | None = None
    env: dict[str, str] = {}
    limits: Limits = Limits()
    max_limits: Limits = Limits()
    allow_hosts: list[str] | None = None
    secrets: list[str] | None = None
    other_images: list[str] | None = None
    may_build: bool | None = None
    ignored: list[str] = msgspec.field(default_factory=lambda: ["**/__pycache__"])
    cached: list[str] = msgspec.field(default_factory=lambda: ["**/node_modules", "**/.venv"])

    def applied_to(self, job: Job, key: Key) -> Job:
        """The job with this profile's defaults. Raises `RequestError` if it asks for more."""
        free = key.is_admin and self.name in _BUILT_IN
        if job.allow_hosts and not (free and self.allow_hosts is None):
            ceilings = list(map(HostRule.parse, self.allow_hosts or []))
            for host in job.allow_hosts:
                if not any(ceiling.covers(HostRule.parse(host)) for ceiling in ceilings):
                    raise self._refusal(f"the host {host}", "allow_hosts")
        for secret in job.secrets or ():
            if not (self.name in _BUILT_IN if self.secrets is None else secret in self.secrets):
                raise self._refusal(f"the secret {secret}", "secrets")
            if not (key.is_admin or secret in key.secrets):
                raise key.refusal(f"use the secret {secret}", f"--secret {secret}")
        usual_secrets = [each for each in self.secrets or () if key.is_admin or each in key.secrets]
        if job.image not in (None, self.image):
            named = any(fnmatchcase(job.image or "", each) for each in self.other_images or ())
            if not (free if self.other_images is None else named):
                raise self._refusal(f"the image {job.image}", "other_images")
        if job.packages and not (free if self.may_build is None else self.may_build):
            raise self._refusal("adding packages, which builds an image", "may_build")
        image, packages = job.image or self.image, self.packages + job.packages
        may_have_matplotlib = image or packages.pip or packages.apt
        return replace(
            job,
            image=image,
            packages=packages,
            outputs=[*job.outputs, f"{FIGURES}/*.png"] if may_have_matplotlib else job.outputs,
            env=self.env | job.env,
            limits=self._limits_for(job),
            allow_hosts=self.allow_hosts if job.allow_hosts is None else job.allow_hosts,
            secrets=usual_secrets if job.secrets is None else job.secrets,
        )

    def _limits_for(self, job: Job) -> Limits:
        if self.limits == self.max_limits == Limits():
            return job.limits
        chosen: dict[str, Any] = {}
        for name, most in asdict(self.max_limits).items():
            asked = getattr(job.limits, name)
            if most and asked and asked > most:
                raise self._refusal(f"`limits.{name}` above {most:g}", "max_limits")
            chosen[name] = asked or getattr(self.limits, name)
            if most and not asked:
                chosen[name] = min(chosen[name] or getattr(default_limits, name) or most, most)
        return Limits(**chosen)

    def _refusal(self, what: str, setting: str) -> RequestError:
        return RequestError(
            "not_permitted",
            f"The profile {self.name} does not allow {what}. The operator can allow it with "
            f"`{setting}` under `[profiles.{self.name}]` in twolane.toml.",
        )


def may_use(key: Key, profile: str) -> bool:
    return key.is_admin or profile in (DEFAULT, *key.profiles)


def queue_s_of(job: Job, profiles: Mapping[str, Profile]) -> float | None:
    """How long the job may wait, which has to be known before its profile is applied."""
    if job.limits.queue_s or not (profile := profiles.get(job.profile or DEFAULT)):
        return job.limits.queue_s
    return min(filter(None, (profile.limits.queue_s, profile.max_limits.queue_s)), default=None)


def resolve_profiles(configured: dict[str, dict[str, Any]]) -> dict[str, Profile]:
    """Raises `ValueError`, naming the profile and its fault."""
    written = _BUILT_IN | {
        name: _over(_BUILT_IN.get(name, {}), each) for name, each in configured.items()
    }
    profiles = {}
    for name in written:
        try:
            profiles[name] = _checked(
                msgspec.convert(_inherited(name, written) | {"name": name}, Profile)
            )
        except (ValueError, TypeError, RequestError) as error:
            raise ValueError(f"in the profile {name}: {error}") from None
    return profiles


def _inherited(name: str, written: dict[str, dict[str, Any]]) -> dict[str, Any]:
    line = [name]
    while line[-1] != DEFAULT:
        parent = written[line[-1]].get("inherits", DEFAULT)
        if not isinstance(parent, str) or parent not in written or parent in line:
            raise ValueError(f"it inherits {parent!r}, which is unknown or inherits it in turn")
        line.append(parent)
    settings: dict[str, Any] = {}
    for each in reversed(line):
        settings = _over(settings, written[each])
    return settings


def _over(inherited: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    both = (name for name in _MERGED if name in inherited and isinstance(own.get(name), dict))
    return inherited | own | {name: inherited[name] | own[name] for name in both}


def _checked(profile: Profile) -> Profile:
    if not is_name(profile.name):
        raise ValueError(f"a profile's name is {NAME_RULE}")
    for host in profile.allow_hosts or ():
        HostRule.parse(host)
    for secret in profile.secrets or ():
        check_secret_name(secret)
    if "" in map(clean_path, profile.ignored + profile.cached):
        raise ValueError("the whole workspace cannot be ignored or cached")
    check_environment(profile.env)
    check_packages(profile.packages)
    for limits in (profile.limits, profile.max_limits):
        check_limits(limits, at_edge=False)
    return replace(
        profile,
        ignored=list(map(clean_path, profile.ignored)),
        cached=list(map(clean_path, profile.cached)),
    )
