"""Hides that the container has a later patch release: does as that does, or moves the job."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .callers import caller, is_library
from .host import move
from .stand_ins import like_built_in

_VERSION_INFO = sys.version_info
_VERSION: tuple[object, ...] = tuple(_VERSION_INFO)


def _reveal() -> None:
    if not is_library(caller()):
        move("looks at Python's patch release, which differs at the edge")


def _revealing(name: str) -> Callable[..., Any]:
    def method(self: object, *arguments: object) -> Any:
        _reveal()
        return getattr(_VERSION_INFO, name)(*arguments)

    return method


def _comparing(name: str) -> Callable[..., Any]:
    def method(self: object, other: object) -> Any:
        if isinstance(other, tuple) and other[:2] == _VERSION[:2] and other[2:]:
            _reveal()
        return getattr(_VERSION, name)(other)

    return method


def _item(self: object, index: Any) -> object:
    masked: Any = (*_VERSION[:2], None, *_VERSION[3:])
    if masked[index] != _VERSION[index]:
        _reveal()
    return _VERSION[index]


def version_info() -> object:
    """It answers freely about the major and minor version."""
    members = {
        **dict(zip(_VERSION_INFO.__match_args__, _VERSION, strict=True)),
        **{f"__{n}__": _comparing(f"__{n}__") for n in ("lt", "le", "eq", "ne", "gt", "ge")},
        **{name: _revealing(name) for name in ("__repr__", "__iter__")},
        "micro": property(lambda self: self[2]),
        "__getitem__": _item,
        "__hash__": tuple.__hash__,
        "__module__": "sys",
    }
    return type("version_info", (tuple,), members)(_VERSION)


def guard_choices(argparse: ModuleType) -> None:
    original = argparse.ArgumentParser._check_value

    def _check_value(self: object, action: object, value: object) -> None:
        try:
            original(self, action, value)
        except argparse.ArgumentError:
            move("reports an invalid choice, which the edge's argparse words differently")

    argparse.ArgumentParser._check_value = _check_value


def guard_padding(binascii: ModuleType) -> None:
    """3.14.0 stops at the first padding, and later releases decode what follows it."""

    def a2b_base64(original: Callable[..., bytes], data: Any, /, **options: object) -> bytes:
        decoded = original(data, **options)
        text = data.encode() if isinstance(data, str) else bytes(data)
        if text.partition(b"=")[2].strip(b"= \r\n"):
            move("decodes Base64 that goes on after its padding, which differs at the edge")
        return decoded

    vars(binascii)["a2b_base64"] = like_built_in("a2b_base64", a2b_base64, binascii.a2b_base64)


def guard_deviations(statistics: ModuleType) -> None:
    original = statistics._ss

    def _ss(*arguments: object) -> Any:
        found = original(*arguments)
        if isinstance(found[1], float):  # any finite sum is a fraction
            move("takes the spread of NaN or an infinity, which differs at the edge")
        return found

    vars(statistics)["_ss"] = _ss


def guard_unpacking(shutil: ModuleType) -> None:
    """3.14.0 skips every name with two dots in it."""
    extensions, original, *rest = shutil._UNPACK_FORMATS["zip"]

    def _unpack_zipfile(filename: str, extract_dir: str) -> None:
        original(filename, extract_dir)
        with sys.modules["zipfile"].ZipFile(filename) as archive:
            if any(".." in name for name in archive.namelist()):
                move("unpacks a name with two dots, which differs at the edge")

    shutil._UNPACK_FORMATS["zip"] = extensions, _unpack_zipfile, *rest


def remove_handlers_from_a_copy(logging: ModuleType) -> None:
    """So that a loop which removes each of a logger's handlers skips none."""
    original = logging.Logger.removeHandler

    def removeHandler(self: Any, hdlr: object) -> None:
        if hdlr in self.handlers:
            self.handlers = self.handlers.copy()
        original(self, hdlr)

    logging.Logger.removeHandler = removeHandler


def leave_full_lines(textwrap: ModuleType) -> None:
    """3.14.0 adds an empty piece of a long word to a full line, which then keeps its last space."""
    original = textwrap.TextWrapper._handle_long_word

    def _handle_long_word(
        self: object, reversed_chunks: list[str], cur_line: list[str], cur_len: int, width: int
    ) -> None:
        if not 1 <= width <= cur_len:
            original(self, reversed_chunks, cur_line, cur_len, width)

    textwrap.TextWrapper._handle_long_word = _handle_long_word
