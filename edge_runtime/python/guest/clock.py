"""Gives `time` its CPU clocks and glibc's answers, above all the formats of `strftime`."""

from collections.abc import Callable
from time import clock_gettime, clock_gettime_ns, gmtime, localtime, mktime, struct_time
from time import strftime as _strftime
from types import ModuleType

from .stand_ins import like_built_in, uses

_PROCESS_CLOCK = 2
_STANDARD = frozenset("aAbBdDeHhIjmMnprRStTuUVwWxXyg%")
_ALTERNATIVES = {f"E{code}" for code in "cCxXyY"} | {f"O{code}" for code in "bBdeHImMSuUVwWy"}


def _field(code: str, moment: struct_time) -> str:
    if code in _STANDARD or (code in "cCFGY" and 1000 < int(moment[0]) < 9999):
        return _strftime(f"%{code}", moment)
    match code:
        case "k" | "l":
            return f"{int(_strftime('%H' if code == 'k' else '%I', moment)):2}"
        case "P":
            return _strftime("%p", moment).lower()
        case "s" if moment[8] <= 0:
            return str(int(mktime(moment)))
        case "Z" if moment[8] == 0:
            return getattr(moment, "tm_zone", None) or "UTC"
        case "z" if moment[8] == 0 and not getattr(moment, "tm_gmtoff", None):
            return "+0000"
    return uses(f"strftime's %{code} for this time")


def _flagged(flag: str, code: str, text: str) -> str:
    if flag == "^" and code != "P":
        return text.upper()
    if flag in "-_0" and code in "CdeGgHIjklmMSuUVwWyY":
        number = str(int(text))
        return number if flag == "-" else number.rjust(len(text), " " if flag == "_" else "0")
    return uses(f"strftime's %{flag}{code}")


def strftime(_: object, format: str, moment: struct_time | None = None, /) -> str:
    moment = localtime() if moment is None else moment
    _strftime("" if isinstance(format, str) else format, moment)  # checks both arguments
    pieces, rest = [], format
    while rest:
        literal, percent, rest = rest.partition("%")
        pieces.append(literal)
        if rest[:2] in _ALTERNATIVES:  # the C locale has no others
            rest = rest[1:]
        if not rest:
            pieces.append(percent)
        elif rest[0] in "-_0^" and len(rest) > 1:
            pieces.append(_flagged(rest[0], rest[1], _field(rest[1], moment)))
            rest = rest[2:]
        else:
            pieces.append(_field(rest[0], moment))
            rest = rest[1:]
    return "".join(pieces)


def _gmtime(_: object, seconds: float | None = None, /) -> struct_time:
    return struct_time(gmtime(seconds), {"tm_zone": "GMT", "tm_gmtoff": 0})


def _mktime(_: object, moment: struct_time, /) -> float:
    seconds = mktime(moment)
    return uses("time.mktime for summer time") if moment[8] > 0 else seconds


def complete(module: ModuleType) -> None:
    vars(module)["strftime"] = like_built_in("strftime", strftime, module)
    vars(module)["gmtime"] = like_built_in("gmtime", _gmtime, module)
    vars(module)["mktime"] = like_built_in("mktime", _mktime, module)
    vars(module)["tzset"] = like_built_in("tzset", lambda _: None, module)  # setting TZ moves a job
    clocks: dict[str, Callable[[int], float]] = {
        "": clock_gettime,
        "_ns": clock_gettime_ns,
    }
    for suffix, read in clocks.items():
        for name in (f"process_time{suffix}", f"thread_time{suffix}"):
            vars(module)[name] = like_built_in(name, lambda read: read(_PROCESS_CLOCK), read)
