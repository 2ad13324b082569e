"""Whatever makes a job skip the edge must really be lacking there."""

import asyncio

import pytest

from edge_runtime.python.gaps import gaps
from twolane import Status
from twolane_app.preparation import load_edge_lane

pytestmark = pytest.mark.anyio

ARGUMENTS = {"subprocess": "'true'", "multiprocessing": ""}


async def test_each_name_that_the_scanners_look_for_ends_an_edge_attempt(client):
    lane = load_edge_lane(print)
    jobs = {
        f"{module}.{name}": ("python", f"import {module}; {module}.{name}({arguments})")
        for module, arguments in (dict.fromkeys(gaps().names, "") | ARGUMENTS).items()
        for name in lane.gaps("python").lacking_members(module)
    }
    jobs |= {name: ("js", f"{name}.x") for name in lane.gaps("javascript").lacking_members("")}
    assert {"os.fork", "subprocess.run", "Intl"} <= jobs.keys()
    runs = (
        client.run(language=language, code=code, lane="edge") for language, code in jobs.values()
    )
    results = dict(zip(jobs, await asyncio.gather(*runs), strict=True))
    assert [
        name for name, result in results.items() if result.status is not Status.UNSUPPORTED
    ] == []
