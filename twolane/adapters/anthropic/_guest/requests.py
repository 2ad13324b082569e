"""One request from stdin. Its reply is a line of JSON, and then text."""

from __future__ import annotations

import json
import sys
from importlib import import_module

from .reply import Failure, Reply


def answer() -> None:
    request = json.load(sys.stdin.buffer)
    module, name = request["do"].split(".")
    try:
        reply = getattr(import_module(f"{__package__}.{module}"), name)(**request["with"])
    except (Failure, ValueError) as error:
        reply = Reply(f"{name}: {error}", failed=True)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        reply = Reply(f"{name}: {where}{error.strerror or error}", failed=True)
    # The text is not escaped, or a secret in it might pass the sandbox's mask.
    sys.stdout.buffer.write(f"{json.dumps(reply.facts)}\n{reply.text}".encode(errors="replace"))
