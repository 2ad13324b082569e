"""The kernel's loop: take a request, run its code, say how it ended."""

# mypy: disable-error-code="no-untyped-call"

from __future__ import annotations

import json
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import IPython

from .adaptations import Adaptations
from .channel import Channel
from .shell import Shell, notice_new_modules

_OWN_FOLDERS = (os.path.dirname(__file__), os.path.dirname(IPython.__file__))
_MOST_ERROR_CHARACTERS = 200_000


def serve(requests: int, events: int) -> None:
    os.set_inheritable(requests, False)
    channel, adaptations, pid = Channel(events), Adaptations(), os.getpid()
    shell = Shell.start(channel)
    adaptations.install()
    warnings.filterwarnings("ignore", "To exit: use")
    sys.argv, sys.dont_write_bytecode = [""], True
    # After the standard library, so that a `random.py` among the user's files breaks nothing.
    sys.path.insert(sys.path.index(os.path.dirname(os.__file__)) + 1, "")
    with open(requests, "rb") as lines:
        for request in map(json.loads, lines):
            adaptations.saved_images = 0
            notice_new_modules()
            with _environment(request["env"]):
                error = _run(shell, request["code"])
            if os.getpid() != pid:  # the code forked, and its child ran to the end
                channel.flush()
                os._exit(0)
            channel.send(done=True, error=None if error is None else _described(error))


def _run(shell: Shell, code: str) -> BaseException | None:
    shell.shown_error = None
    try:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            shell.channel.send(begun=True)
            result = shell.run_cell(code, store_history=True)
        finally:
            signal.signal(signal.SIGINT, lambda *_: None)  # SIG_IGN would pass to subprocesses
    except KeyboardInterrupt as interrupt:
        return interrupt
    errors = result.error_before_exec, result.error_in_exec, shell.shown_error
    return next((each for each in errors if each is not None), None)


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    yield
    for name in variables:
        os.environ.pop(name, None)
    os.environ.update(before)


def _described(error: BaseException) -> dict[str, str]:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [each for each in report.stack if not each.filename.startswith(_OWN_FOLDERS)]
    value = "<its __str__ failed>"
    with suppress(Exception):
        value = str(error)
    return {
        "name": type(error).__name__,
        "value": value[:_MOST_ERROR_CHARACTERS],
        "traceback": "".join(report.format())[-_MOST_ERROR_CHARACTERS:],
    }
