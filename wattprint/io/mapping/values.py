"""Finding a field in users' JSON, and reading its value as a number, a time or a name."""

import math
from datetime import datetime
from typing import Any, Final
from zoneinfo import ZoneInfo

from wattprint.schemas import InputError
from wattprint.schemas.records import LAST_S

MISSING: Final = object()

_FIRST_S = 946_684_800
"""The start of 2000. A device whose clock is not set counts from 1970."""


def find(body: Any, path: str) -> Any:
    """Return the value at a path such as ``phases.0.power``, or ``MISSING``.

    A key may itself have dots in it, as an OBIS code does. The empty path is the whole body.
    """
    if not path:
        return body
    if isinstance(body, list):
        head, _, rest = path.partition(".")
        is_index = head.isdecimal() and int(head) < len(body)
        return find(body[int(head)], rest) if is_index else MISSING
    if not isinstance(body, dict):
        return MISSING
    head, rest = path, ""
    while head not in body:
        if "." not in head:
            return MISSING
        head = head.rpartition(".")[0]
        rest = path[len(head) + 1 :]
    return find(body[head], rest)


def as_number(value: Any, name: str) -> float:
    """Return a JSON number, or a text that spells one, as a finite float."""
    try:
        if type(value) in (int, float, str) and math.isfinite(number := float(value)):
            return number
    except ValueError, OverflowError:
        pass
    raise InputError(f"{name} is not a finite number")


def as_name(value: Any, name: str) -> str:
    """Return a JSON text or whole number as a meter's name."""
    if type(value) not in (str, int) or value == "":
        raise InputError(f"it has no meter's name in {name}")
    return str(value)


def as_time_s(value: Any, name: str, timezone: str, arrival_s: float) -> float:
    """Return a time in Unix seconds.

    A number may count seconds, milliseconds, microseconds or nanoseconds. For the years 2000 to
    2100, its size tells which. A text is ISO 8601. If it has no zone, it is a time in ``timezone``,
    and in the hour that comes twice in autumn it is the one nearer to ``arrival_s``.
    """
    if value is MISSING:
        raise InputError(f"it has no time in {name}")
    try:
        count = as_number(value, name)
    except InputError:
        candidates = _moments_s(value, name, timezone)
    else:
        candidates = [count / per_second for per_second in (1, 1e3, 1e6, 1e9)]
    if not (times_s := [time_s for time_s in candidates if _FIRST_S <= time_s < LAST_S]):
        raise InputError(f"{name} is not between 2000 and 2100; is the meter's clock set?")
    return min(times_s, key=lambda time_s: abs(time_s - arrival_s))


def _moments_s(text: Any, name: str, timezone: str) -> list[float]:
    try:
        moment = datetime.fromisoformat(text)
    except TypeError, ValueError:
        raise InputError(f"{name} is neither a Unix time nor an ISO 8601 one") from None
    if moment.tzinfo:
        return [moment.timestamp()]
    if not timezone:
        raise InputError(f"{name} has no time zone; give the mapping a timezone, or no time")
    return [moment.replace(tzinfo=ZoneInfo(timezone), fold=fold).timestamp() for fold in (0, 1)]
