"""The templates, which escape everything, and how they write figures and links."""

import base64
import re
import shlex
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
import msgspec
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

MOST_PICTURE_BYTES = 2 << 20
_MOST_INDENTED_BYTES = 64 << 10  # indenting can make deep JSON a hundred times as long
# No SVG, which can hold a script.
PICTURE_TYPES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
# Colours and movements; titles and links; character sets.
_TERMINAL_CODES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])"
)


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)


def link(*parts: object, **query: object) -> str:
    given = urlencode({name: it for name, it in query.items() if it not in (None, "")})
    return "#/" + "/".join(quote(str(each), safe="") for each in parts) + (given and f"?{given}")


def picture(data: bytes) -> str | None:
    """As a URL that holds it, if it starts as a kind that can only be looked at."""
    for media_type, start in PICTURE_TYPES.items():
        if re.match(start, data):
            return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return None


def _duration(ms: float | None) -> str:
    if ms is None:
        return ""
    units = (("h", 3_600_000), ("min", 60_000), ("s", 1000))
    unit, size = next(((unit, size) for unit, size in units if ms >= size), ("ms", 1))
    figure = f"{ms / size:,.{1 if ms / size < 100 else 0}f}".removesuffix(".0")
    return f"{figure}\N{NO-BREAK SPACE}{unit}"


def _moment(when: float | str) -> Markup:
    """The script rewrites it in the viewer's own zone."""
    at = (
        datetime.fromisoformat(when) if isinstance(when, str) else datetime.fromtimestamp(when, UTC)
    )
    return Markup('<time datetime="{}">{:%F %T} UTC</time>').format(at.isoformat(), at)


def _prose(message: str) -> Markup:
    """Messages put commands and fields between backticks."""
    parts = re.split("`([^`]+)`", message)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else part
        for place, part in enumerate(parts)
    )


def _json(value: object) -> str:
    compact = msgspec.json.encode(value)
    is_small = len(compact) <= _MOST_INDENTED_BYTES
    return (msgspec.json.format(compact) if is_small else compact).decode()


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("twolane_app.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["link"] = link
_templates.filters |= {
    "duration": _duration,
    "moment": _moment,
    "json": _json,
    "prose": _prose,
    "figure": "{:,}".format,
    "command": shlex.join,
    "plain": lambda output: _TERMINAL_CODES.sub("", output),
}
