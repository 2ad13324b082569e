"""Makes each module of the library, as it loads, answer as it does in the container."""

import sys
from collections.abc import Callable
from posix import getpid
from types import ModuleType, SimpleNamespace

from . import (
    archives,
    clock,
    connections,
    event_loop,
    key_derivation,
    patch_release,
    posix_calls,
    sqlite,
    stand_ins,
    word_size,
)
from .facts import GAPS
from .host import move


def adapt(name: str, module: ModuleType) -> None:
    stand_ins.fill_gaps(name, module)
    if name in _ADAPTATIONS:
        _ADAPTATIONS[name](module)


def _sys(module: ModuleType) -> None:
    vars(module).update(platform="linux", getsizeof=stand_ins.function("sys.getsizeof"))
    vars(module)["version_info"] = patch_release.version_info()
    stand_ins.withhold(module, ["orig_argv", "hexversion", "hash_info", "thread_info"])


def _errno(module: ModuleType) -> None:
    members = vars(module)
    for name in [name for name in members if name.startswith("E")]:
        del members[name]
    members.update(GAPS["errors"])
    module.errorcode.clear()
    module.errorcode.update({number: name for name, number in GAPS["errors"].items()})


def _decimal(module: ModuleType) -> None:
    """CPython itself asks for the greatest precision when it prints a huge integer."""
    own = vars(sys.modules["_decimal"])
    stand_ins.show_library(
        module, {name: own[name] for name in GAPS["names"]["decimal"]["constants"]}
    )


def _setting(**values: object) -> Callable[[ModuleType], None]:
    return lambda module: vars(module).update(values)


def _withholding(*names: str) -> Callable[[ModuleType], None]:
    return lambda module: stand_ins.withhold(module, names)


def _refusing(*names: str) -> Callable[[ModuleType], None]:
    return lambda module: vars(module).update(
        {name: stand_ins.function(f"{module.__name__.lstrip('_')}.{name}") for name in names}
    )


def _functions_of(module: ModuleType) -> list[str]:
    members = vars(module).items()
    return [n for n, value in members if n[0] != "_" and type(value) is type(_functions_of)]


def _describing_the_machine(module: ModuleType) -> None:
    stand_ins.keep_for_library(module, _functions_of(module))


def _platform(module: ModuleType) -> None:
    _refusing(*_functions_of(module))(module)
    vars(module).update(system=lambda: "Linux", python_implementation=lambda: "CPython")


def _locale(module: ModuleType) -> None:
    def setlocale(original: Callable[[int], str], category: int, locale: object = None, /) -> str:
        stays = locale is None or (category == module.LC_CTYPE and locale in ("", "C.UTF-8"))
        if not stays or category == module.LC_ALL:
            stand_ins.uses("locale.setlocale")
        return original(category)

    vars(module)["setlocale"] = stand_ins.like_built_in("setlocale", setlocale, module.setlocale)


def _shutil(module: ModuleType) -> None:
    vars(module).update(_USE_CP_SENDFILE=False, _USE_CP_COPY_FILE_RANGE=False)
    patch_release.guard_unpacking(module)


def _subprocess(module: ModuleType) -> None:
    def get_handles(*_: object, **__: object) -> None:
        move("starts a subprocess, which the edge cannot do")

    module.Popen._get_handles = get_handles


_ADAPTATIONS: dict[str, Callable[[ModuleType], None]] = {
    "sys": _sys,
    "builtins": word_size.guard_hash,
    "errno": _errno,
    "posix": posix_calls.complete,
    "os": posix_calls.complete,
    "time": clock.complete,
    "select": event_loop.add_epoll,
    "asyncio.selector_events": event_loop.drop_self_pipe,
    "_thread": _setting(get_native_id=getpid),
    # These would have the kernel copy or make a file, and do as well without.
    "shutil": _shutil,
    "pathlib._os": _setting(_ficlone=None, _copy_file_range=None, _sendfile=None),
    "tempfile": _setting(_O_TMPFILE_WORKS=False),
    # It passes `sys.maxsize` to C as "no limit".
    "compression._common._streams": _setting(sys=SimpleNamespace(maxsize=2**31 - 1)),
    "gettext": _setting(_default_localedir="/dev/null"),  # the container has no translations either
    "_socket": _refusing("inet_pton", "inet_ntop"),  # they take WASI's address families
    "socket": connections.serve_http_client,
    "http.client": connections.trust_the_host,
    "urllib.request": connections.find_no_proxies,
    "hashlib": key_derivation.complete,
    "argparse": patch_release.guard_choices,
    "binascii": patch_release.guard_padding,
    "logging": patch_release.remove_handlers_from_a_copy,
    "statistics": patch_release.guard_deviations,
    "textwrap": patch_release.leave_full_lines,
    "tarfile": archives.rule_out_compressors,
    "pwd": archives.name_the_user("getpwuid"),
    "grp": archives.name_the_user("getgrgid"),
    "_csv": word_size.widen_field_limit,
    "sqlite3": _withholding("sqlite_version_info"),
    "decimal": _decimal,
    "_locale": _locale,
    "_sqlite3": sqlite.prepare_connections,
    "random": word_size.widen_float_seeds,
    "subprocess": _subprocess,
    "platform": _platform,
    "site": _describing_the_machine,
    "sysconfig": _describing_the_machine,
    "_tracemalloc": _refusing("start"),
}
