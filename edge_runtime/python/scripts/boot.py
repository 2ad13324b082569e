"""Loads the guest package and has it prepare the interpreter for its snapshot."""

import builtins
import importlib
import sys
from _frozen_importlib_external import FileFinder, SourceFileLoader
from types import ModuleType, TracebackType

# A program cannot patch these, and the glue knows the guest's own frames by them.
own_builtins = dict(vars(builtins))


class GuestLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = own_builtins
        super().exec_module(module)


def report(_: object, error: BaseException, traceback: TracebackType | None) -> None:
    """The usual hook imports modules, which cannot be done half-way through."""
    while traceback:
        print(traceback.tb_frame.f_code.co_filename, traceback.tb_lineno, file=sys.stderr)
        traceback = traceback.tb_next
    print(repr(error), file=sys.stderr)


sys.excepthook = report
sys.dont_write_bytecode = True
sys.path[:] = ["/workspace"]
sys.path_hooks[:] = [FileFinder.path_hook((GuestLoader, [".py"]))]
sys.path_importer_cache.clear()
importlib.import_module("guest.preparation").prepare()
sys.excepthook = sys.__excepthook__
