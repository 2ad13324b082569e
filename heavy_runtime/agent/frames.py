"""The frames that the host and the agent exchange over the container's stdio.

    host                              agent
    MANIFEST ..., RESTORE         ->                 erase what the checkout's last job left
                                  <-  DOUBTFUL ..., DONE
    HELLO                         <-> HELLO          after a wait in the pool
    ENTRY DATA*, REMOVED ..., SEAL ->                bring it up to date
                                  <-  MANIFEST ..., DONE
    OWN_FILE, ENTRY DATA* ...     ->                 the job's `files`
    SOURCE, STDIN, RUN            ->
                                  <-  STARTED        or REFUSED or START_FAILED, and no more
                                  <-  STDOUT, STDERR, MEASURED ...
    STOP                          ->                 at any time, or never
                                  <-  CACHED, IGNORED, VALUE ...
                                  <-  ENDED          every other process is now dead
    COLLECT                       ->
                                  <-  ENTRY DATA*, REMOVED ..., COLLECTED

A container that only copies cached paths gets MANIFEST ..., BORROW after its RESTORE.

A sandbox's agent knows only tunnels, HELLO, and STOP, which it answers with DONE and silence. For
each call the host opens a tunnel, and the frames within it are:

    RUN, then bare bytes of input ->                 the operation, as JSON
                                  <-  STDOUT, STDERR, VALUE ..., and DONE or REFUSED

The host imports this module too.
"""

import struct

HEADER = struct.Struct(">BI")  # the kind of frame, and the length of its payload
MAX_PAYLOAD_BYTES = 512 * 1024  # from the agent, which the host does not trust
MAX_VALUE_BYTES = (64 << 20) + 1  # one more than a value may take, to show that it was longer

HELLO = 1
ENTRY = 2  # an ENTRY_HEADER and a path; DATA then brings a file's bytes or a link's target
DATA = 3
SOURCE = 4  # the name and the bytes of a file in `layout.SOURCES`
STDIN = 5
RUN = 6  # JSON: a `command.Command`
STARTED = 7
REFUSED = 8  # the reason, as text
STDOUT = 9
STDERR = 10
STOP = 11
ENDED = 12  # JSON: an `execution.Ending`
COLLECT = 13
REMOVED = 14  # a path
COLLECTED = 15
VALUE = 16  # a piece of `layout.VALUE`
# A connection to the proxy, in both directions. Each payload starts with a TUNNEL.
OPENED = 17
BYTES = 18
CREDIT = 19  # the receiver has taken this amount, so that much more may be sent
FINISHED = 20  # no more BYTES will come
CLOSED = 21

MANIFEST = 22  # a piece of one
RESTORE = 23  # JSON: what of the checkout may stay
DOUBTFUL = 24  # a path, which the host must send or remove, with all beneath it
SEAL = 25
BORROW = 26  # JSON: the cached paths to copy from `layout.LENDER`
DONE = 27
OWN_FILE = 28  # a path that the job has and its workspace lacks
START_FAILED = 29  # the text of a `program.StartScriptFailed`
MEASURED = 30  # a MEASUREMENT
CACHED = 31  # a path
IGNORED = 32

MOST_UNCOMMITTED = {CACHED: 1000, IGNORED: 50}
MEASUREMENT = struct.Struct(">QQ?")  # the directory's bytes at first and now; whether all were seen

TUNNEL = struct.Struct(">II")  # the connection's number, and an amount
TUNNEL_WINDOW_BYTES = 256 * 1024
MAX_TUNNELS = 128  # further connections wait to be accepted
FIRST_CALL = 1 << 31  # the numbers from here on are for tunnels that the host opens

ENTRY_HEADER = struct.Struct(">B?Qd")  # kind, executable, size, time of modification
FILE, DIRECTORY, SYMLINK = range(3)  # as in `workspace.entry.Kind`


def frame(kind: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(payload)) + payload
