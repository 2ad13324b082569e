"""Makes up for what the edge's SQLite was built without."""

from collections.abc import Callable
from functools import cache, partial
from posix import urandom
from types import ModuleType
from typing import Any

from .host import move
from .stand_ins import like_built_in

_PRAGMA, _FUNCTION = 19, 31  # an authoriser's actions
_DIFFERING_PRAGMAS = ("journal_mode wal", "compile_options", "mmap_size")
_DATE_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch", "strftime")


def _authorise(action: int, first: str | None, second: str | None, *_: object) -> int:
    if action == _PRAGMA and f"{first} {second}".lower().startswith(_DIFFERING_PRAGMAS):
        move(f"uses SQLite's PRAGMA {first}, which differs at the edge")
    if action == _FUNCTION and str(second).startswith("sqlite_") and "version" in str(second):
        move(f"uses SQLite's {second}(), which differs at the edge")
    return 0


def prepare_connections(module: ModuleType) -> None:
    plain_connect = module.connect
    calculator = cache(lambda: plain_connect(":memory:"))

    def in_utc(function: str, *arguments: object) -> object:
        """It has no local time, and would answer NULL. The container's is UTC."""
        kept = [each for each in arguments if str(each).lower() not in ("localtime", "utc")]
        call = f"select {function}({', '.join('?' * len(kept))})"
        return calculator().execute(call, kept).fetchone()[0]

    def connect(original: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        connection = original(*args, **kwargs)
        if isinstance(connection, module.Connection):
            connection.set_authorizer(_authorise)
            define = connection.create_function
            # Its own generator would give every job the same numbers.
            define("random", 0, lambda: int.from_bytes(urandom(8), signed=True))
            define("randomblob", 1, lambda size: urandom(max(int(size or 0), 1)))
            for function in _DATE_FUNCTIONS:
                define(function, -1, partial(in_utc, function), deterministic=True)
        return connection

    vars(module)["connect"] = like_built_in("connect", connect, plain_connect)
