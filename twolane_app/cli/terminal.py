"""Writing to the user."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
import typer

from twolane import RequestError

if TYPE_CHECKING:
    from rich.progress import Progress

Word = TypeVar("Word", bound=str)
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def report(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def complain(message: str) -> None:
    report("twolane: " + "\n".join(map(as_text, message.splitlines())))


def as_text(untrusted: str) -> str:
    """A name that a job chose must not steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], untrusted)


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def print_table(headings: list[str], rows: Iterable[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(as_text(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def progress_bar() -> "Progress":
    """Shown on a terminal only."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        refresh_per_second=2,
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )


def choices(option: str, given: str, known: Sequence[Word]) -> list[Word]:
    named = {name.strip().lower() for name in given.split(",")}
    if not named <= set(known):
        message = f"{option} takes any of {','.join(known)}, and got {given!r}."
        raise RequestError("invalid_option", message)
    return [each for each in known if each in named]


def text_of(data: bytes, what: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RequestError("invalid_text", f"{what} is not UTF-8 at byte {error.start}.") from None


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    for each in given or []:
        if "=" not in each:
            raise RequestError("invalid_option", f"{option} takes NAME=VALUE, and got {each!r}.")
    return dict(each.split("=", 1) for each in given or [])
