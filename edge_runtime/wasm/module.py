"""A core module, taken apart as far as linking needs."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple, TypeVar

from edge_runtime.wasm.binary import END, I32, I32_CONST, Reader, Section, Sort, sections

T = TypeVar("T")


class Import(NamedTuple):
    module: str
    name: str
    sort: Sort
    type_index: int  # of a function


class Constant(NamedTuple):
    """A 32-bit integer: the sum of a literal and of these globals."""

    literal: int
    globals: list[int]


class Segment(NamedTuple):
    offset: Constant
    data: bytes


class Elements(NamedTuple):
    offset: Constant
    functions: list[int]


class Op(IntEnum):
    """The instructions that a linker has to rewrite."""

    BLOCK = 0x02
    LOOP = 0x03
    IF = 0x04
    CALL = 0x10
    CALL_INDIRECT = 0x11
    GLOBAL_GET = 0x23
    GLOBAL_SET = 0x24
    MEMORY_GROW = 0x40


class Site(NamedTuple):
    """An instruction's opcode and first operand, and where they lie in a function's body."""

    op: Op
    operand: int
    start: int
    end: int


_BR_TABLE = 0x0E
_I32_ADD = b"\x6a"
# A run of instructions that name nothing outside their function.
_SELF_CONTAINED = re.compile(
    rb"""(?: [\x00\x01\x05\x0b\x0f\x1a\x1b\x45-\xc4]
           | [\x0c\x0d\x20-\x22\x3f\x41\x42] LEB
           | [\x28-\x3e] LEB LEB
           | [\x02-\x04] [\x40\x7b-\x7f]
           | \x43 .{4} | \x44 .{8}
           | \xfc (?: [\x00-\x07] | \x0a\x00\x00 | \x0b\x00 )
        )*+""".replace(b"LEB", rb"[\x80-\xff]*+[\x00-\x7f]"),
    re.VERBOSE | re.DOTALL,
)


class CoreModule:
    def __init__(self, binary: bytes) -> None:
        self._sections = dict(sections(binary))
        self.types = self._read(Section.TYPE, _function_type)
        imports = self._read(Section.IMPORT, _import)
        self.imports = {sort: [each for each in imports if each.sort is sort] for sort in Sort}
        self.function_types = self._read(Section.FUNCTION, Reader.unsigned)
        self.bodies = self._read(Section.CODE, Reader.sized)
        self.table_sizes = self._read(Section.TABLE, _table)
        self.memory_pages = self._read(Section.MEMORY, _minimum)
        self.globals = self._read(Section.GLOBAL, _global)
        self.exports = dict(self._read(Section.EXPORT, _export))
        self.elements = self._read(Section.ELEMENT, _elements)
        self.segments = self._read(Section.DATA, _segment)
        if Section.START in self._sections:
            raise ValueError("a module with a start function cannot be linked")

    def _read(self, section: Section, item: Callable[[Reader], T]) -> list[T]:
        return Reader(self._sections.get(section, b"\0")).vector(item)


def sites_in(body: bytes) -> Iterator[Site]:
    """Raises ValueError at an instruction that it does not know, rather than misread the rest."""
    reader = Reader(body)
    reader.vector(lambda local: (local.unsigned(), local.byte()))
    while (run := _SELF_CONTAINED.match(body, reader.position)) and run.end() < len(body):
        start = run.end()
        reader.position = start + 1
        if body[start] == _BR_TABLE:
            reader.vector(Reader.unsigned)
            reader.unsigned()
            continue
        op = Op(body[start])
        operand = reader.unsigned()
        if op is Op.CALL_INDIRECT:
            reader.unsigned()  # the table, of which there is one
        yield Site(op, operand, start, reader.position)


def _function_type(reader: Reader) -> bytes:
    start = reader.position
    reader.expect(b"\x60")
    reader.sized()
    reader.sized()
    return reader.data[start : reader.position]


def _minimum(reader: Reader) -> int:
    has_maximum, minimum = reader.byte(), reader.unsigned()
    if has_maximum:
        reader.unsigned()
    return minimum


def _table(reader: Reader) -> int:
    reader.expect(b"\x70")
    return _minimum(reader)


def _import(reader: Reader) -> Import:
    module, name, sort = reader.name(), reader.name(), Sort(reader.byte())
    details: dict[Sort, Callable[[Reader], int]] = {
        Sort.FUNCTION: Reader.unsigned,
        Sort.TABLE: _table,
        Sort.MEMORY: _minimum,
        Sort.GLOBAL: lambda reader: reader.take(2)[0],
    }
    return Import(module, name, sort, details[sort](reader))


def _constant(reader: Reader) -> Constant:
    literal, globals_ = 0, []
    while (op := reader.take(1)) != END:
        if op == I32_CONST:
            literal += reader.signed()
        elif op[0] == Op.GLOBAL_GET:
            globals_.append(reader.unsigned())
        elif op != _I32_ADD:
            raise ValueError(f"unknown constant instruction {op.hex()}")
    return Constant(literal, globals_)


def _global(reader: Reader) -> Constant:
    reader.expect(I32)
    reader.byte()  # whether it may be set, which matters less than whether it is
    return _constant(reader)


def _export(reader: Reader) -> tuple[str, tuple[Sort, int]]:
    return reader.name(), (Sort(reader.byte()), reader.unsigned())


def _elements(reader: Reader) -> Elements:
    long_form = reader.byte() == 2  # it spells out the table and the kind, both 0
    reader.expect(b"\0" * long_form)
    offset = _constant(reader)
    reader.expect(b"\0" * long_form)
    return Elements(offset, reader.vector(Reader.unsigned))


def _segment(reader: Reader) -> Segment:
    reader.expect(b"\0")
    return Segment(_constant(reader), reader.sized())
