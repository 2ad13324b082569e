"""Passing on what a handler returned. The program may have put anything in the file's place."""

import os
import stat

from . import frames, host, layout


def send_value() -> None:
    try:
        descriptor = os.open(layout.VALUE, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return
    try:
        room = frames.MAX_VALUE_BYTES if stat.S_ISREG(os.fstat(descriptor).st_mode) else 0
        while room and (piece := os.read(descriptor, min(room, frames.MAX_PAYLOAD_BYTES))):
            host.send(frames.VALUE, piece)
            room -= len(piece)
    finally:
        os.close(descriptor)
