"""`packages`, `twolane image` and the data profile, with the real package registries."""

import json
import os
import time
from contextlib import closing

import docker
import pytest

from heavy_runtime.images.ledger import Ledger
from tests.support.images import private_base
from tests.support.service import Service

pytestmark = pytest.mark.anyio

PLOTS = """
import matplotlib.pyplot as plt, os
fonts = [entry.stat().st_uid for entry in os.scandir(os.environ["MPLCONFIGDIR"])]
print("fonts were cached by", set(fonts))
plt.plot([1, 2])
plt.figure()
plt.show()
plt.bar(["a"], [1])
plt.show()
open("kept.txt", "w").close()
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """With no pool, whose spare containers would keep an image from being removed."""
    config = "[edge]\nworkers = 1\n[heavy]\npool = 0"
    with Service(tmp_path_factory.mktemp("home"), config=config) as running:
        yield running


@pytest.fixture(scope="module")
def engine():
    with closing(docker.from_env()) as engine:
        yield engine


@pytest.fixture(scope="module")
def base(service, engine):
    with private_base(engine) as name:
        yield name


def listed(service):
    return json.loads(service.cli("image", "list", "--json").stdout)


async def test_a_second_job_builds_nothing(client, engine, base):
    code = "import six, os; print(six.__name__, os.stat(six.__file__).st_mtime_ns)"
    job = {"language": "python", "code": code, "image": base, "packages": {"pip": ["six"]}}
    first, second = await client.run(**job), await client.run(**job)
    assert (first.status, first.lane, first.stdout[:4]) == ("succeeded", "heavy", "six "), first
    assert second.stdout == first.stdout


@pytest.mark.slow
async def test_npm_and_apt_packages_are_found(client, base):
    code = """
        node -p 'require("semver").major("1.2.3")'
        node --input-type=module -e 'import s from "semver"; console.log(s.minor("1.2.3"))'
        node -p 'typeof require("@sindresorhus/is").default'
        semver 1.2.3; hello; ls -A
    """
    packages = {"npm": ["semver@7", "@sindresorhus/is"], "apt": ["hello"]}
    result = await client.run(language="shell", code=code, image=base, packages=packages)
    assert (result.stdout, result.error) == ("1\n2\nfunction\n1.2.3\nHello, world!\n", None)


async def test_a_failed_build_is_the_jobs_error(client, base):
    result = await client.run(language="py", code="", image=base, packages={"pip": ["six==0.0.0"]})
    assert (result.status, result.error.code) == ("setup_failed", "image_build_failed")
    assert "No matching distribution found for six==0.0.0" in result.error.message


@pytest.mark.slow
async def test_a_dockerfile_builds_an_image_that_prune_keeps(
    service, client, base, tmp_path, cache_dir
):
    (tmp_path / "recipe").write_text(f"FROM \\\n {base}\nARG P\nCOPY . /app\nRUN pip install $P")
    (tmp_path / ".dockerignore").write_text("recipe\n.dockerignore")
    (tmp_path / "data.txt").touch()
    name = f"{base}:tools"
    options = ["-f", tmp_path / "recipe", "--build-arg", "P=idna"]
    built = service.cli("image", "build", name, tmp_path, *options)
    assert (built.returncode, "Successfully installed idna" in built.stderr) == (0, True), built
    code = "import idna, six, os; print(os.listdir('/app'))"
    before = {image["name"] for image in listed(service)}
    result = await client.run(language="py", code=code, image=name, packages={"pip": ["six==1.16"]})
    assert (result.stdout, result.stderr) == ("['data.txt']\n", "")

    new = [image for image in listed(service) if image["name"] not in before]
    (derived,) = [image["name"] for image in new if image["packages"] == {"pip": ["six==1.16"]}]
    assert "six==1.16" in service.cli("image", "list").stdout
    os.utime(Ledger(cache_dir).entry(derived), (time.time() - 10_000 * 86_400,) * 2)
    while derived not in (pruned := service.cli("image", "prune", "--days", "9999")).stdout:
        assert pruned.returncode == 0  # the job's container is removed after its result
    kinds = {image["name"]: image["kind"] for image in listed(service)}
    assert (kinds[name], kinds["twolane-default"], derived in kinds) == ("built", "default", False)


@pytest.mark.parametrize(
    ("name", "step", "said"),
    [
        ("twolane-default", "RUN true", "Choose another name"),
        ("no name", "RUN true", "is not a name"),
        ("{base}:x", "RUN --mount=type=cache,target=/x true", "`--mount` on line 2"),
        ("{base}:x", "COPY <<END /x\nEND", "needs BuildKit"),
        ("{base}:x", "RUN echo $((1 << 5))nd; exit 3", "32nd"),
    ],
)
def test_a_build_that_cannot_be_done_says_why(service, base, tmp_path, name, step, said):
    (tmp_path / "Dockerfile").write_text(f"FROM {base}\n{step}")
    failed = service.cli("image", "build", name.format(base=base), cwd=tmp_path)
    assert (failed.returncode > 0, said in failed.stderr) == (True, True), failed.stderr


@pytest.mark.slow
async def test_the_data_profile_shows_figures(client, name):
    code = f"import numpy, pandas\nheld = numpy.ones(1 << 27)\n{PLOTS}"
    for workspace in (None, name, name):
        result = await client.run(language="python", code=code, profile="data", workspace=workspace)
        assert (result.stdout, result.stderr) == ("fonts were cached by {0}\n", ""), result.error
        assert [each.media_type for each in result.artifacts] == ["image/png"] * 3
        assert result.artifacts[0].data.startswith(b"\x89PNG")
        assert result.uncommitted == []
    assert [each.path for each in await client.workspace(name).list()] == ["kept.txt"]


async def test_figures_are_returned_and_not_committed(client, base, name):
    code = "mkdir .twolane-figures; echo x | tee .twolane-figures/figure-001.png > kept.txt"
    for workspace in (None, name):
        result = await client.run(language="shell", code=code, image=base, workspace=workspace)
        assert [each.path for each in result.artifacts] == [".twolane-figures/figure-001.png"]
    assert [change.path for change in result.commit.changes] == ["kept.txt"]
