"""Prepares the interpreter for jobs, and takes the memory image that each starts from."""

import marshal
import re
import struct
from pathlib import Path

import msgspec

from edge_runtime.machine import Instance, Template
from edge_runtime.nodes import File
from edge_runtime.process import Process
from edge_runtime.python.gaps import gaps
from edge_runtime.python.layout import Layout
from edge_runtime.python.library import LIBRARY_PATH, Library, module_name
from edge_runtime.python.state import state_of
from edge_runtime.python.workshop import run_script, workshop

_HERE = Path(__file__).parent
_IMMORTAL = struct.pack("<I", 5 << 28)  # CPython's reference count for such objects, on 32 bits
# A type code, then its size and alignment and two functions; or its size, four pointers and flags.
_STRUCT_ROW = rb"%(code)s\0\0\0(%(size)s\0\0\0%(size)s\0\0\0.{8})"
_ARRAY_ROW = rb"%(code)s\0\0\0(%(size)s\0\0\0(?:.[^\0]\0\0){3}.{4}\x01\0\0\0[\0\x01]\0\0\0)"
_TABLE_BYTES = 400


async def take_snapshot(
    template: Template, layout: Layout, library: Library
) -> tuple[bytes, list[str]]:
    """The memory, and the modules that a program can import."""
    files = {f"guest/{path.name}": path.read_bytes() for path in _HERE.glob("guest/*.py")}
    sources = {
        name: f"{LIBRARY_PATH}/{path}"
        for path in library.source_paths()
        if (name := module_name(path)) not in gaps().modules
    }
    facts = {"gaps": msgspec.to_builtins(gaps()), "sources": sources}
    files["facts"] = marshal.dumps(facts, 4)
    async with workshop(template, layout, files, library=library) as guest:
        _widen_native_longs(guest.instance)
        await run_script(guest, _HERE / "scripts/boot.py")
        # Counting references to them would copy every page of the image that a job reads.
        for (address,) in struct.iter_unpack("<I", _left_by(guest, "objects")):
            guest.instance.write(address, _IMMORTAL)
        await guest.call("fill_heap")
        state_of(guest).empty_stdout()
        memory = guest.instance.read(0, guest.instance.memory_size())
        return memory, _left_by(guest, "modules").decode().split()


def _left_by(guest: Process, name: str) -> bytes:
    file = guest.files.tmp.children[name]
    assert isinstance(file, File)
    return bytes(file.data)


def _widen_native_longs(instance: Instance) -> None:
    """Give `struct` and `array` the container's 64-bit `long`, `size_t` and pointers.

    Each keeps a C table with a row for every type code. Those rows become copies of `long long`'s.
    """
    memory = instance.read(0, instance.memory_size())
    for row, codes in ((_STRUCT_ROW, b"lLnNP"), (_ARRAY_ROW, b"lL")):
        signed, unsigned = (
            _only(row % {b"code": c, b"size": b"\x08"}, memory) for c in (b"q", b"Q")
        )
        start = signed.start() - _TABLE_BYTES
        for code in map(chr, codes):
            pattern = row % {b"code": code.encode(), b"size": b"\x04"}
            narrow = _only(pattern, memory[start : start + 2 * _TABLE_BYTES])
            instance.write(start + narrow.start(1), (signed if code.islower() else unsigned)[1])


def _only(pattern: bytes, memory: bytes) -> re.Match[bytes]:
    (found,) = re.finditer(pattern, memory, re.DOTALL)
    return found
