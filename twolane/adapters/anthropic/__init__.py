"""A worker for a self-hosted environment of Claude Managed Agents. Its tools run in sandboxes."""

from twolane.adapters._extras import needing

with needing("anthropic"):
    from twolane.adapters.anthropic._session import AgentSession
    from twolane.adapters.anthropic._worker import run_worker

__all__ = ["AgentSession", "run_worker"]
