"""How often an appliance starts."""

import numpy as np

from wattprint.signal.runs import consecutive_runs

ON_W = 50.0
"""Above this, an appliance is on."""


def rhythm(watts: np.ndarray, index: np.ndarray) -> float:
    """The median number of intervals from one start to the next, never across a gap.

    NaN if the appliance starts too seldom to tell. A small load is on above half its range.
    """
    known = np.isfinite(watts)
    watts, index = watts[known], index[known]
    if not len(watts) or np.ptp(watts) < 10:
        return np.nan
    on = watts > min(ON_W, (watts.min() + watts.max()) / 2)
    spacings = np.concatenate(
        [
            np.diff(np.flatnonzero(on[start + 1 : stop] & ~on[start : stop - 1]))
            for start, stop in consecutive_runs(index)
        ]
    )
    return float(np.median(spacings)) if len(spacings) >= 3 else np.nan
