"""Takes a component apart into its core modules and the wiring between them."""

from edge_runtime.wasm.binary import Reader, Sort, sections
from edge_runtime.wasm.linker import Export
from edge_runtime.wasm.module import CoreModule, Import

_CORE_MODULE, _CORE_INSTANCE, _ALIAS, _CANONICAL = 1, 2, 6, 8
_LIFT, _LOWER = 0, 1
_OPTIONS_WITH_INDEX = (3, 4, 5)

# An instance is a module, or a bag of other instances' exports. None is a function of the host.
_Instance = CoreModule | dict[str, Export | None]


class Component:
    """Each module is taken to have one instance, as in what componentize-py makes."""

    def __init__(self, binary: bytes) -> None:
        self.modules: list[CoreModule] = []
        self._instances: list[_Instance] = []
        self._arguments: dict[CoreModule, dict[str, _Instance]] = {}
        self._items: dict[Sort, list[Export | None]] = {sort: [] for sort in Sort}
        readers = {_CORE_INSTANCE: self._instance, _ALIAS: self._alias, _CANONICAL: self._canonical}
        for section, body in sections(binary):
            if section == _CORE_MODULE:
                self.modules.append(CoreModule(body))
            elif section in readers:
                Reader(body).vector(readers[section])

    def resolve(self, module: CoreModule, wanted: Import) -> Export | None:
        return _member(self._arguments[module][wanted.module], wanted.name)

    def _instance(self, reader: Reader) -> None:
        def argument(reader: Reader) -> tuple[str, _Instance]:
            name, _sort = reader.name(), reader.byte()
            return name, self._instances[reader.unsigned()]

        def member(reader: Reader) -> tuple[str, Export | None]:
            return reader.name(), self._items[Sort(reader.byte())][reader.unsigned()]

        if reader.byte():
            self._instances.append(dict(reader.vector(member)))
        else:
            module = self.modules[reader.unsigned()]
            self._arguments[module] = dict(reader.vector(argument))
            self._instances.append(module)

    def _alias(self, reader: Reader) -> None:
        core_sort = None if reader.byte() else Sort(reader.byte())
        is_outer, instance = reader.byte() == 2, reader.unsigned()
        if is_outer:
            reader.unsigned()
        elif core_sort is None:
            reader.name()
        else:
            self._items[core_sort].append(_member(self._instances[instance], reader.name()))

    def _canonical(self, reader: Reader) -> None:
        kind = reader.byte()
        if kind in (_LIFT, _LOWER):
            reader.expect(b"\0")
            reader.unsigned()
            reader.vector(lambda option: option.byte() in _OPTIONS_WITH_INDEX and option.unsigned())
        if kind != _LOWER:
            reader.unsigned()
        if kind != _LIFT:
            self._items[Sort.FUNCTION].append(None)


def _member(instance: _Instance, name: str) -> Export | None:
    return Export(instance, name) if isinstance(instance, CoreModule) else instance[name]
