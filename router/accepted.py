"""A job as JetStream keeps it: not yet parsed, and not yet trusted."""

from msgspec import Struct

from router.principal import Principal
from workspace.stream import Message


class Accepted(Struct, frozen=True):
    principal: Principal
    id: str  # from the subject, so it may be malformed
    sequence: int
    data: bytes
    time_s: float

    @classmethod
    def on(
        cls, principal: Principal, subject: str, sequence: int, data: bytes, time_s: float
    ) -> "Accepted":
        return cls(
            principal, subject.removeprefix(principal.public("jobs.")), sequence, data, time_s
        )

    @classmethod
    def stored_as(cls, principal: Principal, message: Message) -> "Accepted":
        return cls.on(
            principal, message.subject, message.seq, message.data, message.time.timestamp()
        )

    @property
    def key(self) -> str:
        """Identifies the job for ever, though its id comes free when it is no longer kept."""
        return f"{self.principal.name}/{self.sequence}/{self.id}"
