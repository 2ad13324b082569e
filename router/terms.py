"""The terms on which a job runs, and an attempt set up under them."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from router.budgets import budget_for
from router.egress import Egress
from router.endings import log_of
from router.environment import BASE_ENVIRONMENT
from router.hosts import HostRule
from router.keys import Key
from router.lane import Attempt, Output, Program, Setup
from router.masking import Veil
from router.persistence import Persistence
from router.principal import Principal
from router.profiles import DEFAULT, Profile, may_use
from router.station import Station
from twolane import Job, RequestError
from workspace.scope import EVERYTHING, Scope
from workspace.snapshot import Snapshot


class Terms(Struct, frozen=True, kw_only=True):
    job: Job  # with its profile's defaults, and its secrets in `env`: never to be stored
    profile: Profile
    key: Key
    scope: Scope  # what it may see of its workspace
    secrets: list[str]

    @property
    def setup(self) -> Setup:
        profile = self.profile
        return Setup(
            root=profile.user == "root", start_script=profile.start, runtime=profile.runtime
        )


async def terms_for(job: Job, sender: Principal, station: Station) -> Terms:
    """Raises `RequestError` if the job asks for what it may not have."""
    key = sender.key
    if not (key.is_admin or key.password):
        raise RequestError("not_permitted", f"The key of {key.name} has been revoked.")
    if not (profile := station.profiles.get(job.profile or DEFAULT)):
        known = ", ".join(sorted(station.profiles))
        raise RequestError(
            "unknown_profile",
            f"There is no profile {job.profile}. There are: {known}. "
            "A change to twolane.toml takes a restart: `twolane down`.",
        )
    if not may_use(key, profile.name):
        raise key.refusal(f"use the profile {profile.name}", f"--profile {profile.name}")
    scope = key.readable(job.workspace) if job.workspace else EVERYTHING
    job = profile.applied_to(job, key)
    secrets = {name: await station.storage.secrets.get(name) for name in job.secrets or ()}
    job = replace(job, env=job.env | secrets)
    return Terms(job=job, profile=profile, key=key, scope=scope, secrets=list(secrets.values()))


def attempt_under(
    terms: Terms,
    program: Program,
    snapshot: Snapshot,
    station: Station,
    *,
    output: Output,
    cancelled: asyncio.Future[None],
    on_trial: bool,
) -> tuple[Attempt, Veil | None]:
    job, profile = terms.job, terms.profile
    budget = full_budget = budget_for(job, station.lane.name)
    if on_trial and budget.cpu_ms:
        budget = replace(budget, cpu_ms=min(budget.cpu_ms, station.move_after_cpu_ms))

    def end_trial() -> None:
        attempt.budget, attempt.on_trial = full_budget, False

    veil = Veil(terms.secrets, output, snapshot.contents) if terms.secrets else None
    if veil:
        output, snapshot.contents = veil.output, veil.contents
    commits = log_of(job, station.storage) is not None
    owner = terms.key.cache_name(job.workspace or "")
    hosts = list(map(HostRule.parse, job.allow_hosts or ()))
    attempt = Attempt(
        job=job,
        program=program,
        env=BASE_ENVIRONMENT | job.env | {"TWOLANE_JOB_ID": job.id or ""},
        snapshot=snapshot,
        keeps_changes=commits or bool(job.outputs),
        budget=budget,
        egress=Egress(hosts, station.allow_private, on_effect=end_trial),
        output=output,
        cancelled=cancelled,
        on_trial=on_trial,
        # A workspace that was deleted and made again must not get its old caches.
        principal=f"{owner}/{snapshot.life}/{sorted(profile.cached)}",
        setup=terms.setup,
        persistence=Persistence(profile.ignored, profile.cached),
        updates_cache=commits,
    )
    return attempt, veil
