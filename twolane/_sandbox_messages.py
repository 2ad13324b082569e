"""The requests and replies of the subjects under `twolane.sandbox`."""

from typing import Annotated, Literal, TypeAlias

from msgspec import UNSET, Meta, Struct, UnsetType

from twolane._messages import Refusal
from twolane._operations import Operation, Seconds
from twolane._sandbox_types import Step

PIECE_BYTES = 512 * 1024  # the most that one request or reply carries
CALL_LAPSES_S = 30  # if nothing is asked about it

StreamName: TypeAlias = Literal["stdout", "stderr", "json"]


class _Request(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class ListSandboxes(_Request, frozen=True):
    labels: dict[str, str] = {}


class PauseRequest(_Request, frozen=True):
    memory: bool = True  # if not, its processes are ended first


class ResumeRequest(_Request, frozen=True):
    idle_s: Seconds | None = None  # never shortens the life of one that is running


class UpdateRequest(_Request, frozen=True):
    idle_s: Seconds | None = None  # counted from now
    allow_hosts: list[str] | None = None
    keep_paused_s: Seconds | UnsetType | None = UNSET


class SnapshotRequest(_Request, frozen=True):
    name: str | None = None


class CallRequest(_Request, frozen=True):
    call: Annotated[str, Meta(min_length=1, max_length=64)]  # the caller's name for it


class WriteCall(CallRequest, frozen=True, kw_only=True):
    offset: int = 0  # makes it safe to send twice
    data: Annotated[bytes, Meta(max_length=PIECE_BYTES)] = b""
    more: bool = False  # or else the input ends here


class OpenCall(WriteCall, frozen=True, kw_only=True):
    do: Operation


class ReadCall(CallRequest, frozen=True, kw_only=True):
    after: int = 0  # how many pieces the caller has


class Piece(Struct, frozen=True):
    stream: StreamName
    data: bytes


class CallPage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It is empty if nothing came for a few seconds."""

    pieces: list[Piece]
    done: bool = False
    step: Step | None = None
    refusal: Refusal | None = None
