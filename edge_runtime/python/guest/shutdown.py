"""Ends the program as the interpreter does, without taking the whole interpreter apart."""

import atexit
import gc
import sys
from posix import _exit
from typing import NoReturn

from . import handler, program

_INTERRUPTED = 130
_UNFLUSHED = 120

standard_modules: set[str] = set()
_exit_code = 0


def fail(error: BaseException) -> None:
    """Deal with the exception that ended the program."""
    global _exit_code
    program.handler_names = None
    if isinstance(error, SystemExit):
        _exit_code = _code_of(error)
        return
    _exit_code = _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    _flush()
    if isinstance(error, SyntaxError) and error.text is None and error.filename and error.lineno:
        error.text = __import__("linecache").getline(error.filename, error.lineno) or None
    vars(sys).update(last_exc=error, last_value=error)
    sys.last_type, sys.last_traceback = type(error), error.__traceback__
    try:
        sys.excepthook(type(error), error, error.__traceback__)
    except SystemExit as request:
        _exit_code = _code_of(request)
    except BaseException as second:
        print("Error in sys.excepthook:", file=sys.stderr)
        sys.__excepthook__(type(second), second, second.__traceback__)
        print("\nOriginal exception was:", file=sys.stderr)
        sys.__excepthook__(type(error), error, error.__traceback__)


def _code_of(request: SystemExit) -> int:
    code = request.code
    if code is None:
        return 0
    if isinstance(code, int):
        return code & 0xFF if -(2**63) <= code < 2**63 else 0xFF
    print(code, file=sys.stderr or sys.__stderr__)
    return 1


def _call_handler() -> BaseException | None:
    names, program.handler_names = program.handler_names, None
    try:
        handler.call(names or {})
    except BaseException as error:
        return error
    return None


def finish() -> NoReturn:
    if program.handler_names is not None and (error := _call_handler()) is not None:
        fail(error)
        del error  # its frames may hold files that are still to be closed
    if shut_down := getattr(sys.modules.get("threading"), "_shutdown", None):
        shut_down()
    atexit._run_exitfuncs()
    code = _exit_code if _flush() else _UNFLUSHED
    if _awaiting_finalisers():
        _finalise()
        _flush()
    _exit(code)


def _flush() -> bool:
    flushed = True
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name, None)
        if stream is not None and not getattr(stream, "closed", False):
            try:
                stream.flush()
            except Exception as error:
                flushed = False
                if name == "stdout":
                    print("Exception ignored while flushing sys.stdout:", file=sys.stderr)
                    sys.__excepthook__(type(error), error, error.__traceback__)
    return flushed


def _awaiting_finalisers() -> list[object]:
    """The snapshot's objects are frozen, so this looks only at the job's."""
    objects = gc.get_objects()
    types = {id(type_): type_ for type_ in map(type, objects)}
    finalising = {key for key, type_ in types.items() if hasattr(type_, "__del__")}
    if not finalising:
        return []
    return [each for each in objects if id(type(each)) in finalising and not gc.is_finalized(each)]


def _finalise() -> None:
    """Close unclosed files and call `__del__`, in CPython's order as far as it has one."""
    gc.collect()  # puts owners before what they own, so a text file closes before its buffer
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    vars(sys).update(dict.fromkeys(("last_exc", "last_value", "last_type", "last_traceback")))
    for name in [name for name in sys.modules if name not in standard_modules]:
        del sys.modules[name]
    gc.collect()
    for survivor in _awaiting_finalisers():  # held by the library, which CPython would also free
        try:
            survivor.__del__()  # type: ignore[attr-defined]
        except Exception as error:
            sys.__excepthook__(type(error), error, error.__traceback__)
