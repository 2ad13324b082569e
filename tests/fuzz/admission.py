"""A message becomes a job under its terms, or is refused with a `RequestError`."""

import json
from types import SimpleNamespace

import msgspec

from router.admission import id_in, parse_job, unwrapped
from router.budgets import budget_for
from router.handler_call import handler_call
from router.keys import ADMIN, Key
from router.profiles import resolve_profiles
from router.programs import program_for, snapshot_for
from router.terms import terms_for
from router.tickets import Tickets
from tests.fuzz.target import InlineContents, Target
from twolane import RequestError
from workspace.patterns import matches
from workspace.snapshot import EmptyTree, Snapshot

_NARROW = {"allow_hosts": ["*.example.com"], "max_limits": {"cpus": 1}, "other_images": ["a*"]}
_KEYS = [Key(name=ADMIN), Key(name="bob", password="p", write=["w*:out/**"], profiles=["narrow"])]


class _Storage:
    async def get(self, name):
        return "secret"

    async def snapshot(self, workspace, at, files, scope):
        return Snapshot(workspace, 0, EmptyTree(), InlineContents(), files)


_STATION = SimpleNamespace(
    profiles=resolve_profiles({"narrow": _NARROW}), storage=SimpleNamespace(secrets=_Storage())
)


async def admit(message, key=_KEYS[0]):
    data = await unwrapped(message, key.name, Tickets(b"key", "attachments", InlineContents()))
    job = parse_job(data, id_in(data) or "job")
    assert parse_job(msgspec.json.encode(job), job.id) == job  # its spelling is canonical
    terms = await terms_for(job, SimpleNamespace(key=key), _STATION)
    await program_for(job, await snapshot_for(job, _Storage(), terms.scope))
    if job.calls_handler:
        handler_call(job)
    for pattern in job.outputs:
        matches(pattern, "out/a.txt")
    return [budget_for(terms.job, lane) for lane in ("edge", "heavy")]


async def check(message):
    for key in _KEYS:
        try:
            await admit(message, key)
        except RequestError as refusal:
            said = refusal.message.encode()  # it must fit into a result
        else:
            said = b"admitted"
        assert 0 < len(said) < 4096


_JOBS = [
    {"language": "py", "code": "1", "id": "j", "input": [1.5, {"a": None}], "labels": {"a": "b"}},
    {"language": "sh", "file": "a/b", "files": {"a/b": "x", "./c": ""}, "outputs": ["**/[a-z]*"]},
    {"language": "js", "code": "", "request": {"url": "http://a/", "method": "PUT", "body": ""}},
    {"language": "ts", "code": "", "workspace": "w", "at": 1, "commit": "never", "lane": "edge"},
    {"language": "wasm", "code": "AGFzbQ==", "args": ["a"], "env": {"A": "b"}, "stdin": "x"},
    {"language": "py", "code": "", "limits": {"cpus": 0.5, "memory_mb": 64, "cpu_ms": 9}},
    {"language": "py", "code": "", "allow_hosts": ["*.é.com", "[::1]:80"], "secrets": ["KEY"]},
    {"language": "py", "code": "", "image": "a:1", "packages": {"pip": ["a[b]>=1"]}},
    {"language": "py", "code": "", "profile": "narrow", "allow_hosts": ["a.example.com"]},
    {"language": "py", "code": "", "profile": "narrow", "image": "b", "limits": {"cpus": 1}},
    {"blob": {"size": 2, "tickets": [], "inline": "e30="}},
    {"blob": {"size": 3000, "tickets": ["attachments.00ff.3000.00"]}},
]
TARGET = Target(
    check,
    [json.dumps(job, ensure_ascii=False).encode() for job in _JOBS],
    [
        *rb'null true -1 0 9 1e999 e-400 " [ ] { } , : [] {}'.split(),
        *rb"\ud800 \u0000 a/ .. * xn-- . %".split(),
        "ß\xadﷺ".encode(),
        b"\xff",
        b"\xef\xbb\xbf",
    ],
)
