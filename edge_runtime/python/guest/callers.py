"""Tells the program's code from the standard library's."""

import sys
from types import FrameType

from .facts import LIBRARY

_OWN_BUILTINS = sys._getframe().f_builtins
_FUNCTION = 0x1  # CO_OPTIMIZED, which the body of a module or a class does not have


def caller() -> FrameType | None:
    """The nearest frame that is neither ours nor the import system's."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (
        frame.f_builtins is _OWN_BUILTINS
        or frame.f_code.co_filename.startswith("<frozen importlib._bootstrap")
    ):
        frame = frame.f_back
    return frame


def is_library(frame: FrameType | None) -> bool:
    return frame is None or frame.f_code.co_filename.startswith((LIBRARY, "<frozen "))


def is_library_loading(frame: FrameType | None) -> bool:
    return is_library(frame) and not (frame and frame.f_code.co_flags & _FUNCTION)
