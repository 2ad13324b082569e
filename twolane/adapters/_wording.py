"""Telling a model how its code ended, and what became of its files."""

import re
from collections.abc import Mapping
from typing import Any

from twolane import CodeResult, Commit, LogEntry, Result, Status, Step
from twolane.adapters._reply import WayToRest, sections, some_of

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PLACEHOLDER = re.compile(r"<[\w.]+ object( at \w+)?>")
_MARKUP = ("text/markdown", "text/latex", "text/html")
_WHY_UNCOMMITTED = {"denied": "you may not write there", "holds_secret": "it holds a secret"}


def job_lines(result: Result, way_to_rest: WayToRest) -> list[str]:
    ending = result.status.value
    if result.status is Status.FAILED and result.exit_code is not None:
        ending += f" with exit code {result.exit_code}"
    lines = [f"{ending} (job {result.id})"]
    if result.error:
        lines.append(result.error.message[:2000])
    if result.lane and result.status not in (Status.SUCCEEDED, Status.FAILED):
        lines.append("Nothing that it wrote was committed.")
    lines += _file_lines(result)
    return lines + sections({"stdout": result.stdout, "stderr": result.stderr}, way_to_rest)


def cell_lines(result: CodeResult, way_to_rest: WayToRest) -> list[str]:
    lines = [f"{'failed' if result.error else 'succeeded'} (job {result.step.id})"]
    lines += _file_lines(result.step)
    if clashes := [each.path for each in result.step.set_aside]:
        lines.append(f"Not committed, as another commit changed them first: {some_of(clashes)}")
    if result.dropped_bytes:
        lines.append(f"{result.dropped_bytes:,} bytes of its output were not kept.")
    displayed = [_as_text(each.formats) for each in result.displays if not each.is_value]
    values = [_as_text(each.formats) for each in result.displays if each.is_value]
    texts = {
        "stdout": result.stdout,
        "stderr": result.stderr,
        "displayed": "\n".join(filter(None, displayed)),
        "value": "\n".join(values),
    }
    if error := result.error:
        trace, summary = _COLOUR.sub("", error.traceback), f"{error.name}: {error.value}"
        texts["error"] = trace if summary in trace else f"{trace}\n{summary}".strip()
    return lines + sections(texts, way_to_rest)


def committed(commit: Commit | None) -> str:
    if commit is None:
        return "Nothing changed."
    return f"Committed version {commit.version}: {changes_of(commit)}"


def changes_of(commit: Commit | LogEntry) -> str:
    return some_of([f"{each.kind} {each.path}" for each in commit.changes], commit.changes_total)


def _as_text(formats: Mapping[str, Any]) -> str:
    plain = str(formats.get("text/plain", ""))
    if _PLACEHOLDER.fullmatch(plain):
        return str(next((formats[each] for each in _MARKUP if each in formats), plain))
    return plain


def _file_lines(ending: Result | Step) -> list[str]:
    lines = [committed(ending.commit)] if ending.commit else []
    left = [
        f"{each.path} ({_WHY_UNCOMMITTED.get(each.reason, each.reason)})"
        for each in ending.uncommitted
    ]
    if left:
        lines.append(f"Not committed: {some_of(left)}")
    if hosts := [each.host for each in ending.refused_hosts]:
        lines.append(f"Refused hosts, which only the user can allow: {some_of(hosts)}")
    return lines
