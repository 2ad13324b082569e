"""The JavaScript guest, as the lane sees it."""

import os
import struct
from collections.abc import Callable
from pathlib import Path

import msgspec
import wasmtime

from edge_runtime.build_cache import built
from edge_runtime.endings import Trap
from edge_runtime.javascript import image, quickjs
from edge_runtime.javascript.channel import Channel
from edge_runtime.javascript.host import drain_output, supply
from edge_runtime.javascript.operations import operation
from edge_runtime.javascript.surface import SURFACE
from edge_runtime.javascript.transformer import load_transformer
from edge_runtime.lane import Guest
from edge_runtime.machine import Template, engine
from edge_runtime.process import Process

_COMPILED = "quickjs.cwasm"
_TRAPPED = "trapped_globals.txt"
_STACK_FAULT = "memory fault at wasm address 0xfff"  # the stack pointer has wrapped round


class _Surface(msgspec.Struct):
    members: dict[str, msgspec.Raw]


class _JavaScript(Guest):
    def __init__(self, template: Template, trapped_globals: list[str]) -> None:
        self._template = template
        self._trapped_globals = frozenset(trapped_globals)
        self._members = frozenset(msgspec.json.decode(SURFACE.read_bytes(), type=_Surface).members)

    def lacks_module(self, name: str) -> bool:
        is_file = name.startswith((".", "/", "file:"))
        return not is_file and f"node:{name.removeprefix('node:')}" not in self._members

    def lacking_members(self, module: str) -> frozenset[str]:
        return frozenset() if module else self._trapped_globals

    async def run(self, process: Process) -> None:
        process.state = channel = Channel(process)
        await process.start(self._template)
        try:
            await process.call("run", *struct.unpack("II", os.urandom(8)))
        except Trap as trap:
            trap.out_of_stack |= _STACK_FAULT in str(trap)
            raise
        finally:
            channel.close()
            drain_output(process)


def load_javascript(cache_dir: Path, report: Callable[[str], None]) -> Guest:
    def build(folder: Path) -> None:
        report("Compiling the JavaScript engine")
        baked, trapped_globals = image.baked_quickjs()
        (folder / _TRAPPED).write_text(trapped_globals)
        module = wasmtime.Module(engine(), baked)
        (folder / _COMPILED).write_bytes(module.serialize())

    recipes = [Path(image.__file__), Path(quickjs.__file__), quickjs.GLUE, SURFACE]
    folder = built(cache_dir, "javascript", [*recipes, *image.GUEST.glob("*.js")], build)
    module = wasmtime.Module.deserialize_file(engine(), str(folder / _COMPILED))
    operation(load_transformer(cache_dir, report).transform_typescript)
    return _JavaScript(Template(module, supply), (folder / _TRAPPED).read_text().split())
