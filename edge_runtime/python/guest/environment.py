"""The job's environment variables."""

from typing import NoReturn

from .facts import GAPS
from .host import move

_FROM_THE_IMAGE = frozenset(name.encode() for name in GAPS["variables"])


class Variables(dict[bytes, bytes]):
    """What `os.environ` keeps its data in. Only the container knows what its image adds."""

    def __missing__(self, name: bytes) -> bytes:
        if name in _FROM_THE_IMAGE:
            move(f"reads ${name.decode()}, which only a container has")
        raise KeyError(name)

    def _list(self) -> NoReturn:
        move("lists the environment, of which a container has more")

    __iter__ = __len__ = items = _list


variables = Variables()
