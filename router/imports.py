"""Finds what a program is sure to import. What this misses, the edge meets when it runs."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator

from twolane._job import Language

MAX_SOURCE_BYTES = 128 * 1024  # parsing is not metered

_PYTHON_IMPORT_LINE = re.compile(r"\b(?:from|import)[ \t]+([\w.]+(?:[ \t]*,[ \t]*[\w.]+)*)")
# Comments and strings are matched only to be passed over.
_JAVASCRIPT_TOKEN = re.compile(
    r"""//[^\n]*+ | /\*.*?(?:\*/|\Z)
      | (?<![\w$.]) (?: (?:from|import) \s*+ | require \s*+ \( \s*+ )
        ["'] (?P<name> [^"'\n]++ ) ["']
      | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'? | `(?:[^`\\]|\\.)*+`?
      | (?P<open> \{ ) | (?P<close> \} )""",
    re.VERBOSE | re.DOTALL,
)


def imports_of(language: Language, source: bytes, matters: Callable[[str], bool]) -> list[str]:
    """The names that matter among those imported outside any function or condition."""
    if language == "wasm" or len(source) > MAX_SOURCE_BYTES:
        return []
    text = source.decode(errors="replace")
    if language != "python":
        hinted = "require" in text or "import" in text or "export" in text
        return list(filter(matters, _javascript_imports(text))) if hinted else []
    # Parsing costs more than many a whole job, so first see whether it could find anything.
    hints = (
        name.strip() for names in _PYTHON_IMPORT_LINE.findall(text) for name in names.split(",")
    )
    return list(filter(matters, _python_imports(source))) if any(map(matters, hints)) else []


def _python_imports(source: bytes) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            pending = ast.parse(source).body[::-1]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # perhaps only newer than this Python
    while pending:
        match pending.pop():
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module
            case ast.Try(body=body) | ast.With(body=body):
                pending += body[::-1]
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__")), body=body):
                pending += body[::-1]


def _javascript_imports(text: str) -> Iterator[str]:
    depth = 0
    for token in _JAVASCRIPT_TOKEN.finditer(text):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup == "name" and depth <= 0:
            yield token["name"]
