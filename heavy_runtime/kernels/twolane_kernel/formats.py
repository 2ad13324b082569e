"""The media types that IPython lacks, and the turning of any of them into plain JSON."""

# mypy: disable-error-code="import-not-found, no-untyped-call"

from __future__ import annotations

import base64
import datetime
import math
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from IPython.core.formatters import DisplayFormatter

_MOST_ITEMS = 500_000  # more would take seconds, and then be too large to send


class Formatter(DisplayFormatter):
    def format(self, obj: Any, include: Any = None, exclude: Any = None) -> Any:
        formats, metadata = super().format(obj, include, exclude)
        if formats and not include:  # an object that displays itself has none
            # They are extras, which many values cannot give, and which the code did not ask for.
            with suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                formats = {**_extras(obj), **formats}
        return formats, metadata


def _extras(value: Any) -> dict[str, Any]:
    if isinstance(value, (dict, list)) and len(value) <= _MOST_ITEMS:
        return {"application/json": _plain(value, _refuse)}
    if _is_a(value, "pandas", "DataFrame") and value.size <= _MOST_ITEMS:
        cells = value.astype(object).where(value.notna(), None)
        return {"e2b/data": {str(name): column.tolist() for name, column in cells.items()}}
    if _is_a(value, "matplotlib.figure", "Figure"):
        from e2b_charts import chart_figure_to_dict

        if chart := chart_figure_to_dict(value):
            return {"e2b/chart": chart}
    return {}


def as_json(formats: dict[str, Any]) -> dict[str, Any]:
    return {
        name: base64.b64encode(each).decode() if isinstance(each, bytes) else _plain(each, str)
        for name, each in formats.items()
    }


def _plain(value: Any, otherwise: Callable[[Any], str]) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(each, otherwise) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each, otherwise) for each in value]
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    is_numpy = _is_a(value, "numpy", "generic") or _is_a(value, "numpy", "ndarray")
    if is_numpy and value.size <= _MOST_ITEMS and value.dtype.char not in "gG":
        return _plain(value.tolist(), otherwise)
    return otherwise(value)


def _refuse(value: object) -> str:
    raise TypeError(f"JSON has no {type(value)}")


def _is_a(value: object, module: str, name: str) -> bool:
    """Without importing the module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
