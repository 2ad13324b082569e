"""Turns a message into a `Job`, or refuses it with the cause."""

import codecs
import difflib
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from router.budgets import check_limits
from router.hosts import HostRule
from router.secret_store import check_secret_name
from router.tickets import Tickets
from twolane import Job, Limits, Packages, Request, RequestError, ServiceError
from twolane._job import MAX_JOB_BYTES, MAX_MESSAGE_BYTES, NAME_RULE, Language, is_name
from twolane._messages import Envelope
from workspace.blobs import CONTENT_LOST
from workspace.paths import clean_path, new_ancestors_of

_MAX_NESTING = 100
_MAX_LABEL_BYTES = 8 * 1024
_MAX_ARGUMENT_BYTES = 128 * 1024 - 1  # Linux's own limit on one argument or variable
_MAX_FILES = 10_000
_MAX_PATTERNS = 32
_MAX_HOSTS = 256
_MAX_SECRETS = 64
_MAX_PACKAGES = 200
# No URL and no path: a build has the network, but only for the registries.
_PACKAGE = re.compile(r"(@[\w.-]+/)?\w[\w.+\[\],<>=!~^*@ -]{0,200}", re.ASCII)
_CHOICES = {
    "language": get_args(Language),
    **{name: get_args(Job.__annotations__[name]) for name in ("lane", "commit", "on_conflict")},
}
_ALIASES = {"py": "python", "js": "javascript", "ts": "typescript", "sh": "shell", "bash": "shell"}
_decode_envelope = msgspec.json.Decoder(Envelope).decode


async def unwrapped(message: bytes, principal: str, attachments: Tickets) -> bytes:
    """The message itself, or the blob that it stands for."""
    try:
        blob = _decode_envelope(message).blob if b'"blob"' in message[:20] else None
    except (msgspec.DecodeError, RecursionError):
        blob = None
    size, limit = (blob.size, MAX_JOB_BYTES) if blob else (len(message), MAX_MESSAGE_BYTES)
    if size > limit:
        raise RequestError(
            "too_large",
            f"The message has {size:,} bytes, and the limit is {limit >> 20} MiB. Put large "
            f"files in a workspace; twolane's own clients carry up to {MAX_JOB_BYTES >> 20} MiB.",
        )
    try:
        return (
            await attachments.blobs.read(attachments.redeem(principal, blob)) if blob else message
        )
    except ServiceError as error:
        if error.code != CONTENT_LOST:
            raise
        raise RequestError(error.code, f"{error} Attach the message again.") from None


class _Identified(msgspec.Struct):
    id: Any = None


def id_in(data: bytes) -> str | None:
    """The job's own id, if it has a usable one."""
    try:
        job_id = msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=_Identified).id
    except (ValueError, RecursionError):
        return None
    return job_id if is_name(job_id) else None


def parse_job(data: bytes, job_id: str) -> Job:
    """The job in its one canonical spelling, so that equal jobs compare equal."""
    check_name("id", job_id)
    if not isinstance(given := decode_json(data, "The job"), dict):
        raise _invalid(
            'A job is a JSON object, such as {"language": "python", "code": "print(1)"}.'
        )
    fields = {name: value for name, value in given.items() if value is not None or name == "input"}
    check_known(fields, Job.__struct_fields__, "A job")
    for name, shape in (("limits", Limits), ("packages", Packages), ("request", Request)):
        if isinstance(fields.get(name), dict):
            check_known(fields[name], shape.__struct_fields__, f"`{name}`")
    if "language" not in fields:
        raise _invalid(f"A job needs a `language`: {_either(_CHOICES['language'])}.")
    for name in _CHOICES.keys() & fields.keys():
        fields[name] = _choice(name, fields[name])
    if check_name("id", fields.setdefault("id", job_id)) != job_id:
        raise _invalid(f"The job's id is {fields['id']!r}, but its subject's is {job_id!r}.")
    try:
        job = msgspec.convert(fields, Job)
    except msgspec.ValidationError as error:
        raise _invalid(f"A field of the job has the wrong type: {error}.") from None
    _check(job)
    _check_handler(job)
    if job.files or job.outputs or job.file is not None:
        job = replace(
            job,
            file=None if job.file is None else _file_path(job.file),
            files=_clean_files(job.files),
            outputs=list(map(_file_path, job.outputs)),
        )
    return job


def check_name(what: str, value: object) -> str:
    if not is_name(value):
        raise RequestError(f"invalid_{what}", f"The {what} {_shown(value)} is not {NAME_RULE}.")
    return value


def check_labels(labels: dict[str, str]) -> None:
    if labels and len(msgspec.json.encode(labels)) > _MAX_LABEL_BYTES:
        raise RequestError("too_large", f"`labels` may take {_MAX_LABEL_BYTES} bytes in all.")


def check_environment(env: dict[str, str]) -> None:
    for name in env:
        if not name or "=" in name:
            raise _invalid(f"{_shown(name)} cannot be the name of an environment variable.")
    _check_arguments(map("=".join, env.items()))


def check_packages(packages: Packages) -> None:
    """Each becomes an argument of an installer, and must not pass for an option."""
    named = packages.pip + packages.npm + packages.apt
    if len(named) > _MAX_PACKAGES:
        raise _invalid(f"`packages` may name {_MAX_PACKAGES} packages.")
    for package in named:
        if not _PACKAGE.fullmatch(package):
            raise _invalid(f"{_shown(package)} is not a package's name, with or without a version.")


def _check_arguments(arguments: Iterable[str]) -> None:
    for text in arguments:
        if "\0" in text or len(text.encode()) > _MAX_ARGUMENT_BYTES:
            raise _invalid("An argument or variable holds a NUL or is over 128 KiB. Use `stdin`.")


def decode_json(data: bytes, what: str) -> Any:
    with suppress(RecursionError):
        try:
            level = [value := msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8))]
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            message = f"{what} is not valid JSON in UTF-8: {error}."
            raise RequestError("invalid_json", message) from None
        for _ in range(_MAX_NESTING + 1):
            groups = [
                it.values() if type(it) is dict else it for it in level if type(it) in (dict, list)
            ]
            if not groups:
                return value
            level = [member for group in groups for member in group]
    raise RequestError("too_deep", f"{what} is nested more than {_MAX_NESTING} levels deep.")


def _check_handler(job: Job) -> None:
    if job.calls_handler and job.language in ("shell", "wasm"):
        raise _invalid(
            f"A {job.language} program has no handler to call. Give it `stdin` or `args`."
        )
    if job.request is None:
        return
    if job.language == "python" or job.input is not msgspec.UNSET:
        raise _invalid("`request` is for a JavaScript or TypeScript job that has no `input`.")
    if not job.request.url.lower().startswith(("http://", "https://")):
        raise _invalid("`request.url` is a whole URL, such as https://example.com/path.")
    if job.request.body is not None and job.request.method.upper() in ("GET", "HEAD"):
        raise _invalid("A `request` with a `body` needs a `method` such as POST.")


def _check(job: Job) -> None:
    if (job.code is None) == (job.file is None):
        raise _invalid("A job needs either `code` or `file`, and not both.")
    if job.workspace is not None:
        check_name("workspace", job.workspace)
    if job.at is not None and (job.workspace is None or job.at < 0):
        raise _invalid("`at` is a version of the job's `workspace`: 0 or more.")
    if job.image is not None and not 0 < len(job.image) <= 512:
        raise _invalid("`image` is the name of a container image.")
    check_environment(job.env)
    _check_arguments(job.args)
    check_packages(job.packages)
    if job.profile is not None:
        check_name("profile", job.profile)
    for secret in job.secrets or ():
        check_secret_name(secret)
    if job.language == "wasm" and (job.lane == "heavy" or job.image or job.packages):
        raise _invalid("A wasm job runs at the edge, so it takes no `image` and no `lane: heavy`.")
    if len(job.outputs) > _MAX_PATTERNS or len(job.allow_hosts or ()) > _MAX_HOSTS:
        raise _invalid(f"A job may have {_MAX_PATTERNS} `outputs` and {_MAX_HOSTS} `allow_hosts`.")
    for host in job.allow_hosts or ():
        HostRule.parse(host)
    if len(job.secrets or ()) > _MAX_SECRETS:
        raise _invalid(f"A job may have {_MAX_SECRETS} `secrets`.")
    check_limits(job.limits, at_edge=job.lane == "edge" or job.language == "wasm")
    check_labels(job.labels)


def _clean_files(files: dict[str, str]) -> dict[str, str]:
    if len(files) > _MAX_FILES:
        raise RequestError("too_large", f"`files` may hold {_MAX_FILES:,} files. Use a workspace.")
    cleaned: dict[str, str] = {}
    for typed, text in files.items():
        if (path := _file_path(typed)) in cleaned:
            raise RequestError("invalid_path", f"`files` names {_shown(path)} twice.")
        cleaned[path] = text
    folders: set[str] = set()
    for path in cleaned:
        folders.update(new_ancestors_of(path, folders))
        if len(folders) > _MAX_FILES:  # one path can name 2,000
            message = f"`files` may lie in {_MAX_FILES:,} folders. Use a workspace."
            raise RequestError("too_large", message)
    if both := folders & cleaned.keys():
        raise RequestError(
            "invalid_path", f"`files` has {_shown(min(both))} as a file and a folder."
        )
    return cleaned


def _file_path(typed: str) -> str:
    if not (path := clean_path(typed)):
        raise RequestError("invalid_path", f"The path {_shown(typed)} names no file.")
    return path


def _choice(name: str, typed: object) -> str:
    word = typed.strip().lower() if isinstance(typed, str) else ""
    word = _ALIASES.get(word, word)
    if word not in _CHOICES[name]:
        message = f"Unknown {name} {_shown(typed)}. Use {_either(_CHOICES[name])}."
        raise RequestError(f"unknown_{name}", message)
    return word


def check_known(fields: Iterable[str], known: tuple[str, ...], owner: str) -> None:
    for name in fields:
        if name not in known:
            nested = Limits.__struct_fields__ if known is Job.__struct_fields__ else ()
            (near,) = difflib.get_close_matches(name[:40].lower(), known + nested, n=1, cutoff=0)
            meant = f"limits.{near}" if near in nested else near
            message = f"{owner} has no field {_shown(name)}. Did you mean {meant!r}?"
            raise RequestError("unknown_field", message)


def _either(words: tuple[str, ...]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 140 else f"{text[:140]}..."


def _invalid(message: str) -> RequestError:
    return RequestError("invalid_job", message)
