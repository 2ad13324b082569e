"""The guest that runs WASI commands, and its cache of compiled modules."""

import hashlib
import platform
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import anyio
import anyio.to_thread
import wasmtime
from cachetools import LRUCache

from edge_runtime.endings import Stop, Trap, exits
from edge_runtime.lane import Guest
from edge_runtime.machine import Template, engine
from edge_runtime.process import Process
from edge_runtime.wasi import compiler, file_calls, process_calls  # noqa: F401 (they fill FUNCTIONS)
from edge_runtime.wasi.abi import FUNCTIONS, MODULE
from edge_runtime.wasm.binary import HEADER, PAGE_BYTES
from twolane import Error, Status

_MODULES_IN_MEMORY = 64
_MAX_CACHE_BYTES = 1 << 30
_ABORTED = 134  # as after SIGABRT
_LETTERS = {"i32": "i", "i64": "I"}


class _Command:
    def __init__(self, module: wasmtime.Module) -> None:
        for wanted in module.imports:
            function = FUNCTIONS.get(wanted.name or "") if wanted.module == MODULE else None
            if function is None or function.signature != _signature(wanted.type):
                name = f"{wanted.module}.{wanted.name}"[:200]
                raise _invalid(f"imports {name!r}, which is not a function of WASI preview 1")
        exports = {each.name: each.type for each in module.exports}
        if _signature(exports.get("_start")) != ":":
            raise _invalid("exports no `_start` function, so it is not a command")
        if not isinstance(memory := exports.get("memory"), wasmtime.MemoryType):
            raise _invalid("exports no `memory`")
        self.least_memory_bytes = memory.limits.min * PAGE_BYTES
        self.template = Template(module, lambda _, name: FUNCTIONS[name].call)


class WasiGuest(Guest):
    def __init__(self, cache_dir: Path) -> None:
        self._folder = cache_dir / "edge" / f"wasi-{version('wasmtime')}-{platform.machine()}"
        self._commands: LRUCache[str, _Command] = LRUCache(_MODULES_IN_MEMORY)
        self._compiling = anyio.Lock()

    async def run(self, process: Process) -> None:
        source = process.attempt.program.source
        name = hashlib.sha256(source).hexdigest()
        command = self._commands.get(name) or await process.wait_for(self._load(name, source))
        if command.least_memory_bytes > process.attempt.budget.memory_bytes:
            raise Stop(Status.OUT_OF_MEMORY)
        process.started_at = time.monotonic()
        file_calls.preopen(process)
        process.files.outside_is_absent = True  # it has nowhere to move to
        try:
            await process.start(command.template)
            await process.call("_start")
        except Trap as trap:
            process.attempt.output.write("stderr", f"{str(trap).strip()}\n".encode())
            raise exits(_ABORTED) from None

    async def _load(self, name: str, source: bytes) -> _Command:
        file = self._folder / f"{name}.cwasm"
        if not source.startswith(HEADER):
            is_component = source.startswith(HEADER[:4])
            raise _invalid("is a component, not a core module" if is_component else "is not Wasm")
        module = _read(file)
        if module is None:
            async with self._compiling:
                module = _read(file) or await self._compile(source, file)
        command = self._commands[name] = _Command(module)
        return command

    async def _compile(self, source: bytes, file: Path) -> wasmtime.Module:
        await anyio.to_thread.run_sync(self._make_room)
        arguments = [sys.executable, "-P", "-m", compiler.__name__, str(file)]
        ran = await anyio.run_process(
            arguments, input=source, check=False, stderr=subprocess.DEVNULL
        )
        if ran.returncode:
            cause = ran.stdout[:500].decode(errors="replace").strip()
            too_costly = f"it takes over {compiler.MAX_CPU_S} s or 2 GB"
            raise _invalid(f"cannot be compiled: {cause or too_costly}")
        try:
            return wasmtime.Module.deserialize_file(engine(), str(file))
        except wasmtime.WasmtimeError as error:
            raise _invalid(f"passes a limit of the edge: {' '.join(str(error).split())}") from None

    def _make_room(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # another worker is at it too
            room = _MAX_CACHE_BYTES
            for file in sorted(self._folder.iterdir(), key=lambda each: -each.stat().st_mtime):
                if (room := room - file.stat().st_size) < 0:
                    file.unlink()


def _read(file: Path) -> wasmtime.Module | None:
    try:
        return wasmtime.Module.deserialize_file(engine(), str(file))
    except wasmtime.WasmtimeError:  # absent, damaged, or from another configuration
        return None


def _signature(type_: object) -> str | None:
    if not isinstance(type_, wasmtime.FuncType):
        return None
    sides = (
        "".join(_LETTERS.get(str(each), "?") for each in side)
        for side in (type_.params, type_.results)
    )
    return ":".join(sides)


def _invalid(fault: str) -> Stop:
    message = f"The program {fault}. The edge runs commands built for wasm32-wasip1."
    return Stop(Status.REJECTED, error=Error("invalid_wasm", message))
