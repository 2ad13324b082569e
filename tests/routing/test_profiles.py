import tomllib

import pytest

from router.keys import Key
from router.profiles import resolve_profiles
from twolane import Job, Limits, Packages, RequestError

PROFILES = resolve_profiles(
    tomllib.loads("""
[default]
env = {A = "1", B = "1"}
[web]
allow_hosts = ["*.example.com", "db:5432"]
secrets = ["TOKEN"]
other_images = ["python:*"]
max_limits = {memory_mb = 256, timeout_s = 600}
env = {B = "2"}
[child]
inherits = "web"
limits = {timeout_s = 30}
""")
)


def applied(profile, is_admin=True, **fields):
    return PROFILES[profile].applied_to(
        Job(language="python", code="", **fields), Key(name="admin" if is_admin else "other")
    )


def test_a_profile_inherits_what_it_leaves_unset():
    job = applied("child", env={"C": "3"})
    assert job.env == {"A": "1", "B": "2", "C": "3"}
    assert (job.allow_hosts, job.secrets) == (["*.example.com", "db:5432"], ["TOKEN"])
    assert job.limits == Limits(timeout_s=30, memory_mb=256)


def test_a_job_can_narrow_its_profile():
    job = applied("web", allow_hosts=["*.a.example.com:443"], secrets=[], image="python:3")
    assert (job.allow_hosts, job.secrets, job.limits.timeout_s) == (
        ["*.a.example.com:443"],
        [],
        300,
    )


WIDER = [
    ({"allow_hosts": ["example.com"]}, "allow_hosts"),
    ({"allow_hosts": ["*"]}, "allow_hosts"),
    ({"allow_hosts": ["db"]}, "allow_hosts"),
    ({"secrets": ["OTHER"]}, "secrets"),
    ({"image": "node:24"}, "other_images"),
    ({"packages": Packages(pip=["six"])}, "may_build"),
]


@pytest.mark.parametrize(
    ("fields", "setting"), [*WIDER, ({"limits": Limits(memory_mb=257)}, "max_limits")]
)
def test_a_job_cannot_widen_it_and_is_told_the_setting(fields, setting):
    with pytest.raises(RequestError, match=setting):
        applied("child", **fields)


@pytest.mark.parametrize(("fields", "setting"), WIDER)
def test_the_default_profile_lets_admin_alone_choose_freely(fields, setting):
    job = applied("default", **fields)
    assert {name: getattr(job, name) for name in fields} == fields
    with pytest.raises(RequestError, match=setting.removesuffix("s")):
        applied("default", is_admin=False, **fields)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"inherits": "absent"}, "absent"),
        ({"inherits": "p"}, "in turn"),
        ({"imgae": "x"}, "imgae"),
        ({"allow_hosts": ["http://x"]}, "not a host"),
        ({"limits": {"memory_mb": 10**6}}, "at most"),
        ({"packages": {"pip": ["--index-url=x"]}}, "not a package"),
        ({"cached": ["../x"]}, "leaves"),
    ],
)
def test_a_faulty_profile_is_named_with_its_fault(settings, words):
    with pytest.raises(ValueError, match=f"profile p: .*{words}"):
        resolve_profiles({"p": settings})
