"""Log lines that say which job they are about."""

import logging
from contextvars import ContextVar
from typing import Literal

import msgspec

from router.accepted import Accepted
from workspace.history import timestamp

# Each job has a task of its own, so whatever is logged on its behalf finds it here.
JOB: ContextVar[Accepted | None] = ContextVar("job", default=None)


class LogSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    level: Literal["debug", "info", "warning", "error"] = "warning"
    format: Literal["text", "json"] = "text"


def start_logging(settings: LogSettings, process: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(process, as_json=settings.format == "json"))
    logging.basicConfig(handlers=[handler], force=True)
    for name in ("twolane", "heavy_runtime"):  # libraries stay at warnings
        logging.getLogger(name).setLevel(settings.level.upper())


class _Formatter(logging.Formatter):
    """Adds what a call gives as `extra={"fields": ...}`."""

    def __init__(self, process: str, *, as_json: bool) -> None:
        super().__init__()
        self._process = process
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, level = timestamp(record.created), record.levelname.lower()
        fields = {"process": self._process}
        if job := JOB.get():
            fields |= {"principal": job.principal.name, "job": job.id}
        fields |= getattr(record, "fields", {})
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            line = {"time": time, "level": level, "message": record.getMessage(), **fields}
            return msgspec.json.encode(line | ({"exception": trace} if trace else {})).decode()
        pairs = (f"{name}={msgspec.json.encode(it).decode()}" for name, it in fields.items())
        text = " ".join([time, level.upper(), record.getMessage(), *pairs])
        return f"{text}\n{trace}" if trace else text
