"""Links CPython's component and our glue into one core module that calls the host for its libc."""

from pathlib import Path

import wasmtime

from edge_runtime.python.layout import Layout
from edge_runtime.python.libc import HOST_NAMES
from edge_runtime.wasm.binary import Sort
from edge_runtime.wasm.component import Component
from edge_runtime.wasm.linker import Export, link
from edge_runtime.wasm.module import Constant, CoreModule, Import

GLUE = Path(__file__).with_name("glue.wat")

_ENTRY_POINTS = ("script", "fill_heap", "run")
_TP_HASH = 60  # the offset of that slot in a type object


def link_interpreter(binary: bytes, shared_address: int) -> tuple[bytes, Layout]:
    component = Component(binary)
    modules = [module for module in component.modules if not _is_trampoline(module)]
    python, libc = (_exporter(modules, name) for name in ("Py_Initialize", "__wasi_init_tp"))
    layout = Layout(shared_address, _address_of(component, python, "errno"))
    glue = _from_text(GLUE.read_text())
    addresses = _from_text(
        f"""(module (global (export "shared") i32 (i32.const {layout.shared}))
                    (global (export "errno") i32 (i32.const {layout.errno})))"""
    )

    def resolve(module: CoreModule, wanted: Import) -> Export | None:
        if module is glue:
            sources = {"layout": [addresses], "python": [python, libc], "host": []}[wanted.module]
            return Export(_exporter(sources, wanted.name), wanted.name) if sources else None
        if wanted.sort is Sort.FUNCTION:
            if wanted.module.startswith("wasi"):
                return None
            if wanted.name == "write":
                return Export(glue, "write")
            if wanted.name in HOST_NAMES:
                return None
        return component.resolve(module, wanted)

    exports = {name: Export(glue, name) for name in _ENTRY_POINTS}
    hash_slot = _address_of(component, python, "PyTuple_Type") + _TP_HASH
    python.exports["tuple_hash"] = Sort.FUNCTION, _function_at(component, python, hash_slot)
    wrapped = glue.exports.keys() & python.exports.keys()
    wrappers = {Export(python, name): Export(glue, name) for name in wrapped}
    return link([*modules, glue], resolve, exports, wrappers), layout


def _is_trampoline(module: CoreModule) -> bool:
    """Such modules only pass calls on to the component's host."""
    tables = (wanted.name for wanted in module.imports[Sort.TABLE])
    return "$imports" in module.exports or "$imports" in tables


def _exporter(modules: list[CoreModule], name: str) -> CoreModule:
    return next(module for module in modules if name in module.exports)


def _from_text(text: str) -> CoreModule:
    return CoreModule(bytes(wasmtime.wat2wasm(text)))


def _address_of(component: Component, user: CoreModule, variable: str) -> int:
    return _imported_value(component, user, Import("GOT.mem", variable, Sort.GLOBAL, 0))


def _function_at(component: Component, owner: CoreModule, address: int) -> int:
    """The index of the function to which memory points here, for one that C keeps `static`."""

    def value(module: CoreModule, given: Constant) -> int:
        imports = (module.imports[Sort.GLOBAL][index] for index in given.globals)
        return given.literal + sum(_imported_value(component, module, each) for each in imports)

    pointer = bytearray(4)
    for module in component.modules:
        for offset, data in module.segments:
            start = address - value(module, offset)
            for index in range(max(start, 0), min(start + len(pointer), len(data))):
                pointer[index - start] = data[index]
    ((base, functions),) = owner.elements
    return functions[int.from_bytes(pointer, "little") - value(owner, base)]


def _imported_value(component: Component, user: CoreModule, wanted: Import) -> int:
    export = component.resolve(user, wanted)
    assert export
    _, index = export.module.exports[export.name]
    return export.module.globals[index - len(export.module.imports[Sort.GLOBAL])].literal
