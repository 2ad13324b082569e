"""What the edge says of paths outside its own is what a job's real container says."""

import json
import uuid

import pytest

from edge_runtime.filesystem import IMAGE_NAMES, IMAGE_PERMISSIONS
from heavy_runtime.default_image import ensure_default_image
from heavy_runtime.lane import open_heavy_lane
from tests.support.attempts import attempt_for

pytestmark = pytest.mark.anyio

LIST_DIRECTORIES = """
import json, os, sys
print(json.dumps({path: os.listdir(path) for path in sys.argv[1:]}))
"""
USE_PATHS = """
import glob, os, shutil, sqlite3, sys
for directory in sys.argv[1:]:
    print(oct(os.stat(directory).st_mode), [os.access(directory, mode) for mode in (1, 2, 4)])
    for path in (f"{directory}/absent", f"{directory}/absent/below"):
        for use in (
            open, os.listdir, os.mkdir, os.makedirs, os.remove, os.rmdir, os.chdir, os.path.exists,
            os.path.realpath, shutil.rmtree, sqlite3.connect, glob.glob, lambda p: open(p, "w"),
            lambda p: os.symlink("a", p), lambda p: shutil.move("file", p),
        ):
            open("file", "w").close()
            try: print(use(path))
            except Exception as error: print(repr(error), error)
"""


@pytest.fixture
async def in_container(cache_dir, store):
    ensure_default_image(cache_dir, print)
    async with open_heavy_lane(cache_dir=cache_dir, owner=f"test-{uuid.uuid4().hex}") as lane:

        async def stdout_of(code, args):
            attempt = await attempt_for(store, "python", code, args=args)
            assert (await lane.run(attempt)).exit_code == 0, attempt.output.stderr
            return attempt.output.stdout

        yield stdout_of


async def test_the_container_has_no_name_that_the_edge_calls_absent(in_container):
    listings = json.loads(await in_container(LIST_DIRECTORIES, list(IMAGE_NAMES)))
    for path, names in IMAGE_NAMES.items():
        assert set(listings[path]) <= set(names), f"add to IMAGE_NAMES[{path!r}]"


async def test_absent_and_forbidden_paths_fail_as_in_the_container(run, in_container):
    directories = list(IMAGE_PERMISSIONS)
    outcome, output = await run(USE_PATHS, args=directories)
    assert outcome.need is None
    assert output.stdout == await in_container(USE_PATHS, directories)
