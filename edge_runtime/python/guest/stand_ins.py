"""Takes the place of what the container has and the edge lacks.

A stand-in is there to be found, so `hasattr` and the standard library choose as they do on Linux.
It moves the job once it is used.
"""

from collections.abc import Callable, Iterable, Mapping
from types import MethodType, ModuleType
from typing import Any, NoReturn

from .callers import caller, is_library, is_library_loading
from .facts import GAPS
from .host import move

# Their C code depends on its own values of their constants.
_OWN_NUMBERS = ("_sre", "re.", "sre_", "_signal", "signal", "_decimal")

unlisted: set[str] = set()  # the names that `from module import *` does not bring here


def uses(name: str) -> NoReturn:
    move(f"uses {name}, which the edge lacks")


def like_built_in(name: str, function: Callable[..., Any], first: object) -> MethodType:
    """`function` with its first argument given. Like a C function, a class does not bind it."""
    function.__name__ = function.__qualname__ = name.rpartition(".")[2]
    return MethodType(function, first)


def function(name: str) -> MethodType:
    return like_built_in(name, lambda name, /, *_, **__: uses(name), name)


def class_(name: str) -> type:
    """It is an exception, since an `except` clause may name it."""
    module, _, short = name.rpartition(".")
    members = {"__new__": lambda *_, **__: uses(name), "__module__": module}
    return type(short, (Exception,), members)


def withhold(module: ModuleType, names: Iterable[str]) -> None:
    """Move a job that so much as reads one of these. The library still gets the edge's value."""
    members = vars(module)
    withheld = {name: [members.pop(name)] if name in members else [] for name in names}
    unlisted.update(withheld)
    otherwise = members.get("__getattr__")

    def __getattr__(name: str) -> object:
        if name in withheld:
            if withheld[name] and is_library(caller()):
                return withheld[name][0]
            uses(f"{module.__name__}.{name}")
        if otherwise:
            return otherwise(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    members["__getattr__"] = __getattr__


def show_library(module: ModuleType, values: Mapping[str, object]) -> None:
    """The library gets these values for the module's constants, and a program the container's."""
    shown = {name: vars(module).pop(name) for name in values}
    unlisted.update(shown)

    def __getattr__(name: str) -> object:
        if name not in shown:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return (values if is_library(caller()) else shown)[name]

    vars(module)["__getattr__"] = __getattr__


def keep_for_library(module: ModuleType, names: Iterable[str]) -> None:
    """These functions describe the edge's machine, so only the library may call them."""

    def guarded(name: str) -> MethodType:
        def call(original: Callable[..., object], /, *args: object, **kwargs: object) -> object:
            if not is_library(caller()):
                uses(f"{module.__name__}.{name}")
            return original(*args, **kwargs)

        return like_built_in(name, call, getattr(module, name))

    vars(module).update({name: guarded(name) for name in names})


def fill_gaps(name: str, module: ModuleType) -> None:
    gaps, members = GAPS["names"].get(name, {}), vars(module)
    for kind, names in ((function, gaps.get("functions", ())), (class_, gaps.get("classes", ()))):
        members.update({each: kind(f"{name}.{each}") for each in names if each not in members})
    for each, value in gaps.get("constants", {}).items():
        if each not in members or (members[each] != value and not name.startswith(_OWN_NUMBERS)):
            members[each] = value
    if "__all__" in members:
        supplied = (
            *gaps.get("functions", ()),
            *gaps.get("classes", ()),
            *gaps.get("constants", ()),
        )
        unlisted.update(set(supplied).difference(members["__all__"]))
    absent = [each for each in gaps.get("objects", ()) if each not in members]
    # A public module copies what its private half has, and is then dealt with in its turn.
    differing = [] if name.startswith("_") else gaps.get("differing", [])
    if absent or differing:
        withhold(module, absent + differing)


def hollow_out(module: ModuleType) -> None:
    """Make an empty module pass for a missing one that the library imports."""

    def __getattr__(name: str) -> type:
        if name.startswith("__") and name != "__all__" and is_library(caller()):
            raise AttributeError(name)
        if name == "__all__" or not is_library_loading(caller()):
            uses(f"{module.__name__}.{name}")
        return class_(f"{module.__name__}.{name}")

    vars(module)["__getattr__"] = __getattr__
