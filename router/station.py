"""What all of a worker's jobs share."""

from msgspec import Struct

from router.fitness import Fitness
from router.hosts import HostRule
from router.lane import Lane
from router.presence import Presence
from router.profiles import Profile
from router.rules import Rule
from router.storage import Storage


class Station(Struct, frozen=True, kw_only=True):
    storage: Storage
    presence: Presence
    lane: Lane
    fitness: Fitness
    profiles: dict[str, Profile]
    rules: list[Rule]
    move_after_cpu_ms: float
    allow_private: list[HostRule]
