"""The profiles that the viewer may use, and where each setting comes from."""

from typing import Any

import msgspec
from starlette.responses import Response

from router.profiles import DEFAULT, Profile
from twolane_app.console.visit import Visit


async def page(visit: Visit) -> Response:
    lines = {name: _line_of(name, visit) for name in visit.profiles}
    return visit.page(
        "profiles",
        lines={name: [each.name for each in line[1:]] for name, line in lines.items()},
        settings={name: _with_sources(line) for name, line in lines.items()},
    )


def _line_of(name: str, visit: Visit) -> list[Profile]:
    """The profile, and then those that it inherits, nearest first."""
    line = [visit.every_profile[name]]
    while line[-1].name != DEFAULT:
        line.append(visit.every_profile[line[-1].inherits or DEFAULT])
    return line


def _with_sources(line: list[Profile]) -> list[tuple[str, Any, str]]:
    """A setting comes from the furthest profile back to which it is unchanged."""
    found: dict[str, tuple[str, Any, str]] = {}
    for profile in reversed(line):
        found = {
            name: (name, value, found[name][2] if _has(found, name, value) else profile.name)
            for name, value in _flattened(profile).items()
        }
    return list(found.values())


def _has(found: dict[str, tuple[str, Any, str]], name: str, value: object) -> bool:
    return name in found and found[name][1] == value


def _flattened(profile: Profile) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, value in msgspec.to_builtins(profile).items():
        if isinstance(value, dict):
            settings |= {f"{name}.{part}": each for part, each in value.items()}
        elif value is not None and name not in ("name", "inherits"):
            settings[name] = value
    return settings
