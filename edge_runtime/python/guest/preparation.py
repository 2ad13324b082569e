"""Turns the interpreter that componentize-py left into the one that every job starts from."""

import atexit
import errno
import gc
import io
import os
import posix
import sys
import time
import zipimport
from _frozen_importlib import FrozenImporter
from _frozen_importlib_external import PathFinder
from types import CodeType, FunctionType, ModuleType

from . import connections, finders, notation, preloads, program, shutdown, suspects
from .adaptations import adapt
from .environment import variables
from .facts import GAPS, LIBRARY, PREFIX, SOURCES

# What a new interpreter has imported. `warnings` is extra: it quotes lines through `linecache`.
_AT_START = """
    sys builtins _frozen_importlib _imp _thread _warnings _weakref _io marshal posix
    _frozen_importlib_external time zipimport _codecs codecs encodings.aliases encodings
    encodings.utf_8 __main__ _abc abc _stat stat _collections_abc errno genericpath posixpath
    os.path os _sitebuiltins site
"""
_BUILD_VARIABLES = {
    b"HOME": b"/home/user",
    b"PYTHONTZPATH": b"/usr/share/zoneinfo",
}

_REHEARSALS = 100  # until the bytecode has specialised, after which running it writes nothing

_alive: list[object] = []


def prepare() -> None:
    shared = sys.modules["seed"].shared
    own_modules = _start_afresh()
    _renumber_errors()
    _open_streams()
    for name, module in list(sys.modules.items()):
        adapt(name, module)
    suspected = (*suspects.SUSPECTS, _preload())
    sys.meta_path.insert(0, preloads.PreloadFinder())
    _rehearse()
    hooks = program.begin, shutdown.fail, shutdown.finish, suspects.inspect, suspected
    for slot, hook in enumerate([*hooks, sys._getframe().f_builtins]):
        shared[slot] = id(hook)
    _leave_for_host(
        "modules", " ".join([*SOURCES, *sys.builtin_module_names, *_AT_START.split()]).encode()
    )
    _freeze([shared, hooks, own_modules])


def _start_afresh() -> list[ModuleType]:
    own = [module for name, module in sys.modules.items() if name.startswith("guest")]
    for name in sys.modules.keys() - set(_AT_START.split()):
        del sys.modules[name]
    sys.path[:] = finders.STANDARD_PATH
    sys.path_hooks[:] = [finders.finder_for, zipimport.zipimporter]
    sys.path_importer_cache.clear()
    sys.meta_path[:] = [finders.BuiltInFinder, FrozenImporter, PathFinder, finders.MissingFinder()]
    vars(sys).update(
        dict.fromkeys(("prefix", "exec_prefix", "base_prefix", "base_exec_prefix"), PREFIX)
    )
    vars(sys)["_stdlib_dir"] = LIBRARY
    for name, module in sys.modules.items():
        if name in SOURCES:
            module.__file__ = SOURCES[name]
    sys.modules["encodings"].__path__ = [f"{LIBRARY}/encodings"]
    variables.update(_BUILD_VARIABLES)
    vars(os.environ)["_data"] = vars(os.environb)["_data"] = vars(posix)["environ"] = variables
    return own


def _renumber_errors() -> None:
    """`OSError` picks its subclass from a table that only the garbage collector can reach."""
    (table,) = (
        each
        for each in gc.get_referrers(FileNotFoundError)
        if isinstance(each, dict) and each.get(errno.ENOENT) is FileNotFoundError
    )
    numbers = GAPS["errors"]
    by_name = {errno.errorcode[number]: class_ for number, class_ in table.items()}
    table.clear()
    table.update({numbers[name]: class_ for name, class_ in by_name.items() if name in numbers})
    table[numbers["ESHUTDOWN"]] = BrokenPipeError


def _open_streams() -> None:
    for fd, name in enumerate(("stdin", "stdout", "stderr")):
        raw = io.FileIO(fd, "wb" if fd else "rb", closefd=False)
        raw.name = f"<{name}>"
        errors = "backslashreplace" if name == "stderr" else "surrogateescape"
        binary = raw if fd else io.BufferedReader(raw)
        stream = io.TextIOWrapper(binary, "utf-8", errors, "\n", write_through=True)
        vars(stream)["mode"] = "w" if fd else "r"
        vars(sys).update({name: stream, f"__{name}__": stream})


def _preload() -> type[BaseException]:
    """Returns SQLite's exception."""
    __import__("warnings")
    visible = set(sys.modules)
    # Each is adapted before the library copies names from it, but these import the library.
    late = ["_asyncio", "_elementtree", "_zoneinfo", "_decimal", "_pickle"]
    early = sorted(set(sys.builtin_module_names) - {*visible, *late, "componentize_py_runtime"})
    preloads.load(early)
    for name in early:
        adapt(name, sys.modules[name])
    _load_without("register_at_fork", "concurrent.futures.thread")  # our locks cannot fork
    _load_without("confstr", "subprocess")  # it would ask for the C library's version
    preloads.load([*preloads.COMMON.split(), *late])
    notation.adopt(sys.modules["json"])
    for _ in range(_REHEARSALS):
        connections.rehearse(sys.modules["urllib.request"])
    sqlite_error: type[BaseException] = sys.modules["_sqlite3"].DatabaseError
    variables.clear()
    atexit._clear()
    preloads.when_imported.update(
        linecache=program.lend_source,
        random=lambda random: random.seed(int.from_bytes(os.urandom(32))),
        logging=_start_logging,
    )
    shutdown.standard_modules.update({*SOURCES, *sys.modules} - {"__main__"})
    preloads.hide_all_but(visible)
    return sqlite_error


def _load_without(os_function: str, module: str) -> None:
    put_aside = vars(os).pop(os_function)
    preloads.load([module])
    vars(os)[os_function] = put_aside


def _start_logging(logging: ModuleType) -> None:
    vars(logging)["_startTime"] = time.time_ns()
    atexit.register(logging.shutdown)


def _rehearse() -> None:
    """Do once what every job would otherwise do first: the compiler's and the finders' set-up."""
    FunctionType(compile(b"def f(x): return f'{x}'\nf(1)", "", "exec"), {})()
    for entry in ("/workspace", *finders.STANDARD_PATH):
        sys.path_importer_cache[entry] = finders.finder_for(entry)
    sys.path.insert(0, "/workspace")
    for _ in range(_REHEARSALS):
        preloads.rehearse("json")
    del sys.path[0]


def _leave_for_host(name: str, data: bytes) -> None:
    with open(f"/tmp/{name}", "wb") as file:
        file.write(data)


def _freeze(kept: object) -> None:
    """Hide all that exists from the collector, and list it for the host to make immortal."""
    gc.collect()
    pending = [kept, *gc.get_objects()]
    found: dict[int, object] = {}
    while pending:
        each = pending.pop()
        if id(each) not in found:
            found[id(each)] = each
            pending += gc.get_referents(each)
            if isinstance(each, CodeType):  # which the collector does not look into
                pending += (each.co_consts, each.co_names, each.co_filename, each.co_name)
            elif isinstance(each, dict):  # nor at keys that are all strings
                pending += dict.keys(each)
    is_immortal = vars(sys)["_is_immortal"]
    mortal = (address for address, each in found.items() if not is_immortal(each))
    _leave_for_host("objects", b"".join(address.to_bytes(4, "little") for address in mortal))
    _alive.extend(found.values())  # none may be freed before the host has marked it
    gc.freeze()
