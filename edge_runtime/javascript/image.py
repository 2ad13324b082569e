"""Evaluates the guest's own modules once, and bakes the resulting memory into the engine."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import wasmtime

from edge_runtime.javascript.quickjs import STACK_BYTES, linked_quickjs
from edge_runtime.javascript.surface import SURFACE
from edge_runtime.wasm.image import with_memory

GUEST = Path(__file__).with_name("guest")


def baked_quickjs() -> tuple[bytes, str]:
    """The module, and the names of the globals that move a job."""
    oven = _Oven(linked := linked_quickjs())
    return with_memory(linked, oven.bake()), oven.evaluate(GUEST / "trapped_globals.js")


class _Oven:
    """Runs the guest with a host that does nothing but hand it its sources."""

    def __init__(self, linked: bytes) -> None:
        config = wasmtime.Config()
        config.cranelift_opt_level = "none"
        engine = wasmtime.Engine(config)
        module = wasmtime.Module(engine, linked)
        self._store = wasmtime.Store(engine)
        self._complaint = b""
        sources = {f"./{path.name}": path.read_text("utf-8") for path in GUEST.glob("*.js")}
        self._sources = msgspec.json.encode(sources | {"surface": SURFACE.read_text("utf-8")})
        answers: dict[str | None, Callable[..., int | None]] = {
            "grown": lambda pages: pages,
            "operate": lambda *_: len(self._sources) << 1,
            "take_reply": lambda address: self._write(address, self._sources),
            "write": self._complain,
            "clock_time_get": self._tell_time,
        }
        imports = [
            wasmtime.Func(self._store, wanted.type, answers.get(wanted.name, lambda *_: 0))
            for wanted in module.imports
            if isinstance(wanted.type, wasmtime.FuncType)
        ]
        self._exports: Any = wasmtime.Instance(self._store, module, imports).exports(self._store)

    def bake(self) -> bytes:
        native = self._call("new_native")
        self._call("set_prop", self._call("global_object"), *self._place(b"native"), native)
        result, _ = self._place(bytes(4))
        failed = self._call("eval_code", *self._place((GUEST / "boot.js").read_bytes()), result)
        self._call("settle")
        if failed or self._complaint:
            raise RuntimeError(f"The JavaScript guest did not start: {self._complaint.decode()}")
        return bytes(STACK_BYTES) + bytes(self._exports["memory"].read(self._store, STACK_BYTES))

    def evaluate(self, script: Path) -> str:
        result, _ = self._place(bytes(4))
        if self._call("eval_code", *self._place(script.read_bytes()), result):
            raise RuntimeError(f"{script.name} failed")
        self._call("get_string", int.from_bytes(self._read(result, 4), "little"))
        return self._read(self._call("qjs_last_ptr"), self._call("qjs_last_len")).decode()

    def _read(self, address: int, length: int) -> bytes:
        return bytes(self._exports["memory"].read(self._store, address, address + length))

    def _call(self, name: str, *arguments: int) -> Any:
        return self._exports[name](self._store, *arguments)

    def _write(self, address: int, data: bytes) -> None:
        self._exports["memory"].write(self._store, data, address)

    def _place(self, data: bytes) -> tuple[int, int]:
        address = self._call("qjs_alloc", len(data))
        self._write(address, data)
        return address, len(data)

    def _complain(self, _fd: int, address: int, length: int) -> None:
        self._complaint += self._read(address, length)

    def _tell_time(self, clock: int, _precision: int, address: int) -> int:
        # performance.now() counts from this reading of the monotonic clock, so it must be zero.
        self._write(address, (0 if clock else time.time_ns()).to_bytes(8, "little"))
        return 0
