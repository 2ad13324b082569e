"""The library's JSON, which a program's own `json.py` cannot shadow."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

dumps: Callable[..., str]
loads: Callable[[str], Any]


def adopt(json: ModuleType) -> None:
    global dumps, loads
    dumps, loads = json.dumps, json.loads
