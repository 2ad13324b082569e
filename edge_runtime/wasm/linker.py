"""Merges core modules that share one memory and one table into a single module.

One module starts far quicker than a dozen, and its host functions can reach its memory directly.
Unreachable functions are dropped, and globals that nothing sets become constants.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from edge_runtime.wasm.binary import (
    END,
    I32,
    PAGE_BYTES,
    Section,
    Sort,
    assemble,
    constant,
    signed,
    sized,
    unsigned,
    vector,
)
from edge_runtime.wasm.image import memory_sections
from edge_runtime.wasm.module import Constant, CoreModule, Import, Op, Site, sites_in


class Export(NamedTuple):
    module: CoreModule
    name: str


class _Defined(NamedTuple):
    module: CoreModule
    position: int  # among the module's own definitions of that sort


class _FromHost(NamedTuple):
    module: str
    name: str
    signature: bytes


_Function: TypeAlias = _Defined | _FromHost
# Says which export meets a module's import. None leaves a function for the host to supply.
Resolver: TypeAlias = Callable[[CoreModule, Import], Export | None]

# Sees the result of every `memory.grow`, so that no guest can catch a refusal.
_GROWN = _FromHost("host", "grown", b"\x60\x01\x7f\x01\x7f")


def link(
    modules: list[CoreModule],
    resolve: Resolver,
    exports: Mapping[str, Export],
    wrappers: Mapping[Export, Export] | None = None,
) -> bytes:
    """The merged module, which exports these functions and `memory`.

    A function in `wrappers` is replaced by its wrapper everywhere but in the wrapper's own module.
    """
    return _Linker(modules, resolve, exports, wrappers or {}).emit()


class _Linker:
    def __init__(
        self,
        modules: list[CoreModule],
        resolve: Resolver,
        exports: Mapping[str, Export],
        wrappers: Mapping[Export, Export],
    ) -> None:
        self._modules = modules
        self._resolve = resolve
        self._wrappers = {self._exported(inner): outer for inner, outer in wrappers.items()}
        self._exports = {name: self._exported(export) for name, export in exports.items()}
        self._table = dict(self._table_slots())
        self._sites: dict[_Defined, list[Site]] = {}
        self._types: dict[bytes, int] = {}
        self._variables: dict[_Defined, int] = {}
        imported = self._reach([_GROWN, *self._exports.values(), *self._table.values()])
        self._imported = sorted(imported)
        functions: list[_Function] = [*self._imported, *self._sites]
        self._indices = {function: index for index, function in enumerate(functions)}

    def _exported(self, export: Export) -> _Function:
        return self._origin(export.module, *export.module.exports[export.name])

    def _origin(self, module: CoreModule, sort: Sort, index: int) -> _Function:
        imports = module.imports[sort]
        if index >= len(imports):
            return _Defined(module, index - len(imports))
        wanted = imports[index]
        if export := self._resolve(module, wanted):
            return self._exported(export)
        return _FromHost(wanted.module, wanted.name, module.types[wanted.type_index])

    def _function(self, module: CoreModule, index: int) -> _Function:
        origin = self._origin(module, Sort.FUNCTION, index)
        wrapper = self._wrappers.get(origin)
        return self._exported(wrapper) if wrapper and wrapper.module is not module else origin

    def _global(self, module: CoreModule, index: int) -> _Defined:
        origin = self._origin(module, Sort.GLOBAL, index)
        if not isinstance(origin, _Defined):
            raise ValueError(f"no module exports the global {origin.name}")
        return origin

    def _initial(self, global_: _Defined) -> int:
        return self._value(global_.module, global_.module.globals[global_.position])

    def _value(self, module: CoreModule, given: Constant) -> int:
        return given.literal + sum(self._initial(self._global(module, i)) for i in given.globals)

    def _table_slots(self) -> Iterator[tuple[int, _Function]]:
        for module in self._modules:
            for offset, functions in module.elements:
                for slot, index in enumerate(functions, self._value(module, offset)):
                    yield slot, self._function(module, index)

    def _reach(self, pending: list[_Function]) -> set[_FromHost]:
        imported = set()
        while pending:
            function = pending.pop()
            if isinstance(function, _FromHost):
                imported.add(function)
            elif function not in self._sites:
                module = function.module
                self._sites[function] = list(sites_in(module.bodies[function.position]))
                for site in self._sites[function]:
                    if site.op is Op.CALL:
                        pending.append(self._function(module, site.operand))
                    elif site.op is Op.GLOBAL_SET:
                        variable = self._global(module, site.operand)
                        self._variables.setdefault(variable, len(self._variables))
        return imported

    def _type(self, signature: bytes) -> int:
        return self._types.setdefault(signature, len(self._types))

    def _rewritten(self, module: CoreModule, site: Site) -> bytes:
        op = bytes([site.op])
        match site.op:
            case Op.CALL:
                callee = self._function(module, site.operand)
                return op + unsigned(self._indices[callee])
            case Op.CALL_INDIRECT:
                return op + unsigned(self._type(module.types[site.operand])) + b"\0"
            case Op.GLOBAL_GET | Op.GLOBAL_SET:
                origin = self._global(module, site.operand)
                index = self._variables.get(origin)
                return constant(self._initial(origin)) if index is None else op + unsigned(index)
            case Op.MEMORY_GROW:
                return op + b"\0" + bytes([Op.CALL]) + unsigned(self._indices[_GROWN])
            case Op.BLOCK | Op.LOOP | Op.IF:
                return op + signed(self._type(module.types[site.operand]))

    def _body(self, function: _Defined) -> bytes:
        original = function.module.bodies[function.position]
        pieces, position = [], 0
        for site in self._sites[function]:
            pieces += [original[position : site.start], self._rewritten(function.module, site)]
            position = site.end
        return sized(b"".join(pieces) + original[position:])

    def _memory(self) -> bytearray:
        (pages,) = (pages for module in self._modules for pages in module.memory_pages)
        memory = bytearray(pages * PAGE_BYTES)
        for module in self._modules:
            for offset, data in module.segments:
                start = self._value(module, offset)
                memory[start : start + len(data)] = data
        return memory

    def _element_runs(self) -> Iterator[bytes]:
        for start in sorted(slot for slot in self._table if slot - 1 not in self._table):
            run: list[bytes] = []
            while function := self._table.get(start + len(run)):
                run.append(unsigned(self._indices[function]))
            yield b"\0" + constant(start) + END + vector(run)

    def emit(self) -> bytes:
        table_size = unsigned(max(size for each in self._modules for size in each.table_sizes))
        variables = map(self._initial, self._variables)
        contents = {
            Section.IMPORT: vector(
                sized(module.encode()) + sized(name.encode()) + b"\0" + unsigned(self._type(type_))
                for module, name, type_ in self._imported
            ),
            Section.FUNCTION: vector(
                unsigned(self._type(module.types[module.function_types[position]]))
                for module, position in self._sites
            ),
            Section.TABLE: vector([b"\x70\x01" + table_size + table_size]),
            Section.GLOBAL: vector(I32 + b"\1" + constant(initial) + END for initial in variables),
            Section.EXPORT: vector(
                [sized(b"memory") + bytes([Sort.MEMORY, 0])]
                + [
                    sized(name.encode())
                    + bytes([Sort.FUNCTION])
                    + unsigned(self._indices[function])
                    for name, function in self._exports.items()
                ]
            ),
            Section.ELEMENT: vector(self._element_runs()),
            Section.CODE: vector(map(self._body, self._sites)),
            **memory_sections(self._memory()),
        }
        contents[Section.TYPE] = vector(self._types)  # last, as the others add to it
        return assemble(sorted(contents.items()))
