"""The default image's Python, which is what the edge is compared with."""

import json
import subprocess

from heavy_runtime.default_image import DEFAULT_IMAGE, ensure_default_image
from router.environment import BASE_ENVIRONMENT


def ask_container(cache_dir, script, given=None):
    """Run a script that reads JSON and whose last line of output is JSON."""
    ensure_default_image(cache_dir, print)
    variables = [f"--env={name}={value}" for name, value in BASE_ENVIRONMENT.items()]
    command = ["docker", "run", "--rm", "-i", "--network=none", *variables, DEFAULT_IMAGE]
    ended = subprocess.run(
        [*command, "python", "-c", script.read_text()],
        input=json.dumps(given),
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout.splitlines()[-1])
