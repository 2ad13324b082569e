"""Calls the program's `handler` with the job's input. The container's launcher does the same."""

from collections.abc import Awaitable

from . import notation
from .host import ask, hand_over


def call(names: dict[str, object]) -> None:
    handler = names.get("handler")
    if not callable(handler):
        raise SystemExit("The job has an `input`, so its program must define `handler(input)`.")
    value = handler(notation.loads(ask("input").decode()))
    if hasattr(type(value), "__await__"):
        value, failure = __import__("asyncio").run(_settled(value))
        if failure is not None:
            raise failure
    try:
        text = notation.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        data = text.encode()
    except (TypeError, ValueError) as error:
        raise SystemExit(f"What `handler` returned is not JSON: {error}") from None
    hand_over(data)
    ask("value")


async def _settled(awaitable: Awaitable[object]) -> tuple[object, Exception | None]:
    """An error goes round the event loop, whose frames would be in its traceback."""
    try:
        return await awaitable, None
    except Exception as error:
        return None, error
