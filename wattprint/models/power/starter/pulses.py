"""Edge detection: finding the loads that show as a step up and a matching step down."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from wattprint.schemas.inventory import LONGEST_USE_MIN, NamedLoad
from wattprint.schemas.trust import Skill, Trust

_SAME_POWER, _SAME_STEP = 0.15, 0.2
_FALLEN = 0.7
_SHORTEST, _LONGEST = 0.5, 1.8
_LENGTH_SPREAD, _MOST_MISFIT = 0.3, 2
"""The misfits of both steps and of the length, each in units of its spread, may add up to this."""
_AROUND_S, _LEAST_ROOM = 1800, 0.92
_SKILL_BY_SIZE = (800, 0.92, 0.71), (200, 0.73, 0.61), (0, 0.41, 0.47)
"""From these watts up, the shares right and found. ``benchmarks.starter`` measures them."""


class Edges:
    """The steps of mains, which are paired to find a load's uses.

    A load that switches within an interval shows in two readings. Its whole step is assigned to the
    reading that shows the larger part.

    Parameters
    ----------
    mains, index : (n,) arrays
        The watts and their interval numbers.
    interval_s : int
    bridge : int
        The longest gap, in intervals, that a use may continue across.
    """

    def __init__(self, mains: np.ndarray, index: np.ndarray, interval_s: int, bridge: int) -> None:
        self.mains, self.index, self.interval_s, self.bridge = mains, index, interval_s, bridge
        steps = np.r_[0, 0, np.diff(mains) * (np.diff(index) == 1), 0]
        sign = np.sign(steps[1:-1])
        before, now, after = steps[:-2] * sign, steps[1:-1] * sign, steps[2:] * sign
        largest = (now >= before) & (now > after)
        self.watts = sign * largest * (now + np.maximum(np.maximum(before, after), 0))

    def pulses(self, min_w: float) -> Iterator[tuple[int, int, float]]:
        """Yield the start row, stop row and watts of each pulse of at least ``min_w`` watts."""
        for start in np.flatnonzero(self.watts >= min_w).tolist():
            stop, ending = self._end(start, LONGEST_USE_MIN * 60 // self.interval_s)
            if ending == "matched":
                yield start, stop, (self.watts[start] - self.watts[stop]) / 2

    def follow(self, load: NamedLoad) -> np.ndarray:
        """Return the (n,) watts of a load that the user has described.

        A use is a step up and a step down of the load's size, about its minutes apart, between
        which mains always has room for it. Of several steps down, the one that fits best is taken.
        A row depends on the readings up to ``reach`` intervals from it, on both sides.
        """
        watts, usual = np.zeros(len(self.mains)), load.minutes * 60 / self.interval_s
        misfit = np.abs(np.abs(self.watts) / load.watts - 1)
        fits = misfit <= _SAME_POWER
        stops = np.flatnonzero(fits & (self.watts < 0))
        for start in np.flatnonzero(fits & (self.watts > 0)).tolist():
            lengths = (self.index[stops] - self.index[start]) / usual
            best = None
            for stop in stops[(lengths >= _SHORTEST) & (lengths <= _LONGEST)].tolist():
                length = (self.index[stop] - self.index[start]) / usual
                cost = (misfit[start] + misfit[stop]) / _SAME_POWER + abs(
                    math.log(length)
                ) / _LENGTH_SPREAD
                if cost <= _MOST_MISFIT and self._has_room(start, stop, load.watts):
                    best = min(best or (cost, stop), (cost, stop))
            if best:
                watts[start : best[1]] = load.watts
        return watts

    def _has_room(self, start: int, stop: int, watts: float) -> bool:
        """Return whether mains stays this far above its lowest level just before or after."""
        if np.diff(self.index[start : stop + 1]).max() > self.bridge:
            return False
        around = max(_AROUND_S // self.interval_s, 2)
        low, high = self.index.searchsorted([self.index[start] - around, self.index[stop] + around])
        inside = self.mains[start + 1 : max(stop - 1, start + 2)]
        return bool(inside.min() - self.mains[low:high].min() >= _LEAST_ROOM * watts)

    def _end(self, start: int, longest: int) -> tuple[int, Literal["matched", "fallen", ""]]:
        """Return the first row at which the load that rose at ``start`` is off, and the reason.

        The reason is "matched" if mains falls by as much as it rose, and "fallen" if mains gets too
        low to contain the load. It is empty if the readings or ``longest`` intervals run out first.
        """
        size, last = self.watts[start], self.index[start] + longest
        later = np.arange(start + 1, np.searchsorted(self.index, last, "right"))
        matched = abs(self.watts[later] / size + 1) <= _SAME_STEP
        top = start + np.count_nonzero(self.index[later[:1]] == self.index[start] + 1)
        risen = max(self.mains[start], self.mains[top])
        fallen = self.mains[later] < risen - _FALLEN * size
        broken = self.index[later] - self.index[later - 1] > self.bridge
        if not (over := matched | fallen | broken).any():
            return start + 1 + len(later), ""
        first = int(over.argmax())
        return start + 1 + first, "" if broken[first] else "matched" if matched[first] else "fallen"


def reach(load: NamedLoad, interval_s: int) -> int:
    """Return how many intervals before and after a row decide whether the load is running."""
    return math.ceil((_LONGEST * load.minutes * 60 + _AROUND_S) / interval_s) + 3


def named_load_trust(name: str, load: NamedLoad) -> Trust:
    """Return how far to trust a named load, which depends mostly on its size."""
    _, right, found = next(row for row in _SKILL_BY_SIZE if load.watts >= row[0])
    return Trust(name, Skill(right, found, 0, right), f"steps of {load.watts:g} W")
