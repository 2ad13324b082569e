"""Scans Python."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator
from functools import cache

from router.lane import Gaps
from router.scanning.sighting import Sighting, lacking
from workspace.paths import parent_of
from workspace.snapshot import Tree

_IMPORTED = re.compile(rb"\b(?:from|import)[ \t]+([\w.]+(?:[ \t]*,[ \t]*[\w.]+)*)")
_WORD = re.compile(r"\w+")
_LONGEST_NAME = 200  # of a module, which is copied for each name that is imported from it
_MAYBE_RUN = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.If, ast.IfExp, ast.BoolOp, ast.Match),
    *(ast.For, ast.While, ast.ExceptHandler, ast.GeneratorExp),
)


def scan(source: bytes, path: str, main: str, tree: Tree, gaps: Gaps) -> Iterator[Sighting]:
    @cache
    def own_files(module: str) -> list[str]:
        """Those that importing it runs. Leading dots are relative to this file."""
        names = module.lstrip(".")
        folder = path if module != names else main
        folder = "/".join(folder.split("/")[: -max(len(module) - len(names), 1)])
        found = []
        for name in filter(None, names.split(".")):
            folder = posixpath.join(folder, name)
            found += [
                each for each in (f"{folder}/__init__.py", f"{folder}.py") if tree.entry(each)
            ]
            if not tree.entry(folder):
                break
        return found

    @cache
    def is_own(module: str) -> bool:
        top = posixpath.join(parent_of(main), module.partition(".")[0])
        return module.startswith(".") or bool(tree.entry(f"{top}.py") or tree.entry(top))

    hints = {
        name.strip().decode() for line in _IMPORTED.findall(source) for name in line.split(b",")
    }
    members = [each for hint in hints if (each := gaps.lacking_members(hint))]
    words = set(_WORD.findall(source.decode(errors="replace"))) if members else set()
    if all(map(words.isdisjoint, members)) and not any(
        gaps.lacks_module(hint) or is_own(hint) for hint in hints
    ):
        return

    bound: dict[str, str] = {}  # a local name, and what it was imported as
    for node, sure in _nodes(source, is_main=path == main):
        for local, target, module in _imports(node):
            if is_own(module):
                yield from (
                    Sighting(sure, file=each)
                    for each in own_files(target if target.startswith(module) else module)
                )
            elif gaps.lacks_module(module):
                yield lacking("imports", module, sure)
            else:
                bound[local] = target
        if isinstance(node, ast.Call):
            module, _, member = _dotted(node.func, bound).rpartition(".")
            if member in gaps.lacking_members(module) and module:
                yield lacking("uses", f"{module}.{member}", sure)


def _nodes(source: bytes, *, is_main: bool) -> Iterator[tuple[ast.AST, bool]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            pending: list[tuple[ast.AST, bool]] = [(ast.parse(source), True)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # perhaps only newer than this Python
    while pending:
        yield (found := pending.pop())
        node, sure = found
        match node:
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()])) if is_main:
                pending += ((each, sure) for each in reversed(node.body))
            case _:
                sure = sure and not isinstance(node, _MAYBE_RUN)
                pending += ((each, sure) for each in reversed(list(ast.iter_child_nodes(node))))


def _imports(node: ast.AST) -> Iterator[tuple[str, str, str]]:
    """The name that each binds, what that name then means, and the module that is loaded."""
    if isinstance(node, ast.Import):
        for alias in (each for each in node.names if len(each.name) <= _LONGEST_NAME):
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top, alias.name
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        for alias in node.names if len(module) <= _LONGEST_NAME else ():
            yield (
                alias.asname or alias.name,
                f"{module}{'.' * bool(node.module)}{alias.name}",
                module,
            )


def _dotted(node: ast.expr, bound: dict[str, str]) -> str:
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    if isinstance(node, ast.Name) and node.id in bound:
        return ".".join([bound[node.id], *reversed(names)])
    return ""
