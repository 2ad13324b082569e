"""A template is a profile or a snapshot."""

from collections.abc import Container

from router.profiles import DEFAULT
from twolane._sandbox_types import SandboxInfo

_PROFILES = {"base": DEFAULT, "code-interpreter-v1": "code-interpreter"}
_TEMPLATES = {profile: template for template, profile in _PROFILES.items()}


def source_of(template: str, profiles: Container[str]) -> dict[str, str]:
    """The field of a sandbox's spec that the template stands for."""
    if template in profiles:
        return {"profile": template}
    return {"profile": _PROFILES[template]} if template in _PROFILES else {"snapshot": template}


def template_of(info: SandboxInfo) -> str:
    return info.snapshot or _TEMPLATES.get(info.profile, info.profile)
