"""The application that componentize-py starts CPython for. It hands out what we need from there."""

import array
import os
import shutil

import wit_world  # type: ignore[import-not-found]

# The guest package needs these before it can load the library itself.
for needed in ("_opcode_metadata", "collections.abc", "importlib.machinery", "operator", "typing"):
    __import__(needed)

OUT = os.path.dirname(__file__)

# The memory that the guest, the glue and the host share. `layout.py` divides it.
shared = array.array("I", bytes(32 * 1024))

with open(f"{OUT}/shared-address", "w") as file:
    file.write(str(shared.buffer_info()[0]))

for folder, _, names in os.walk("/python"):
    for name in names:
        if name.endswith(".py"):
            os.makedirs(f"{OUT}{folder}", exist_ok=True)
            shutil.copyfile(f"{folder}/{name}", f"{OUT}{folder}/{name}")


class WitWorld(wit_world.WitWorld):  # type: ignore[misc]
    """The glue bypasses this, and calls CPython's C API itself."""

    def run(self) -> None:
        """componentize-py wants an export, though nothing calls it."""
