"""Builds the Python guest, in stages that are each cached, since the early ones seldom change."""

import asyncio
import shutil
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import wasmtime

from edge_runtime.build_cache import built
from edge_runtime.machine import Template, engine
from edge_runtime.python import component, library_build, linking
from edge_runtime.python.layout import Layout
from edge_runtime.python.libc import HOST_NAMES, supply
from edge_runtime.python.library import Library
from edge_runtime.python.snapshot_build import take_snapshot
from edge_runtime.wasm.image import with_memory

_HERE = Path(__file__).parent


class Build:
    """A folder with a compiled interpreter and what goes with it."""

    def __init__(self, folder: Path) -> None:
        self.linked = folder / "python.wasm"
        self.compiled = folder / "python.cwasm"
        self.archive = folder / "library.zip"
        self.modules = folder / "modules.txt"
        self._layout = folder / "layout.json"

    def save(self, binary: bytes, layout: Layout) -> None:
        self.compiled.write_bytes(wasmtime.Module(engine(), binary).serialize())
        self._layout.write_bytes(msgspec.json.encode(layout))

    def load(self) -> tuple[Template, Layout]:
        module = wasmtime.Module.deserialize_file(engine(), str(self.compiled))
        return Template(module, supply), msgspec.json.decode(self._layout.read_bytes(), type=Layout)


def ensure_built(cache_dir: Path, report: Callable[[str], None]) -> Build:
    def build(folder: Path) -> None:
        # The stages run event loops of their own, and our caller may be inside one.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(Stages(cache_dir, report).snapshot, Build(folder)).result()

    sources = [path for kind in ("py", "wat", "json") for path in _HERE.rglob(f"*.{kind}")]
    return Build(built(cache_dir, "python", sources, build))


class Stages:
    def __init__(self, cache_dir: Path, report: Callable[[str], None]) -> None:
        self._cache_dir = cache_dir
        self._report = report

    def seed(self) -> Path:
        def build(folder: Path) -> None:
            self._report("Building Python for the edge, which takes a minute or so, once (1 of 4)")
            component.build_component(folder)

        sources = [component.SEED, _HERE / "component.py"]
        return built(self._cache_dir, "python-seed", sources, build)

    def bare(self) -> Build:
        """The interpreter with the host's C library, but none of the guest package."""
        seed = self.seed()

        def build(folder: Path) -> None:
            self._report("Compiling Python for this machine (2 of 4)")
            shared = int((seed / "shared-address").read_text())
            binary, layout = linking.link_interpreter((seed / "seed.wasm").read_bytes(), shared)
            Build(folder).linked.write_bytes(binary)
            Build(folder).save(binary, layout)

        name = f"python-bare-{zlib.crc32(repr(sorted(HOST_NAMES)).encode()):x}"
        sources = [seed / "seed.wasm", linking.GLUE, _HERE / "linking.py"]
        return Build(built(self._cache_dir, name, sources, build))

    def library(self) -> Path:
        bare, sources = self.bare(), self.seed() / "python"

        def build(folder: Path) -> None:
            self._report("Compiling Python's standard library (3 of 4)")
            asyncio.run(library_build.build_library(*bare.load(), sources, Build(folder).archive))

        recipe = [library_build.COMPILER, _HERE / "library_build.py", _HERE / "library.py"]
        return Build(built(self._cache_dir, "python-library", recipe, build)).archive

    def snapshot(self, result: Build) -> None:
        shutil.copy(self.library(), result.archive)
        self._report("Preparing Python's snapshot for the edge (4 of 4)")
        bare = self.bare()
        template, layout = bare.load()
        memory, modules = asyncio.run(take_snapshot(template, layout, Library(result.archive)))
        result.modules.write_text("\n".join(modules))
        result.save(with_memory(bare.linked.read_bytes(), memory), layout)
