"""A time zone as a table of offsets, so that the totals and the browser agree on the days."""

import bisect
import re
import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from wattprint.schemas import InputError
from wattprint.schemas.records import DAY_S, LAST_S

_WEEK_S = 7 * DAY_S


class Zone:
    """A time zone's offsets from UTC, from 1970 to 2100.

    Args:
        key: An IANA name such as ``Europe/Berlin``, an offset such as ``+01:00``, or None for the
            zone of this computer.

    Attributes:
        name: The zone's name. For this computer's, that is its abbreviations, such as ``CET/CEST``.
        changes_s: The Unix times at which the offset changes.
        offsets_s: The offset before the first change, and after each change.
    """

    def __init__(self, key: str | None) -> None:
        zone = None if key is None else _find_zone(key)

        def offset_s(time_s: int) -> int:
            if zone is None:
                return time.localtime(time_s).tm_gmtoff
            offset = datetime.fromtimestamp(time_s, zone).utcoffset()
            return int(offset.total_seconds()) if offset else 0

        self.key, self.name = key, str(zone or "/".join(dict.fromkeys(time.tzname)))
        self.changes_s: list[int] = []
        self.offsets_s = [offset_s(0)]
        for start_s in range(0, LAST_S, _WEEK_S):
            if (after_s := offset_s(start_s + _WEEK_S)) != self.offsets_s[-1]:
                week = range(start_s, start_s + _WEEK_S + 1)
                change = bisect.bisect_left(week, True, key=lambda at: offset_s(at) == after_s)
                self.changes_s.append(start_s + change)
                self.offsets_s.append(after_s)

    def to_local(self, time_s: np.ndarray) -> np.ndarray:
        """Return what the zone's clocks showed at (n,) Unix seconds, as seconds since 1970."""
        first = bisect.bisect_right(self.changes_s, int(time_s.min()))
        last = bisect.bisect_right(self.changes_s, int(time_s.max()))
        periods = np.searchsorted(self.changes_s[first:last], time_s, "right")
        return time_s + np.take(self.offsets_s[first : last + 1], periods)

    def days(self, time_s: np.ndarray) -> np.ndarray:
        """Return the local dates of (n,) Unix seconds, as days since 1970."""
        return self.to_local(time_s) // DAY_S

    def midnights(self, days: np.ndarray) -> np.ndarray:
        """Return the Unix seconds at which (n,) local dates begin."""
        local_s = days * DAY_S
        near_s = 2 * local_s - self.to_local(local_s)
        return local_s - (self.to_local(near_s) - near_s)


def is_offset(key: str) -> bool:
    """Tell whether a zone's key is a fixed offset, which says nothing of summer time."""
    return bool(re.fullmatch(r"[+-]\d\d:?\d\d", key))


def usual_zone(keys: Iterable[str]) -> Zone:
    """Return the commonest of the zones in which meters were read, or else this computer's.

    A file that gives only an offset is taken to be in this computer's zone, if that has the offset.
    """
    key = max(counts := Counter(sorted(keys)), key=counts.__getitem__, default=None)
    zone = Zone(key)
    if key and is_offset(key) and zone.offsets_s[0] in (own := Zone(None)).offsets_s[-2:]:
        return own
    return zone


def _find_zone(key: str) -> tzinfo | None:
    try:
        if is_offset(key):
            return datetime.strptime(key, "%z").tzinfo
        return UTC if key == "UTC" else ZoneInfo(key)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(
            f"unknown time zone {key!r}; give a name such as UTC or Europe/Berlin"
        ) from None
