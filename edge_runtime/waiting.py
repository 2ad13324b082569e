"""How a host function waits.

Host functions are coroutines that `Process` steps by hand, on whichever thread runs the guest. The
only thing that they may await, directly or not, is `on_loop`.
"""

import types
from collections.abc import Awaitable, Callable, Generator
from functools import partial
from typing import Any, TypeAlias, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

Errand: TypeAlias = Callable[[], Awaitable[Any]]


@types.coroutine
def on_loop(
    function: Callable[[*Arguments], Awaitable[T]], *arguments: *Arguments
) -> Generator[Errand, T, T]:
    """Suspend the guest, at no cost in CPU time, while the event loop runs this."""
    return (yield partial(function, *arguments))
