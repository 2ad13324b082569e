"""What a lane tells a program's launcher about the handler to call."""

import msgspec

from twolane import Job


def handler_call(job: Job) -> bytes:
    """JSON: `{"input"}`, or `{"request", "variables"}` with the names that belong in `env`."""
    if job.request is None:
        return msgspec.json.encode({"input": job.input})
    request = msgspec.structs.asdict(job.request)
    return msgspec.json.encode({"request": request, "variables": list(job.env)})
