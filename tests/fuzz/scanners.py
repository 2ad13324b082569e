"""Any bytes can be scanned as a program, and what is found fits into a reason."""

from router.lane import MAIN_FILES, Gaps, Program
from router.scanning.survey import survey
from tests.fuzz.target import InlineContents, Target
from workspace.entry import Content, Entry, Kind
from workspace.snapshot import EmptyTree, Snapshot


class _Gaps(Gaps):
    def lacks_module(self, name):
        return name.partition(".")[0] not in ("os", "fs", "") and not name.startswith("/")

    def lacking_members(self, module):
        return frozenset({"os": ["system"], "": ["Intl"]}.get(module, ()))


async def needs_of(language, source):
    own = Entry(Kind.FILE, Content(len(source), source))
    files = dict.fromkeys(("a/__init__.py", "a/b.py", "a/index.js"), own)
    snapshot = Snapshot(None, 0, EmptyTree(), InlineContents(), files)
    program = Program(path=MAIN_FILES[language], source=source, inline=True)
    found = survey(language, program, snapshot, _Gaps(), only_sure=False)
    return [each.need async for each in found]


def _target(language, seeds, words):
    async def check(source):
        for need in await needs_of(language, source):
            assert 0 < len(need.encode()) < 1000

    return Target(check, [each.encode() for each in seeds], [*words.split(), b"\n", b"\0", b"\xff"])


PYTHON = _target(
    "python",
    [
        "import os as o, numpy.linalg\no.system(f'{1!r:>{2}}')\n",
        "# coding: latin-1\nfrom a.b import c as d\nfrom . import b\nfrom ..a import *\n",
        "import a.b\nif __name__ == '__main__':\n with (x as y): del (x), [y]\n",
        "from os import system\nmatch x:\n case [{1: y}]: (lambda a=1: system())()\n",
    ],
    rb"( [ { ) , . : ; = * ' a. f'{ lambda: \ punycode utf-7 \N{",
)
JAVASCRIPT = _target(
    "javascript",
    [
        "import x, {y} from 'left-pad'; import type {T} from './a'; export * from './a'",
        "const a = require('./a'); import('../b'); new Intl.Collator(`${1}`); /a/.test(a)",
        "require('x'); class A<T> { f(Intl: T[]) { return <T>(a) => a ? b : {c} } }",
    ],
    rb"( [ { < > ) , . : ; = ? ' ` ${ / /* => a require( @",
)
