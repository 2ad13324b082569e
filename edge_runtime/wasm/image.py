"""Bakes a memory into a module, so that each instance starts from a copy-on-write image of it."""

from edge_runtime.wasm.binary import (
    END,
    PAGE_BYTES,
    Section,
    assemble,
    constant,
    sections,
    sized,
    unsigned,
    vector,
)


def memory_sections(memory: bytes | bytearray) -> dict[Section, bytes]:
    # One segment: Wasmtime maps a dense image, but copies a scattered one on every start.
    tail = bytes(memory.lstrip(b"\0"))
    offset = constant(len(memory) - len(tail)) + END
    return {
        Section.MEMORY: vector([b"\0" + unsigned(len(memory) // PAGE_BYTES)]),
        Section.DATA: vector([b"\0" + offset + sized(tail.rstrip(b"\0"))]),
    }


def with_memory(linked: bytes, memory: bytes) -> bytes:
    """Globals keep their first values, so take `memory` between calls, when the stack is empty."""
    contents = dict(sections(linked))
    contents.update(memory_sections(memory).items())
    return assemble(contents.items())
