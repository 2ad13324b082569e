"""What Node has, as found in the default image. Run this module to bring the file up to date."""

import json
import subprocess
from pathlib import Path
from typing import Any

SURFACE = Path(__file__).with_name("node_surface.json")

_SCRIPT = Path(__file__).with_name("describe_node.js")
_IMAGE = "twolane-default"
# From a file, since `node -` adds globals of its own.
_COMMAND = "cat > /tmp/main.js && : | node /tmp/main.js | cat"


def describe_node() -> dict[str, Any]:
    command = ["docker", "run", "--rm", "-i", "--network", "none", _IMAGE, "sh", "-c", _COMMAND]
    ran = subprocess.run(command, input=_SCRIPT.read_bytes(), stdout=subprocess.PIPE, check=True)
    surface: dict[str, Any] = json.loads(ran.stdout)
    return surface


def _one_line_each(surface: dict[str, Any]) -> str:
    def lines(mapping: dict[str, Any]) -> str:
        pairs = (json.dumps({key: value}, separators=(",", ":")) for key, value in mapping.items())
        return ",\n".join(pair[1:-1] for pair in pairs)

    members = surface.pop("members")
    return f'{{\n{lines(surface)},\n"members":{{\n{lines(members)}\n}}}}\n'


if __name__ == "__main__":
    SURFACE.write_text(_one_line_each(describe_node()))
