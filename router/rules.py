"""An operator's rules, which choose the lane of jobs that leave it to `auto`."""

from typing import Literal

from msgspec import Struct

from twolane import Job
from twolane._job import Language


class Rule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It applies to a job that meets all the conditions that it sets."""

    lane: Literal["auto", "edge", "heavy"]
    language: Language | None = None
    principal: str | None = None
    labels: dict[str, str] = {}

    def applies_to(self, job: Job, principal: str) -> bool:
        return (
            self.language in (None, job.language)
            and self.principal in (None, principal)
            and self.labels.items() <= job.labels.items()
        )
