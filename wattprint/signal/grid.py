"""Readings on a regular grid."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from wattprint.schemas.records import SECOND_NS

Gridded = tuple[np.ndarray, np.ndarray]
"""The rising numbers of the intervals that have a reading, and the mean watts in each."""

_INTERVALS_S = (60, 120, 300, 600, 900, 1800, 3600)


def to_grid(time_ns: np.ndarray, watts: np.ndarray, interval_s: int) -> Gridded:
    """Average readings over intervals counted from the epoch.

    The order of the readings makes no difference, down to the last bit. A repeated reading counts
    once, and one that is not finite not at all.
    """
    finite = np.isfinite(watts)
    if not finite.all():
        time_ns, watts = time_ns[finite], watts[finite]
    if not len(time_ns):
        return time_ns, watts
    if not (time_ns[1:] > time_ns[:-1]).all():
        order = np.argsort(time_ns, kind="stable")
        time_ns, watts = time_ns[order], watts[order]
        tied = time_ns[1:] == time_ns[:-1]
        rows = np.flatnonzero(np.append(tied, False) | np.append(False, tied))
        watts[rows] = watts[rows][np.lexsort((watts[rows], time_ns[rows]))]
        fresh = np.append(True, ~tied | (watts[1:] != watts[:-1]))
        time_ns, watts = time_ns[fresh], watts[fresh]
    index = time_ns // (interval_s * SECOND_NS)
    starts = np.flatnonzero(np.append(True, index[1:] != index[:-1]))
    return index[starts], np.add.reduceat(watts, starts) / np.diff(starts, append=len(index))


def add_channels(channels: Sequence[Gridded]) -> Gridded:
    """The sum of several circuits, in the intervals where all of them have a reading."""
    index = reduce(np.intersect1d, [channel[0] for channel in channels])
    return index, np.sum([values_at(channel, index) for channel in channels], axis=0)


def values_at(channel: Gridded, index: np.ndarray) -> np.ndarray:
    """A channel's watts in the given intervals, NaN where it has none."""
    known, watts = channel
    if not len(known):
        return np.full(len(index), np.nan)
    rows = np.minimum(np.searchsorted(known, index), len(known) - 1)
    return np.where(known[rows] == index, watts[rows], np.nan)


def usual_spacing_s(time_ns: np.ndarray) -> float:
    """The median time between distinct readings, or 0 if there is only one."""
    steps = np.diff(np.sort(time_ns))
    return float(np.median(steps[steps > 0])) / SECOND_NS if steps.any() else 0.0


def interval_for(spacing_s: float) -> int:
    """The shortest round interval, a minute at least, that readings this far apart fill."""
    return next((s for s in _INTERVALS_S if spacing_s <= 1.05 * s), _INTERVALS_S[-1])
