"""Files of jobs, one to a line."""

import codecs
from collections.abc import Iterable, Iterator

from twolane import RequestError


def job_lines(file: Iterable[bytes]) -> Iterator[bytes]:
    for number, line in enumerate(file):
        if number == 0 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise RequestError("invalid_text", "The file is UTF-16. Save it as UTF-8.")
        yield from filter(None, map(bytes.strip, line.removeprefix(codecs.BOM_UTF8).splitlines()))
