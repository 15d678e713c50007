"""Deciding from its mains whether a meter has the model's battery at all.

Every half hour the latest readings are searched for the battery's charges and discharges. Each
earns points, which fade with time. Once there are enough, the battery is recognised for good.
"""

import zlib

import msgspec
import numpy as np

from wattprint.models.hazards.outline import Outline, outline_of
from wattprint.models.hazards.recent import RECENT_INTERVALS, RecentReadings, as_stored
from wattprint.models.hazards.sightings import ABRUPT_END, CLEAN_TAPER, count_sightings
from wattprint.models.hazards.tracker import BatteryTracker
from wattprint.schemas.alerts import Alert, Evidence
from wattprint.schemas.records import DAY_S, SECOND_NS
from wattprint.signal.compiled import kernel

_FINEST_S = 60
"""Finer readings are thinned to this interval, so that a whole charge fits in the buffer."""
_SEARCH_EVERY_S = 1800
_HALF_LIFE_S = 7 * DAY_S
_BRIDGE_S = 900
"""A reading holds across a gap of up to this length."""
_STILL_FRESH = 0.75
"""What is left of a sighting's points after three days."""
_DISCHARGES_ALONE = 1 + _STILL_FRESH
_HEATER_W = 1200
_SAME_POWER = 0.2
"""A measured battery is the model's if their highest powers are within this share."""

_HELD_ALERTS, _HELD_S = 4, 3 * DAY_S
"""How many alerts are held back until the battery is recognised, and for how long."""
_THINNING = 5
"""A held alert keeps one reading in this many of its evidence."""


class Search(msgspec.Struct, array_like=True, gc=False):
    """The state of the search for the model's battery in one meter's mains.

    Attributes:
        recent: The latest readings of mains, at most one a minute.
        searched: The number of the interval at which they were last searched.
        charges: The points for the charges that were seen.
        discharges: The points for the discharges that were seen.
        held: The latest alerts by their times, compressed. They are raised if the battery is
            recognised soon.
    """

    recent: RecentReadings = msgspec.field(default_factory=RecentReadings)
    searched: int = 0
    charges: float = 0.0
    discharges: float = 0.0
    held: dict[int, bytes] = {}

    def hold(self, alert: Alert) -> None:
        """Keep an alert, with thinned evidence, in place of its earlier version or the oldest."""
        full, middle = alert.evidence, -1 - _THINNING // 2
        battery, mains = (
            watts[middle::-_THINNING][::-1] for watts in (full.battery, full.mains or [])
        )
        step_s = full.step_s * _THINNING
        stop_s = full.start + len(full.battery) * full.step_s
        thin = Evidence(stop_s - len(battery) * step_s, step_s, battery, mains)
        packed = msgspec.msgpack.encode(msgspec.structs.replace(alert, evidence=thin))
        self.held[alert.time_ns] = zlib.compress(packed)
        if len(self.held) > _HELD_ALERTS:
            del self.held[min(self.held)]

    def release(self, time_s: int) -> list[Alert]:
        """Return the held alerts that are recent enough to raise at this Unix second."""
        alerts = (
            msgspec.msgpack.decode(zlib.decompress(held), type=Alert) for held in self.held.values()
        )
        return [alert for alert in alerts if alert.time_ns >= (time_s - _HELD_S) * SECOND_NS]


class Recogniser:
    """Looks for a tracker's battery in the mains of any number of meters.

    Args:
        tracker: What the model knows of the battery.
    """

    def __init__(self, tracker: BatteryTracker) -> None:
        self.stride = -(-_FINEST_S // tracker.interval_s)
        self.interval_s = tracker.interval_s * self.stride
        self.period = max(_SEARCH_EVERY_S // self.interval_s, 1)
        self.outline = outline_of(tracker, self.interval_s)

    def matches(self, top_w: np.ndarray) -> bool:
        """Whether a measured battery with these highest powers (2,), in and out, is the model's."""
        charge_w = self.outline.charge_w
        same_kind = (top_w[1] > 0) == (self.outline.discharge_w > 0)
        return bool(same_kind and abs(top_w[0] - charge_w) < _SAME_POWER * charge_w)

    def advance(self, search: Search, index: np.ndarray, mains: np.ndarray) -> int:
        """Search a meter's next readings.

        Args:
            search: The meter's state. It is updated in place.
            index: (n,) rising interval numbers on the tracker's grid, with no gap of over a day.
            mains: (n,) watts.

        Returns:
            The row at which the battery is recognised, or ``n`` if it is not.
        """
        recent, coarse = search.recent, index // self.stride if self.stride > 1 else index
        first, last = int(coarse[0]), int(coarse[-1])
        if not recent.ring or not 0 <= first - recent.last < RECENT_INTERVALS:
            search.recent = recent = RecentReadings(first - 1)
        if len(index) == 1 and last // self.period == recent.last // self.period:
            if last != recent.last:  # A live stream takes this path nearly every minute.
                recent.add(coarse, mains)
            return 1
        rows = np.flatnonzero(np.diff(coarse, prepend=recent.last))
        if not len(rows):
            return len(index)

        origin, earlier = recent.last + 1 - RECENT_INTERVALS, recent.watts
        dense = np.full(last + 1 - origin, np.nan)
        dense[RECENT_INTERVALS - len(earlier) : RECENT_INTERVALS] = earlier
        dense[coarse[rows] - origin] = as_stored(mains[rows])
        due = rows[np.diff(coarse[rows] // self.period, prepend=recent.last // self.period) != 0]
        found, search.searched, search.charges, search.discharges = _search(
            dense,
            origin,
            coarse[due],
            (search.searched, search.charges, search.discharges),
            self.interval_s,
            self.outline,
        )
        recent.add(coarse[rows], mains[rows])
        return int(due[found]) if found < len(due) else len(index)


@kernel
def _search(
    dense: np.ndarray,
    origin: int,
    due: np.ndarray,
    state: tuple[int, float, float],
    interval_s: int,
    outline: Outline,
) -> tuple[int, int, float, float]:
    """Search the readings that lead up to each interval in ``due``, until there are enough points.

    Args:
        dense: Watts for each interval from number ``origin`` on, with NaN for a gap.
        origin: The number of the first interval.
        due: The numbers of the intervals at which to search.
        state: The interval of the last search, and the points for charges and for discharges.
        interval_s: The length of an interval.
        outline: What to look for.

    Returns:
        The place in ``due`` at which the battery is recognised, or its length; and the new state.
    """
    searched, charges, discharges = state
    for place, now in enumerate(due):
        window = _bridged(dense[: now - origin + 1][-RECENT_INTERVALS:], _BRIDGE_S // interval_s)
        new_charges, new_discharges = count_sightings(window, len(window) - now + searched, outline)
        fading = 0.5 ** (abs(now - searched) * interval_s / _HALF_LIFE_S)
        charges, discharges = fading * charges + new_charges, fading * discharges + new_discharges
        searched = now
        if _is_enough(charges, discharges, outline):
            return place, searched, charges, discharges
    return len(due), searched, charges, discharges


@kernel
def _bridged(watts: np.ndarray, longest_gap: int) -> np.ndarray:
    """Return a copy in which each reading fills up to this many missing rows after it."""
    filled, missing = watts.copy(), 0
    for row in range(1, len(filled)):
        missing = missing + 1 if np.isnan(filled[row]) else 0
        if 0 < missing <= longest_gap:
            filled[row] = filled[row - 1]
    return filled


@kernel
def _is_enough(charges: float, discharges: float, outline: Outline) -> bool:
    """Whether these points show the battery beyond reasonable doubt.

    A charger that is weaker than a heater needs one clean taper, and a stronger one needs two,
    because heaters sometimes taper too. Storage is known by a charge together with a discharge, or
    by two discharges. Its charges alone count only if it is weak and tapers, since they could
    otherwise be a car's or a water heater's.
    """
    is_weak = outline.charge_w < _HEATER_W
    if not outline.discharge_w:
        return charges >= CLEAN_TAPER * (1 if is_weak else 2)
    both_seen = charges >= _STILL_FRESH * ABRUPT_END and discharges >= _STILL_FRESH
    charges_suffice = is_weak and outline.tapers and charges >= CLEAN_TAPER
    return both_seen or discharges >= _DISCHARGES_ALONE or charges_suffice
