"""Where things lie in the interpreter's memory."""

from msgspec import Struct

# Offsets into the shared memory, as in `glue.wat`. The guest's hooks come first.
STDOUT_USED = 24
SCRATCH = 64  # for what a C function returns a pointer to
STDOUT = 1024
STDOUT_BYTES = 0x4000


class Layout(Struct, frozen=True):
    shared: int
    errno: int
