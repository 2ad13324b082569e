"""IPython's shell, with its values, displays and errors sent to the agent."""

# mypy: disable-error-code="no-untyped-call, assignment, arg-type"

from __future__ import annotations

import importlib
import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Coroutine
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from IPython.core.async_helpers import get_asyncio_loop
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from .channel import Channel
from .formats import Formatter, as_json


class _ValueHook(DisplayHook):
    shell: Any

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        self.shell.channel.display(as_json(format_dict), is_value=True)

    def finish_displayhook(self) -> None:
        self._is_active = False


class _Publisher(DisplayPublisher):
    shell: Any

    def publish(self, data: Any, *_: Any, **__: Any) -> None:
        self.shell.channel.display(as_json(data))

    def clear_output(self, wait: bool = False) -> None:
        pass


class Shell(InteractiveShell):
    channel: Channel
    shown_error: BaseException | None = None  # also from a `__repr__`, a figure or `%run`

    @classmethod
    def start(cls, channel: Channel) -> Shell:
        own_files = os.path.join(tempfile.gettempdir(), f"ipython-{os.getuid()}")
        os.makedirs(own_files, exist_ok=True)
        shell = cls.instance(
            config=Config(HistoryManager={"enabled": False}),
            ipython_dir=own_files,
            displayhook_class=_ValueHook,
            display_pub_class=_Publisher,
            display_page=True,
            colors="nocolor",
        )
        shell.channel, shell.loop_runner = channel, _run_to_end
        return shell

    def init_display_formatter(self) -> None:
        self.display_formatter = Formatter(parent=self)
        self.configurables.append(self.display_formatter)

    def showtraceback(self, exc_tuple: Any = None, *_: Any, **__: Any) -> None:
        self.shown_error = (exc_tuple or sys.exc_info())[1]

    def showsyntaxerror(self, *_: Any, **__: Any) -> None:
        self.showtraceback()

    def showindentationerror(self) -> None:
        self.showtraceback()

    def system(self, cmd: str) -> None:
        """A `!` line, which writes to our own stdout and stderr."""
        self.channel.flush()
        line = self.var_expand(cmd, depth=1)
        self.user_ns["_exit_code"] = subprocess.call([shutil.which("bash") or "sh", "-c", line])
        notice_new_modules()

    def ask_exit(self) -> None:
        raise SystemExit

    def enable_gui(self, gui: object = None) -> None:
        pass  # `%matplotlib inline` asks

    def _tee(self, channel: str) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # IPython would keep a copy of all output for ever


def notice_new_modules() -> None:
    """Python adds the user's packages to its path only if there were some when it started."""
    packages = site.getusersitepackages()
    if site.ENABLE_USER_SITE and packages not in sys.path and os.path.isdir(packages):
        later = (each for each in site.getsitepackages() if each in sys.path)
        sys.path.insert(min(map(sys.path.index, later), default=len(sys.path)), packages)
        site.addsitedir(packages)
    importlib.invalidate_caches()


def _run_to_end(cell: Coroutine[Any, Any, Any]) -> Any:
    loop = get_asyncio_loop()
    task = loop.create_task(cell)
    try:
        return loop.run_until_complete(task)
    finally:
        if task.cancel():  # it was interrupted, and would otherwise go on during a later cell
            with suppress(BaseException):
                loop.run_until_complete(task)
