"""`twolane schema`."""

from typing import Any, Literal

import msgspec
import typer

from twolane import Job, Result

commands = typer.Typer()


@commands.command()
def schema(of: Literal["job", "result"]) -> None:
    """Print the JSON Schema of a job or a result."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    encoded = msgspec.json.encode(dialect | (_of_job() if of == "job" else _of_result()))
    print(msgspec.json.format(encoded).decode())


def _of_job() -> dict[str, Any]:
    found = msgspec.json.schema(Job)
    found["$defs"]["Job"]["oneOf"] = [
        {"required": [name], "properties": {name: {"type": "string"}}} for name in ("code", "file")
    ]
    return found


def _of_result() -> dict[str, Any]:
    found = msgspec.json.schema(Result)
    status = found["$defs"]["Status"]  # more may come
    status |= {"type": "string", "examples": status.pop("enum")}
    return found
