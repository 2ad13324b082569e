"""Compares the edge's bare CPython with the container's.

`python -m tests.edge.python.survey` writes what it finds to `edge_runtime/python/gaps.json`.
"""

import asyncio
import json
import zipfile
from pathlib import Path

import msgspec
import platformdirs

from edge_runtime.python.build import Stages
from edge_runtime.python.gaps import GAPS_FILE, Gaps, ModuleGaps
from edge_runtime.python.workshop import run_script, workshop
from heavy_runtime.proxy import proxy_environment
from router.environment import BASE_ENVIRONMENT
from tests.edge.python.container import ask_container

INVENTORY = Path(__file__).with_name("inventory.py")
BARE_INVENTORY = Path(__file__).with_name("bare_inventory.py")


def edge_inventory(cache_dir):
    stages = Stages(cache_dir, print)
    with zipfile.ZipFile(stages.library()) as archive:
        files = {path: archive.read(path) for path in archive.namelist() if path.endswith(".py")}

    async def take():
        laid = files | {"inventory.py": INVENTORY.read_bytes()}
        async with workshop(*stages.bare().load(), laid) as guest:
            await run_script(guest, BARE_INVENTORY)
            return json.loads(guest.attempt.output.splitlines()[-1])

    return asyncio.run(take())


def module_gaps(theirs, ours):
    gaps = ModuleGaps()
    for name, (kind, detail) in sorted(theirs.items()):
        our_kind, our_detail = ours.get(name, (None, None))
        if kind == our_kind == "class":
            gaps.members += [f"{name}.{each}" for each in detail if each not in our_detail]
        elif kind == "constant" and our_kind is None:
            gaps.constants[name] = detail
        elif kind == "constant" and (kind, repr(detail)) != (our_kind, repr(our_detail)):
            # A number is the platform's. Text is the installation's, and differs between images.
            if isinstance(detail, str):
                gaps.differing.append(name)
            else:
                gaps.constants[name] = detail
        elif our_kind is None:
            {"class": gaps.classes, "function": gaps.functions}.get(kind, gaps.objects).append(name)
    return gaps


def find_gaps(cache_dir):
    container, edge = ask_container(cache_dir, INVENTORY), edge_inventory(cache_dir)
    theirs, ours = container["modules"], edge["modules"]
    variables = {*container["variables"], *proxy_environment(["example.com"], b"")}
    names = {
        module: module_gaps(theirs[module], ours[module])
        for module in theirs
        if theirs[module] and ours.get(module)
    }
    return Gaps(
        build=container["build"],
        errors=container["errors"],
        messages=container["messages"],
        variables=sorted(variables.difference(BASE_ENVIRONMENT)),
        built_in=container["built_in"],
        modules=[name for name in theirs if theirs[name] is not None and ours.get(name) is None],
        names={module: gaps for module, gaps in names.items() if gaps != ModuleGaps()},
    )


def covered_names(gaps):
    names = {*gaps.modules, *gaps.errors, *(f"${name}" for name in gaps.variables)}
    for module, each in gaps.names.items():
        kinds = each.functions, each.classes, each.constants, each.objects, each.members
        names.update(f"{module}.{name}" for kind in kinds for name in kind)
    return names


def uncovered(found, listed):
    """The names that the container has, and for which the edge would have no stand-in.

    Values, texts, the modules linked into the executable and names that have gone are left out:
    they vary between builds and patch releases.
    """
    return sorted(covered_names(found) - covered_names(listed))


if __name__ == "__main__":
    found = msgspec.json.encode(find_gaps(platformdirs.user_cache_path("twolane")))
    GAPS_FILE.write_bytes(msgspec.json.format(found, indent=1) + b"\n")
