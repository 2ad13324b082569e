"""Prints what the Python that runs it has: its standard modules, and their public names."""

import errno
import importlib
import importlib.util
import json
import os
import pkgutil
import sys
import types

NOISY = ("antigravity", "this", "__hello__", "__phello__")  # importing them does something
UNSTABLE = ("hexversion", "MAXFD")  # they change with the patch release or the engine
SHALLOW = ("idlelib", "turtledemo", "tkinter", "_pyrepl", "ensurepip", "encodings", "pydoc_data")


def described(value):
    if value is None or type(value) in (bool, float, str):
        return ["constant", value]
    if isinstance(value, int):
        return ["constant", int(value)]
    if isinstance(value, type):
        return ["class", sorted(name for name in dir(value) if not name.startswith("_"))]
    return ["function" if callable(value) else "object", None]


def names_in(module):
    return {
        name: described(value)
        for name, value in vars(module).items()
        if not (name.startswith("_") or name in UNSTABLE or isinstance(value, types.ModuleType))
    }


def survey(name, found):
    """A module that exists but cannot be imported has None."""
    try:
        if importlib.util.find_spec(name) is None:
            return
        module = importlib.import_module(name)
    except Exception:
        found[name] = None
        return
    found[name] = module
    if name not in SHALLOW:
        for child in pkgutil.iter_modules(vars(module).get("__path__", [])):
            if child.name != "__main__":
                survey(f"{name}.{child.name}", found)


modules = {}
for top in sorted(sys.stdlib_module_names.difference(NOISY)):
    survey(top, modules)
errors = [name for name in dir(errno) if name.startswith("E")]
errors.sort(key=lambda name: name in errno.errorcode.values())
inventory = {
    "build": sys.version,
    "errors": {name: getattr(errno, name) for name in errors},
    "messages": [os.strerror(number) for number in range(max(errno.errorcode) + 1)],
    "variables": sorted(os.environ),
    "built_in": sys.builtin_module_names,
    "modules": {name: module and names_in(module) for name, module in modules.items()},
}
print(f"\n{json.dumps(inventory)}")
