"""The job's environment variables."""

from collections.abc import Callable
from typing import Any

from .callers import caller, is_library
from .facts import GAPS
from .host import move

_FROM_THE_IMAGE = frozenset(name.encode() for name in GAPS["variables"])

_PATCHERS = ("_patch_dict", "_unpatch_dict")


def _is_for_mock() -> bool:
    """`patch.dict(os.environ)` lists the variables only to put them back."""
    frame = caller()
    while frame and is_library(frame) and frame.f_code.co_name not in _PATCHERS:
        frame = frame.f_back
    return frame is not None and is_library(frame)


def _listing(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def guarded(self: object) -> Any:
        if not _is_for_mock():
            move("lists the environment, of which a container has more")
        return method(self)

    return guarded


class Variables(dict[bytes, bytes]):
    """What `os.environ` keeps its data in. Only the container knows what else it has."""

    def __missing__(self, name: bytes) -> bytes:
        if name in _FROM_THE_IMAGE:
            move(f"reads ${name.decode()}, which only a container has")
        raise KeyError(name)

    __iter__ = _listing(dict.__iter__)
    __len__ = _listing(dict.__len__)
    items = _listing(dict.items)


variables = Variables()
