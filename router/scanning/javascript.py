"""Scans JavaScript and TypeScript."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache

import tree_sitter
import tree_sitter_typescript
from tree_sitter import Node

from router.lane import Gaps
from router.scanning.sighting import Sighting, lacking
from workspace.entry import Kind
from workspace.paths import MOUNT, parent_of
from workspace.snapshot import Tree

_IMPORTED = re.compile(rb"""(?:from|import|require)[\s(]{0,40}["']([^"'\n]{1,300})["']""")
_WORD = re.compile(r"\w+")
_ENDINGS = ("", ".js", "/index.js")
_SCRIPTS = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")
_MAYBE_RUN = re.compile(
    r".*function.*|class_body|method_definition|catch_clause"
    r"|(if|switch|for|for_in|while)_statement|(ternary|binary)_expression"
)
_USES = {"member_expression": "object", "new_expression": "constructor"}


def scan(source: bytes, path: str, main: str, tree: Tree, gaps: Gaps) -> Iterator[Sighting]:
    hints = [each.decode(errors="replace") for each in _IMPORTED.findall(source)]
    globals_ = gaps.lacking_members("").intersection(_WORD.findall(source.decode(errors="replace")))
    if not globals_ and not any(gaps.lacks_module(hint) or hint[0] in "./" for hint in hints):
        return
    used: list[tuple[str, bool]] = []
    declared = set()
    for node, sure in _nodes(source):
        if (module := _imported_by(node)) and gaps.lacks_module(module):
            yield lacking("imports", module, sure)
        elif module and (file := _own_file(module, path, tree)):
            yield Sighting(sure, file=file)
        elif globals_:
            declared.add(_text(node.child_by_field_name("name")))
            if node.type in _USES:
                used.append((_text(node.child_by_field_name(_USES[node.type])), sure))
            elif node.type == "import_clause":
                declared.add(_text(node))
    yield from (lacking("uses", name, sure) for name, sure in used if name in globals_ - declared)


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_typescript.language_typescript()))


def _nodes(source: bytes) -> Iterator[tuple[Node, bool]]:
    pending = [(_parser().parse(source).root_node, True)]
    while pending:
        yield (found := pending.pop())
        node, sure = found
        sure = sure and not _MAYBE_RUN.fullmatch(node.type) and not node.is_error
        pending += ((each, sure) for each in reversed(node.named_children))


def _imported_by(node: Node) -> str | None:
    named = None
    if node.type in ("import_statement", "export_statement"):
        if not any(each.type == "type" for each in node.children):  # else it is erased
            named = node.child_by_field_name("source")
    elif node.type == "call_expression" and _text(node.children[0]) in ("require", "import"):
        named = next(iter(node.children[-1].named_children), None)
    return _text(named)[1:-1] if named and named.type == "string" else None


def _own_file(module: str, importer: str, tree: Tree) -> str | None:
    stem = posixpath.normpath(posixpath.join(MOUNT, parent_of(importer), module))
    for path in (stem.removeprefix(f"{MOUNT}/") + ending for ending in _ENDINGS):
        if module[0] in "./" and (entry := tree.entry(path)) and entry.kind is Kind.FILE:
            return path if path.endswith(_SCRIPTS) else None
    return None


def _text(node: Node | None) -> str:
    """Of a short node only, or a deep chain of calls would take quadratic time."""
    if node is None or node.end_byte - node.start_byte > 300:
        return ""
    return (node.text or b"").decode(errors="replace")
