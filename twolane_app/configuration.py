"""`twolane.toml`, in the home. Every setting is optional."""

import tomllib
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from heavy_runtime.images.settings import ImageSettings
from router.hosts import HostRule
from router.profiles import resolve_profiles
from router.rules import Rule
from twolane import RequestError, ServiceError
from twolane._home import Home

Positive = Annotated[float, Meta(gt=0)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Nats(Table, frozen=True):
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
    edge: Edge = Edge()
    heavy: Heavy = Heavy()
    egress: EgressSettings = EgressSettings()
    images: ImageSettings = ImageSettings()
    retention: Retention = Retention()
    service: Service = Service()
    rules: list[Rule] = []
    profiles: dict[str, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        resolve_profiles(self.profiles)


def load_configuration(home: Home) -> Configuration:
    file = home.path / "twolane.toml"
    if not file.exists():
        return Configuration()
    try:
        return msgspec.convert(tomllib.loads(file.read_text("utf-8-sig")), Configuration)
    except (ValueError, OSError, RequestError) as error:
        raise ServiceError("invalid_configuration", f"{file} cannot be used: {error}") from None
