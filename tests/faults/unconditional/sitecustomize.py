"""On a host's PYTHONPATH, this makes its writes to a workspace's log unconditional."""

from workspace.log import SUBJECTS
from workspace.stream import Stream

_append = Stream.append


async def _append_regardless(stream, subject, data, *, after=None):
    return await _append(stream, subject, data, after=None if SUBJECTS in subject else after)


Stream.append = _append_regardless
