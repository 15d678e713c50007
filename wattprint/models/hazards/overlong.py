"""The power of a charge that goes on too long, for the rows in ``power/``.

A disaggregator has seen only healthy charges, so it gives the rest of a stuck one to ``other``.
There the tracker's estimate is used, which is the one that the alert rests on.
"""

import math

import numpy as np

from wattprint.models.hazards.tracker import BatteryTracker
from wattprint.schemas.site import Ratings
from wattprint.signal.runs import group_rows, true_runs

_BLOCK_S, _WINDOW_S, _AFTER_S = 1800, 24 * 3600, 3600
"""The rows of each block share a window, which ends ``_AFTER_S`` after the block's start."""
_HIGH_SHARE = 0.6
"""A battery charges at full power above this share of its highest."""
_USUAL_SHARE = 0.8
"""A charge is overlong once it has been at full power for this share of the longest in training."""


def overlong_watts(
    tracker: BatteryTracker, mains: np.ndarray, index: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return the battery's (m,) watts in those rows that belong to an overlong charge, or else 0.

    Args:
        tracker: What the model knows of the battery.
        mains: (n,) finite watts, at the tracker's interval.
        index: (n,) their rising interval numbers.
        rows: (m,) the rising positions to estimate. The other readings are context.
    """
    history, interval_s, watts = tracker.history[0], tracker.interval_s, np.zeros(len(rows))
    high_w = _HIGH_SHARE * history["top_w"][0]
    least_rows = _USUAL_SHARE * 3600 * history["swing_wh"] / history["top_w"][0] / interval_s
    # The search is slow, so it runs only where mains has left room for such a charge.
    room = true_runs(mains > tracker.tables.home_w[0] + high_w)
    room = room[room[:, 1] - room[:, 0] >= least_rows]
    block = math.gcd(max(_BLOCK_S // interval_s, 1), 60)  # A model repeats after 60 intervals.
    for start, stop in room:
        inside = np.arange(*rows.searchsorted([start, stop]))
        for part in group_rows(index[rows[inside]] // block) if len(inside) else ():
            wanted = rows[inside[part]]
            end = index[wanted[0]] // block * block + max(_AFTER_S // interval_s, block)
            low, high = index.searchsorted([end - _WINDOW_S // interval_s, end])
            if min(stop, high) - max(start, low) < least_rows:
                continue
            traced = tracker.trace(mains[low:high], index[low:high], tracker.limits(Ratings()))[0]
            overlong = np.zeros(high - low)
            for first, last in true_runs(traced > high_w):
                overlong[first:last] = traced[first:last] * (last - first >= least_rows)
            watts[inside[part]] = overlong[wanted - low]
    return watts
