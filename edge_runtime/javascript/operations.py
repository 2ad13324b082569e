"""What a guest may ask of the host, by name.

An operation is a host function whose annotations are its schema: a request that does not fit them
moves the job. It returns bytes or anything that JSON can hold, or raises `FileError`.
"""

import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

import msgspec

Work: TypeAlias = Coroutine[Any, Any, Any]
F = TypeVar("F", bound=Callable[..., Work])

PathName: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"\A[^\0]*\Z")]
Natural: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]


class Operation(NamedTuple):
    function: Callable[..., Work]
    arguments: msgspec.json.Decoder[tuple[Any, ...]]
    takes_content: bool


OPERATIONS: dict[str, Operation] = {}


def operation(function: F) -> F:
    """Offer this to guests. A keyword parameter `content` gets the bytes sent with a request."""
    _process, *parameters = inspect.signature(function).parameters.values()
    types = tuple(each.annotation for each in parameters if each.name != "content")
    decoder = msgspec.json.Decoder(tuple.__class_getitem__(types))
    OPERATIONS[function.__name__] = Operation(function, decoder, len(types) < len(parameters))
    return function
