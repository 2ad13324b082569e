"""Changes to libraries that make them suit a notebook, each made when the code first imports it."""

# mypy: disable-error-code="no-untyped-call"

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

from IPython.display import display

_MOST_SAVED_SHOWN = 16  # in a cell, which may be converting thousands


class Adaptations:
    """A finder for `sys.meta_path`."""

    def __init__(self) -> None:
        self.saved_images = 0  # by this cell
        self._pending: dict[str, Callable[[Any], None]] = {
            "matplotlib": _draw_inline,
            "multiprocessing": _fork_workers,
            "PIL.Image": self._show_saved_images,
        }

    def install(self) -> None:
        for name in self._pending.keys() & sys.modules.keys():
            self._pending.pop(name)(sys.modules[name])
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not (adapt := self._pending.pop(name, None)):
            return None
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._pending[name] = adapt  # it may be installed later, or only be looked for now
        if spec and spec.origin:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: Any) -> None:
                execute(module)
                if module.__name__ == name:  # a loader may serve other modules too
                    adapt(module)

            spec.loader.exec_module = execute_and_adapt
        return spec  # type: ignore[no-any-return]

    def _show_saved_images(self, module: Any) -> None:
        save = module.Image.save

        @functools.wraps(save)
        def save_and_show(image: Any, fp: Any, *args: Any, **options: Any) -> None:
            save(image, fp, *args, **options)
            by_cell = sys._getframe(1).f_globals.get("__name__") == "__main__"
            if by_cell and isinstance(fp, (str, os.PathLike)):
                self.saved_images += 1
                if self.saved_images <= _MOST_SAVED_SHOWN:
                    display(image)

        module.Image.save = save_and_show


def _draw_inline(matplotlib: Any) -> None:
    # Not through MPLBACKEND, which would reach subprocesses that cannot import this backend.
    matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"


def _fork_workers(multiprocessing: Any) -> None:
    # Only a fork has the functions that cells define. `set_start_method` stays free for the code.
    multiprocessing.context._default_context._default_context = multiprocessing.get_context("fork")
