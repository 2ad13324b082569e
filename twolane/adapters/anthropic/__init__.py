"""A worker for a self-hosted environment of Claude Managed Agents. Its tools run in sandboxes."""

from importlib.util import find_spec

if find_spec("anthropic") is None:
    raise ModuleNotFoundError(
        "This needs the `anthropic` package: pip install 'twolane[anthropic]'", name="anthropic"
    )

from twolane.adapters.anthropic._session import AgentSession
from twolane.adapters.anthropic._worker import run_worker

__all__ = ["AgentSession", "run_worker"]
