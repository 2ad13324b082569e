"""`twolane.toml`, in the home. Every setting is optional."""

import difflib
import re
import tomllib
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from heavy_runtime.images.settings import ImageSettings
from router.hosts import HostRule
from router.logs import LogSettings
from router.profiles import Profile, resolve_profiles
from router.rules import Rule
from twolane import RequestError, ServiceError
from twolane._home import Home

Positive = Annotated[float, Meta(gt=0)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Nats(Table, frozen=True):
    listen: str = "127.0.0.1"


class Http(Table, frozen=True):
    listen: str = "127.0.0.1"


class Edge(Table, frozen=True):
    workers: Annotated[int, Meta(ge=1, le=1024)] | None = None  # one for each core
    move_after_cpu_ms: Positive = 250


class Heavy(Table, frozen=True):
    pool: Annotated[int, Meta(ge=0, le=256)] = 4


class EgressSettings(Table, frozen=True):
    allow_private: list[str] = []

    def __post_init__(self) -> None:
        for host in self.allow_private:
            HostRule.parse(host)


class Retention(Table, frozen=True):
    days: Positive = 7
    max_gb: Positive = 20


class Service(Table, frozen=True):
    drain_s: Annotated[float, Meta(ge=0)] = 10
    idle_exit_s: Positive = 300  # of a service that a client started


class Configuration(Table, frozen=True):
    nats: Nats = Nats()
    http: Http = Http()
    edge: Edge = Edge()
    heavy: Heavy = Heavy()
    egress: EgressSettings = EgressSettings()
    images: ImageSettings = ImageSettings()
    retention: Retention = Retention()
    service: Service = Service()
    log: LogSettings = LogSettings()
    rules: list[Rule] = []
    profiles: dict[str, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        resolve_profiles(self.profiles)


def load_configuration(home: Home) -> Configuration:
    return msgspec.convert(read_configuration(home), Configuration)


def read_configuration(home: Home) -> dict[str, Any]:
    """As it is written, once checked."""
    file = home.path / "twolane.toml"
    try:
        written = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
        _lower_choices(written)
        msgspec.convert(written, Configuration)
        return written
    except (ValueError, OSError, RequestError) as error:
        message = f"{file} cannot be used: {error}.{_hint(str(error))}"
        raise ServiceError("invalid_configuration", message) from None


def _lower_choices(written: dict[str, Any]) -> None:
    rules, profiles = written.get("rules"), written.get("profiles")
    tables = [written.get("log"), *(rules if isinstance(rules, list) else ())]
    tables += profiles.values() if isinstance(profiles, dict) else ()
    for table in (each for each in tables if isinstance(each, dict)):
        for name in table.keys() & {"lane", "language", "user", "level", "format"}:
            table[name] = table[name].lower() if isinstance(table[name], str) else table[name]


def _hint(fault: str) -> str:
    """The nearest name or value that the file's schema has, at any level."""
    if not (typed := re.search(r"unknown field `(.*?)`|Invalid enum value '(.*?)'", fault)):
        return ""
    tables = msgspec.json.schema_components([Configuration, Profile])[1].values()
    fields = [field for table in tables for field in table["properties"].items()]
    if typed[1] is not None:
        (nearest,) = difflib.get_close_matches(typed[1].lower(), [name for name, _ in fields], 1, 0)
        return f" Did you mean `{nearest}`?"
    named = (schema for name, schema in fields if fault.endswith(f".{name}`"))
    choices = [
        it
        for schema in named
        for part in schema.get("anyOf", [schema])
        for it in part.get("enum", ())
    ]
    return f" Use one of: {', '.join(choices)}."
