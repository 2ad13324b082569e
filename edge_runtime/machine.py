"""Wasmtime, through its C API. Every use of wasmtime-py's private bindings is in this module.

A guest runs on a stack of its own, as a future that we poll. It hands control back at each epoch
tick and whenever a host function is not ready, and it is stopped by never polling it again.
"""

import ctypes
import struct
import threading
import time
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any, NamedTuple, Protocol

import wasmtime
from wasmtime import _ffi

from edge_runtime.endings import Trap

MAX_INSTANCES = 1100
TICK_S = 0.002
_IDLE_TICKS = 500
_WASM_STACK_BYTES = 24 << 20
_HOST_STACK_BYTES = 1 << 20  # host functions run on the guest's stack, beyond its part
_MAX_TABLE_ELEMENTS = 200_000
_STACK_OVERFLOW = 0


def _api(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """Pointers are plain integers here, which ctypes passes several times faster."""
    # Only a guest runs long enough to be worth giving up the GIL, and waiting to get it back.
    prototype = ctypes.CFUNCTYPE if name == "wasmtime_call_future_poll" else ctypes.PYFUNCTYPE
    return prototype(result, *parameters)((name, _ffi.dll))


_P = c_void_p
_store_new = _api("wasmtime_store_new", _P, _P, _P, _P)
_store_context = _api("wasmtime_store_context", _P, _P)
_store_limiter = _api("wasmtime_store_limiter", None, _P, *[c_int64] * 5)
_store_delete = _api("wasmtime_store_delete", None, _P)
_set_deadline = _api("wasmtime_context_set_epoch_deadline", None, _P, c_uint64)
_yield_at_deadline = _api(
    "wasmtime_context_epoch_deadline_async_yield_and_update", _P, _P, c_uint64
)
_define = _api("wasmtime_linker_define_async_func", _P, _P, _P, c_size_t, _P, c_size_t, *[_P] * 4)
_instantiate = _api("wasmtime_instance_pre_instantiate_async", _P, *[_P] * 5)
_export = _api("wasmtime_instance_export_get", c_bool, _P, _P, _P, c_size_t, _P)
_call = _api("wasmtime_func_call_async", _P, _P, _P, _P, c_size_t, _P, c_size_t, _P, _P)
_poll = _api("wasmtime_call_future_poll", c_bool, _P)
_future_delete = _api("wasmtime_call_future_delete", None, _P)
_memory_data = _api("wasmtime_memory_data", _P, _P, _P)
_memory_size = _api("wasmtime_memory_data_size", c_size_t, _P, _P)
_increment_epoch = _api("wasmtime_engine_increment_epoch", None, _P)
_trap_code = _api("wasmtime_trap_code", c_bool, _P, _P)

_VALUE_BYTES = ctypes.sizeof(_ffi.wasmtime_val_t)
_EXTERN_BYTES = ctypes.sizeof(_ffi.wasmtime_extern_t)
_PAYLOAD = 8  # where the union starts, in both of those
_EXTERN_FUNCTION, _EXTERN_MEMORY = 0, 3
# Each type's tag and format. Integers arrive unsigned, as most are addresses and lengths.
_VALUE_TYPES = {"i32": (0, "I"), "i64": (1, "Q"), "f32": (2, "f"), "f64": (3, "d")}


def compiler_config() -> wasmtime.Config:
    """The settings that compiled code depends on."""
    config = wasmtime.Config()
    config.epoch_interruption = True
    return config


@cache
def engine() -> wasmtime.Engine:
    config = compiler_config()
    _ffi.wasmtime_config_async_stack_size_set(config.ptr(), _WASM_STACK_BYTES + _HOST_STACK_BYTES)
    config.max_wasm_stack = _WASM_STACK_BYTES
    pool = _ffi.wasmtime_pooling_allocation_config_new()
    _ffi.wasmtime_pooling_allocation_config_total_core_instances_set(pool, MAX_INSTANCES)
    _ffi.wasmtime_pooling_allocation_config_total_memories_set(pool, MAX_INSTANCES)
    _ffi.wasmtime_pooling_allocation_config_total_tables_set(pool, MAX_INSTANCES)
    _ffi.wasmtime_pooling_allocation_config_total_stacks_set(pool, MAX_INSTANCES)
    _ffi.wasmtime_pooling_allocation_config_table_elements_set(pool, _MAX_TABLE_ELEMENTS)
    # Clearing these few pages costs less than faulting them in again for the next job.
    _ffi.wasmtime_pooling_allocation_config_table_keep_resident_set(pool, 64 * 1024)
    _ffi.wasmtime_pooling_allocation_strategy_set(config.ptr(), pool)
    _ffi.wasmtime_pooling_allocation_config_delete(pool)
    return wasmtime.Engine(config)


class _Ticker:
    """Advances the epoch while guests run, and sleeps when none has for a while."""

    def __init__(self) -> None:
        self.ticks_left = 0
        self._wanted = threading.Event()
        threading.Thread(target=self._tick, name="epoch", daemon=True).start()

    def keep_going(self) -> None:
        self.ticks_left = _IDLE_TICKS
        if not self._wanted.is_set():
            self._wanted.set()

    def _tick(self) -> None:
        address = _address(engine())
        while self._wanted.is_set() or self._wanted.wait():
            time.sleep(TICK_S)
            _increment_epoch(address)
            self.ticks_left -= 1
            if self.ticks_left <= 0:
                self._wanted.clear()
                if self.ticks_left > 0:  # a guest started just then
                    self._wanted.set()


_ticker = cache(_Ticker)


class Host(Protocol):
    """Answers a guest's calls. Neither method may raise."""

    def begin_call(self, function: Any, arguments: tuple[Any, ...]) -> None: ...

    def finish_call(self) -> int | None:
        """The result of the call begun last, or None to leave the guest suspended."""


class _Binding(NamedTuple):
    function: Any
    parameters: struct.Struct
    result: struct.Struct | None
    result_tag: int
    result_mask: int


_bindings: list[_Binding] = []
_binding_numbers: dict[tuple[Any, ...], int] = {}
_running = threading.local()


def _on_poll(_: int) -> bool:
    instance: Instance = _running.instance
    value = instance.host.finish_call()
    if value is None:
        return False
    binding, results = instance.open_call
    if binding.result:
        packed = binding.result.pack(binding.result_tag, value & binding.result_mask)
        ctypes.memmove(results, packed, len(packed))
    return True


_ON_POLL = ctypes.CFUNCTYPE(c_bool, _P)(_on_poll)
_CONTINUATION = struct.pack("PPP", ctypes.cast(_ON_POLL, _P).value, 0, 0)


def _on_call(
    number: int, _: int, arguments: int, count: int, results: int, __: int, ___: int, then: int
) -> None:
    instance: Instance = _running.instance
    binding = _bindings[number]
    instance.open_call = binding, results
    values = ctypes.string_at(arguments, count * _VALUE_BYTES)
    instance.host.begin_call(binding.function, binding.parameters.unpack(values))
    ctypes.memmove(then, _CONTINUATION, len(_CONTINUATION))


_ON_CALL = ctypes.CFUNCTYPE(None, c_size_t, _P, _P, c_size_t, _P, c_size_t, _P, _P)(_on_call)


def _bind(function: Any, signature: wasmtime.FuncType) -> int:
    parameters = [_VALUE_TYPES[str(type_)][1] for type_ in signature.params]
    results = [_VALUE_TYPES[str(type_)] for type_ in signature.results]
    key = (function, *parameters, None, *results)
    if key not in _binding_numbers:
        layout = "".join(
            f"{_PAYLOAD}x{code}{_VALUE_BYTES - _PAYLOAD - struct.calcsize(code)}x"
            for code in parameters
        )
        tag, code = results[0] if results else (0, "I")
        result = struct.Struct(f"<B7x{code}") if results else None
        mask = (1 << 8 * struct.calcsize(code)) - 1
        _binding_numbers[key] = len(_bindings)
        _bindings.append(_Binding(function, struct.Struct(f"<{layout}"), result, tag, mask))
    return _binding_numbers[key]


def _address(managed: Any) -> int:
    return ctypes.addressof(managed.ptr().contents)


class Template:
    """A compiled module with its imports bound, from which instances are made."""

    def __init__(self, module: wasmtime.Module, supply: Callable[[str, str], Any]) -> None:
        """`supply` gives the host's function for an import's module and name."""
        linker = wasmtime.Linker(engine())
        linker.allow_shadowing = True
        for wanted in module.imports:
            signature = wanted.type
            if isinstance(signature, wasmtime.FuncType):
                number = _bind(supply(wanted.module, wanted.name or ""), signature)
                space, name = wanted.module.encode(), (wanted.name or "").encode()
                names = space, len(space), name, len(name)
                _define(_address(linker), *names, _address(signature), _ON_CALL, number, None)
        self._prepared = linker.instantiate_pre(module)
        self.address = _address(self._prepared)
        self.engine_address = _address(engine())


class Instance:
    """One guest. `start` or `call` it, then `poll` until done, from one thread at a time."""

    open_call: tuple[_Binding, int]

    def __init__(self, template: Template, host: Host, max_memory_bytes: int) -> None:
        self.host = host
        self._template = template
        self._store = _store_new(template.engine_address, None, None)
        self._context = _store_context(self._store)
        self.cap_memory(max_memory_bytes)
        _yield_at_deadline(self._context, 1)
        self._instance = (c_uint64 * 2)()
        self._failure = (c_void_p * 2)()  # a trap, an error
        self._future: int | None = None
        self._operands: tuple[Any, ...] = ()  # Wasmtime borrows them until the call ends
        self._memory: Any = None
        self._base = 0
        self._known_size = 0

    def cap_memory(self, size: int) -> None:
        _store_limiter(self._store, size, -1, -1, -1, -1)

    def start(self) -> None:
        self._future = _instantiate(
            self._template.address, self._context, self._instance, *self._failure_slots()
        )

    def call(self, name: str, arguments: Sequence[int] = ()) -> None:
        """Call an export that takes 32-bit integers and returns nothing."""
        function = self._find(name, _EXTERN_FUNCTION)
        if function is None:
            raise Trap(f"the module exports no function named {name}")
        values = b"".join(struct.pack(f"<8xI{_VALUE_BYTES - 12}x", each) for each in arguments)
        self._operands = function, values
        self._future = _call(
            self._context, function, values, len(arguments), None, 0, *self._failure_slots()
        )

    def _failure_slots(self) -> tuple[Any, Any]:
        return self._failure, ctypes.byref(self._failure, ctypes.sizeof(c_void_p))

    def _find(self, name: str, kind: int) -> Any:
        found = ctypes.create_string_buffer(_EXTERN_BYTES)
        exists = _export(self._context, self._instance, name.encode(), len(name), found)
        return ctypes.byref(found, _PAYLOAD) if exists and found.raw[0] == kind else None

    def poll(self) -> bool:
        """Run until the next tick or an unready host function. True once the call has returned."""
        _running.instance = self
        _ticker().keep_going()
        _set_deadline(self._context, 1)
        done = _poll(self._future)
        _running.instance = None
        if not done:
            return False
        _future_delete(self._future)
        self._future = None
        self._raise_failure()
        if self._memory is None and (memory := self._find("memory", _EXTERN_MEMORY)):
            self._memory, self._base = memory, _memory_data(self._context, memory)
        return True

    def _raise_failure(self) -> None:
        trap, error = self._failure
        if trap:
            code = ctypes.c_uint8()
            out_of_stack = _trap_code(trap, ctypes.byref(code)) and code.value == _STACK_OVERFLOW
            owned = wasmtime.Trap._from_ptr(ctypes.cast(trap, ctypes.POINTER(_ffi.wasm_trap_t)))
            raise Trap(owned.message, out_of_stack=out_of_stack)
        if error:
            pointer = ctypes.cast(error, ctypes.POINTER(_ffi.wasmtime_error_t))
            raise Trap(str(wasmtime.WasmtimeError._from_ptr(pointer)))

    def memory_size(self) -> int:
        if self._memory is not None:
            self._known_size = _memory_size(self._context, self._memory)
        return self._known_size

    def _checked(self, address: int, length: int) -> int:
        end = address + length
        if address < 0 or length < 0 or (end > self._known_size and end > self.memory_size()):
            raise Trap("out of bounds memory access")
        return self._base + address  # a pooled memory never moves or shrinks

    def read(self, address: int, length: int) -> bytes:
        return ctypes.string_at(self._checked(address, length), length)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(self._checked(address, len(data)), data, len(data))

    def close(self) -> None:
        if self._future is not None:
            _future_delete(self._future)
        _store_delete(self._store)
        self._future = self._memory = None
        self._known_size = 0
        del self.host
