"""How each language's kernel is started, and asked to run a cell."""

import json

from .. import layout
from .call import Refusal

_NODE = ["node", "--disable-warning=ExperimentalWarning", f"{layout.KERNELS}/node/main.mjs"]
COMMANDS = {
    "python": ["python3", f"{layout.KERNELS}/start_python.py"],
    "javascript": [*_NODE, "javascript"],
    "typescript": [*_NODE, "typescript"],
    "shell": ["bash", f"{layout.KERNELS}/shell.sh"],
}


def request_for(language: str, code: str, env: dict[str, str]) -> bytes:
    for name, value in env.items():
        if not (name.isascii() and name.isidentifier()) or "\0" in value:
            raise Refusal(
                "invalid_request",
                f"The variable {name[:60]!r} needs a name of letters, digits and underscores, "
                "and a value with no NUL.",
            )
    if language != "shell":
        return json.dumps({"code": code, "env": env}).encode() + b"\n"
    if "\0" in code:
        raise Refusal("invalid_request", "Code for the shell cannot hold a NUL.")
    assignments = " ".join(f"{name}={_quoted(value)}" for name, value in env.items())
    return f"{assignments}\0{code}\0".encode()


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"
