"""Turns TypeScript into JavaScript, in an instance of its own that the job pays for."""

import hashlib
import os
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path

import wasmtime
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from edge_runtime.build_cache import built
from edge_runtime.endings import Trap, lacks
from edge_runtime.javascript.operations import PathName
from edge_runtime.machine import Template, engine
from edge_runtime.process import HostFunction, Process, grown
from edge_runtime.waiting import on_loop
from edge_runtime.wasm.linker import Export, link
from edge_runtime.wasm.module import CoreModule, Import

MAX_SOURCE_BYTES = 512 << 10

_GLUE = Path(__file__).with_name("transformer.wat")
_BINARY = "quickjs_rs/_transform.wasm"
_COMPILED = "transformer.cwasm"
_CACHE_BYTES = 8 << 20
_MAX_OUTPUT_BYTES = 4 << 20  # indenting can multiply the size of deeply nested code
_ENTRY_BYTES = 256  # about what an entry in the cache costs beside its text
_NAME = b"source.ts"  # the same for every file, so that the output depends on the source alone
_TRANSFORMED, _UNCHANGED = 0, 1


class _Exchange(Struct):
    source: bytes
    status: int | None = None
    answer: bytes = b""  # the JavaScript, or what is wrong with the source


class Transformer:
    def __init__(self, template: Template) -> None:
        self._template = template
        self._cache: LRUCache[bytes, bytes] = LRUCache(
            _CACHE_BYTES, lambda output: len(output) + _ENTRY_BYTES
        )

    async def transform_typescript(
        self, process: Process, path: PathName, *, content: bytes
    ) -> bytes:
        """An operation. What cannot be transformed moves the job: Node may, or says why not."""
        if len(content) > MAX_SOURCE_BYTES:
            raise lacks(f"loads {path}, which is more TypeScript than the edge transforms")
        # One instance cannot run inside another's host call, and the cache belongs to the loop.
        return await on_loop(self._cached, process, path, content)

    async def _cached(self, process: Process, path: str, source: bytes) -> bytes:
        key = hashlib.sha256(source).digest()
        if (output := self._cache.get(key)) is None:
            output = self._cache[key] = await self._transform(process, path, source)
        return output

    async def _transform(self, process: Process, path: str, source: bytes) -> bytes:
        budget = process.attempt.budget
        if budget.cpu_ms is not None:
            budget = replace(budget, cpu_ms=budget.cpu_ms - process.cpu_s * 1000)
        child = Process(replace(process.attempt, budget=budget))
        child.state = exchange = _Exchange(source)
        try:
            await child.start(self._template)
            await child.call("run", len(_NAME), len(source))
        except Trap:
            raise lacks(f"loads {path}, whose TypeScript the edge cannot transform") from None
        finally:
            child.close()
            process.charge(child.cpu_s)
        if exchange.status == _TRANSFORMED:
            return exchange.answer
        if exchange.status == _UNCHANGED:
            return source
        problem = exchange.answer.partition(_NAME + b": ")[2][:200].decode(errors="replace")
        raise lacks(f"has TypeScript in {path} that the edge cannot transform ({problem})")


async def _give(process: Process, address: int) -> None:
    process.instance.write(address, _NAME + process.state.source)


async def _take(process: Process, status: int, address: int, length: int) -> None:
    if length > _MAX_OUTPUT_BYTES:
        raise Trap("the output is too long")
    process.state.status, process.state.answer = status, process.instance.read(address, length)


async def _random_get(process: Process, address: int, length: int) -> None:
    process.instance.write(address, os.urandom(min(length, 256)))  # for the seeds of hash tables


async def _crash(_process: Process, *_arguments: int) -> None:
    """The transformer uses the rest of WASI only to report its own failure."""
    raise Trap("the transformer aborted")


_IMPORTS: dict[str, HostFunction] = {
    "grown": grown,
    "give": _give,
    "take": _take,
    "random_get": _random_get,
}


def _linked() -> bytes:
    binary = Path(str(distribution("quickjs-rs").locate_file(_BINARY))).read_bytes()
    transformer = CoreModule(binary)
    glue = CoreModule(bytes(wasmtime.wat2wasm(_GLUE.read_text())))

    def resolve(_: CoreModule, wanted: Import) -> Export | None:
        return Export(transformer, wanted.name) if wanted.module == "transformer" else None

    return link([transformer, glue], resolve, {"run": Export(glue, "run")})


def load_transformer(cache_dir: Path, report: Callable[[str], None]) -> Transformer:
    def build(folder: Path) -> None:
        report("Compiling the TypeScript transformer")
        (folder / _COMPILED).write_bytes(wasmtime.Module(engine(), _linked()).serialize())

    folder = built(cache_dir, "typescript", [Path(__file__), _GLUE], build)
    module = wasmtime.Module.deserialize_file(engine(), str(folder / _COMPILED))
    return Transformer(Template(module, lambda _, name: _IMPORTS.get(name, _crash)))
