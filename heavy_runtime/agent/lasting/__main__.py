"""Which handler serves which operation."""

import asyncio
from functools import partial

from . import files, ports
from .call import Call, Handler, serve_call
from .contexts import Contexts
from .deleted_files import holds_deleted_files
from .incoming import Incoming
from .journal import Journal
from .life import Life
from .link import Link
from .mirror import Mirror
from .processes import Processes
from .spawning import Spawner
from .usage import Usage
from .watching import watch


async def _nothing(_: Call) -> None:
    pass


async def _serve() -> None:
    spawner, mirror, journal = Spawner(), Mirror(), Journal()
    incoming, life = Incoming(mirror), Life(spawner, mirror)
    usage = Usage(incoming)
    handlers: dict[str, Handler] = {
        **Processes(spawner, journal).handlers,
        **Contexts(spawner, journal).handlers,
        **files.HANDLERS,
        "logs": journal.read,
        "watch": watch,
        "connect": ports.connect,
        "commit": _nothing,
        # The host's own.
        "begin": life.begin,
        "end_processes": life.end_processes,
        "holds_deleted_files": holds_deleted_files,
        "pack": life.pack,
        "unpack": life.unpack,
        "drop_pack": life.drop_pack,
        "collect": mirror.collect,
        "settle": mirror.settle,
        "receive": incoming.receive,
        "measure": usage.measure,
        "measure_disk": usage.measure_disk,
    }
    link = Link(partial(serve_call, handlers))
    await ports.offer_proxy(link)
    await link.serve()


if __name__ == "__main__":
    asyncio.run(_serve())
