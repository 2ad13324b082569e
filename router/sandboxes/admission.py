"""A sandbox is admitted as the job that it would be."""

import secrets
import time

import msgspec
from msgspec.structs import replace

from router.admission import check_known, decode_json, parse_job
from router.budgets import MB, budget_for
from router.egress import Egress
from router.environment import BASE_ENVIRONMENT
from router.hosts import HostRule
from router.keys import own_workspace
from router.masking import Mask
from router.principal import Principal
from router.sandboxes.box import Plan
from router.station import Station
from router.terms import Terms, terms_for
from twolane import RequestError
from twolane._sandbox_types import SANDBOX_ID_LENGTH, SandboxInfo, SandboxSpec, is_sandbox_id

_AS_A_JOB = {"workspace", "profile", "image", "packages", "env", "allow_hosts", "secrets", "labels"}
_MOST_IDLE_S = 24 * 3600
# The working directory is the home too, where tools keep what is no one's work.
_OF_THE_HOME = [
    *(".cache", ".config", ".local", ".npm", ".ipython", ".matplotlib", ".twolane-figures"),
    *(".bash_history", ".python_history", ".node_repl_history", ".lesshst", ".wget-hsts"),
    *(".git-credentials", ".gitconfig", ".netrc", ".ssh"),
]


def new_id() -> str:
    return secrets.token_hex(SANDBOX_ID_LENGTH // 2)


def parse_spec(data: bytes) -> SandboxSpec:
    if not isinstance(given := decode_json(data or b"{}", "The request"), dict):
        raise RequestError("invalid_request", "A sandbox is described by a JSON object.")
    check_known(given, SandboxSpec.__struct_fields__, "A sandbox")
    try:
        fields = {name: value for name, value in given.items() if value is not None}
        spec = msgspec.convert({"id": new_id()} | fields, SandboxSpec)
    except msgspec.ValidationError as error:
        raise RequestError("invalid_request", f"A field has the wrong type: {error}.") from None
    if not is_sandbox_id(spec.id or ""):
        message = f"A sandbox's id is {SANDBOX_ID_LENGTH} of the characters 0-9 and a-f."
        raise RequestError("invalid_id", message)
    if spec.snapshot is not None and (spec.workspace or spec.image or spec.packages):
        message = "A snapshot brings its own files, so give no `workspace`, `image` or `packages`."
        raise RequestError("invalid_request", message)
    if spec.keep_paused_s is not None and not 0 < spec.keep_paused_s <= 1e9:
        raise RequestError("invalid_limit", "`keep_paused_s` must be more than 0.")
    return spec


async def terms_of(spec: SandboxSpec, principal: Principal, station: Station) -> Terms:
    """Raises `RequestError` if it asks for what it may not have."""
    if spec.idle_s is not None and not 0 < spec.idle_s <= _MOST_IDLE_S:
        message = f"`idle_s` must be more than 0, and at most {_MOST_IDLE_S}."
        raise RequestError("invalid_limit", message)
    fields = {name: getattr(spec, name) for name in _AS_A_JOB} | {
        "language": "shell",
        "code": "",
        "workspace": workspace_of(spec, principal),
        "limits": replace(spec.limits, timeout_s=spec.idle_s or spec.limits.timeout_s),
    }
    return await terms_for(
        parse_job(msgspec.json.encode(fields), spec.id or ""), principal, station
    )


def workspace_of(spec: SandboxSpec, principal: Principal) -> str:
    return (
        own_workspace(principal.name, spec.id or "") if spec.workspace is None else spec.workspace
    )


def plan_under(terms: Terms, station: Station) -> Plan:
    job, profile = terms.job, terms.profile
    return Plan(
        job=job,
        env=BASE_ENVIRONMENT | job.env | {"TWOLANE_SANDBOX_ID": job.id or ""},
        budget=budget_for(job, "heavy"),
        setup=terms.setup,
        left_out=[*profile.ignored, *profile.cached, *_OF_THE_HOME],
        egress=Egress(list(map(HostRule.parse, job.allow_hosts or ())), station.allow_private),
    )


def mask_under(terms: Terms) -> Mask | None:
    """Values come as JSON, in which a secret may be spelled otherwise."""
    escaped = (msgspec.json.encode(each).decode()[1:-1] for each in terms.secrets)
    return Mask([*terms.secrets, *escaped]) if terms.secrets else None


def first_info(spec: SandboxSpec, terms: Terms, host: str) -> SandboxInfo:
    job, budget = terms.job, budget_for(terms.job, "heavy")
    return SandboxInfo(
        id=job.id or "",
        state="running",
        workspace=job.workspace or "",
        profile=terms.profile.name,
        host=host,
        user=terms.profile.user,
        labels=job.labels,
        allow_hosts=job.allow_hosts or [],
        cpus=budget.cpus,
        memory_mb=budget.memory_bytes // MB,
        disk_mb=budget.write_bytes // MB,
        created_s=time.time(),
        expires_s=time.time() + budget.timeout_s,
        on_idle=spec.on_idle,
        auto_resume=spec.auto_resume,
        keep_paused_s=spec.keep_paused_s,
        snapshot=spec.snapshot,
    )
