"""The benchmark's plots, as SVG. Times span five powers of ten, so every axis is logarithmic."""

import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from twolane_app.bench.summary import Summary
from twolane_app.bench.tables import number

_WIDTH = 720
_COLOURS = {"edge": "#1f9e89", "heavy": "#d9772b", "auto": "#5b6ee1"}
_GREY = "#808891"  # legible on light and on dark


class _Axis:
    def __init__(self, values: Iterable[float], start: float, end: float) -> None:
        powers = list(map(math.log10, values))
        self._low = math.floor(min(powers))
        self._high = max(math.ceil(max(powers)), self._low + 1)
        self._start, self._end = start, end
        self.ticks = [10.0**power for power in range(self._low, self._high + 1)]

    def at(self, value: float) -> float:
        share = (math.log10(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)


class _Drawing:
    def __init__(self, height: int, title: str) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self._root.attrib |= {"viewBox": f"0 0 {_WIDTH} {height}", "font-family": "sans-serif"}
        SubElement(self._root, "title").text = title

    def add(self, shape: str, text: str | None = None, **attributes: object) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        SubElement(self._root, shape, named).text = text

    def label(
        self, x: float, y: float, text: str, anchor: str = "middle", fill: str = _GREY
    ) -> None:
        self.add("text", text, x=x, y=y + 4, text_anchor=anchor, fill=fill, font_size=13)

    def rule(self, x1: float, y1: float, x2: float, y2: float) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=_GREY, stroke_opacity=0.3)

    def time_axis(self, axis: _Axis, top: float, bottom: float) -> None:
        for tick in axis.ticks:
            self.rule(axis.at(tick), top, axis.at(tick), bottom)
            self.label(axis.at(tick), bottom + 14, _as_time(tick))

    def __str__(self) -> str:
        return tostring(self._root, encoding="unicode")


def latency_plot(summary: Summary) -> str:
    """For each route, a dot at its median and a bar out to its 99th percentile."""
    rows = [(it.route, it.p50_ms, it.p99_ms) for it in summary.routes if it.p50_ms and it.p99_ms]
    if not rows:
        return ""
    bottom = 26 * len(rows) + 8
    drawing = _Drawing(bottom + 28, f"Time from publish to result: {summary.workload}")
    axis = _Axis((time for _, *times in rows for time in times), 130, _WIDTH - 70)
    drawing.time_axis(axis, 0, bottom)
    for place, (route, median, tail) in enumerate(rows):
        y, colour = 26 * place + 17, _COLOURS.get(route, _GREY)
        drawing.label(110, y, route, "end", colour)
        ends = {"x1": axis.at(median), "x2": axis.at(tail), "y1": y, "y2": y}
        drawing.add("line", None, **ends, stroke=colour, stroke_width=4, stroke_opacity=0.45)
        drawing.add("circle", cx=axis.at(median), cy=y, r=5, fill=colour)
        drawing.label(axis.at(tail) + 10, y, _as_time(median), "start", colour)
    return str(drawing)


def crossing_plot(summary: Summary, native_ms: Iterable[float]) -> str:
    sizes = list(native_ms)
    lines = {
        each.route: [(x, y) for x, y in zip(sizes, each.median_ms_by_job, strict=True) if y]
        for each in summary.routes
    }
    if not any(lines.values()):
        return ""
    drawing = _Drawing(370, "Time from publish to result, as a job's CPU time grows")
    across = _Axis(sizes, 70, _WIDTH - 30)
    up = _Axis((y for points in lines.values() for _, y in points), 315, 35)
    drawing.time_axis(across, 35, 315)
    drawing.label(_WIDTH / 2, 355, "the job's CPU time when native")
    drawing.label(8, 12, "publish to result", "start")
    for tick in up.ticks:
        drawing.rule(70, up.at(tick), _WIDTH - 30, up.at(tick))
        drawing.label(62, up.at(tick), _as_time(tick), "end")
    for place, (route, points) in enumerate(lines.items()):
        colour, dashes = _COLOURS.get(route, _GREY), "6 4" if route == "auto" else "none"
        path = " ".join(f"{across.at(x)},{up.at(y)}" for x, y in points)
        drawing.add(
            "polyline",
            points=path,
            fill="none",
            stroke=colour,
            stroke_width=2,
            stroke_dasharray=dashes,
        )
        for x, y in points:
            drawing.add("circle", cx=across.at(x), cy=up.at(y), r=3.5, fill=colour)
        drawing.label(_WIDTH - 200 + 65 * place, 12, f"● {route}", "start", colour)
    return str(drawing)


def _as_time(ms: float) -> str:
    return f"{number(ms / 1000)} s" if ms >= 1000 else f"{number(ms)} ms"
