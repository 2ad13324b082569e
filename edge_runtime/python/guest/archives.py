"""Lets `tarfile` work without the modules that it only consults: compressors and accounts."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from .callers import caller, is_library
from .posix_calls import USER_ID
from .stand_ins import like_built_in, uses

# For each of `TarFile`'s openers: how such a file begins, and what it says of any other.
_FORMATS = {
    "bz2open": ((b"BZh",), "not a bzip2 file"),
    "xzopen": ((b"\xfd7zXZ", b"]\0\0", b"LZIP"), "not an lzma file"),
    "zstopen": ((b"\x28\xb5\x2f\xfd",), "not a zstd file"),
}


def rule_out_compressors(tarfile: ModuleType) -> None:
    """`tarfile.open` tries each of them before it reads a plain archive."""

    def guarded(original: Callable[..., object], starts: tuple[bytes, ...], refusal: str) -> Any:
        def opener(
            cls: type, name: Any, mode: str = "r", fileobj: Any = None, *args: Any, **kwargs: Any
        ) -> object:
            if mode == "r" and not _start_of(name, fileobj).startswith(starts):
                raise tarfile.ReadError(refusal)
            return original(cls, name, mode, fileobj, *args, **kwargs)

        return classmethod(opener)

    for method, (starts, refusal) in _FORMATS.items():
        original = getattr(tarfile.TarFile, method).__func__
        setattr(tarfile.TarFile, method, guarded(original, starts, refusal))


def _start_of(name: str, stream: Any) -> bytes:
    if stream is None:
        with open(name, "rb") as file:
            return file.read(8)
    position = stream.tell()
    start: bytes = stream.read(8)
    stream.seek(position)
    return start


class _Account(tuple[str]):
    """As much of an entry of `pwd` or `grp` as `tarfile` and `pathlib` read."""

    pw_name = gr_name = "user"


def name_the_user(function: str) -> Callable[[ModuleType], None]:
    def look_up(module: ModuleType, number: int, /) -> _Account:
        frame = caller()
        asker = frame.f_globals.get("__name__") if frame and is_library(frame) else None
        if number != USER_ID or asker not in ("tarfile", "pathlib"):
            uses(f"{module.__name__}.{function}")
        return _Account([_Account.pw_name])

    return lambda module: setattr(module, function, like_built_in(function, look_up, module))
