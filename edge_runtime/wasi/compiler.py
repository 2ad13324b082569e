"""Compiles a job's module from stdin to a file, in a process of its own.

Compiling is not metered and cannot be interrupted, and a module can make it arbitrarily costly.
"""

import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

import wasmtime

from edge_runtime.machine import compiler_config

MAX_CPU_S = 120
_MAX_MEMORY_BYTES = 2 << 30


def main(destination: Path) -> None:
    os.nice(10)
    for limit, most in (
        (resource.RLIMIT_CPU, MAX_CPU_S),
        (resource.RLIMIT_DATA, _MAX_MEMORY_BYTES),
    ):
        with suppress(ValueError, OSError):  # one that is lower already stands
            resource.setrlimit(limit, (most, most))
    try:
        module = wasmtime.Module(wasmtime.Engine(compiler_config()), sys.stdin.buffer.read())
    except wasmtime.WasmtimeError as error:
        print(" ".join(str(error).split()))
        sys.exit(1)
    draft = destination.with_suffix(f".{os.getpid()}")
    draft.write_bytes(module.serialize())
    draft.replace(destination)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
