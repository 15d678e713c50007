"""Statistics of a window of mains, in which the charges of one charger are sought.

The loops are written out, because NumPy's array functions take many seconds to compile.
"""

from typing import NamedTuple

import numpy as np

from wattprint.signal.compiled import kernel

WINDOW_MIN = 30 * 60
"""The length of every window."""
_BRIDGE_MIN = 15
"""A reading holds across a gap of up to this length."""
_FLOOR_RANK = 2
"""The floor is the third lowest of the hourly minimums, since a meter may drop out briefly."""
_NOISE_REACH = 7
_LARGEST_STEP_W, _FACTORS = 3000, 24
"""Steps are clipped to this size, so that the product of this many densities cannot overflow."""


class Window(NamedTuple):
    """Mains on an even grid, with the charger that is sought in it.

    Attributes:
        above: (n,) the watts above the home's floor, with NaN for a gap.
        steps: (n,) each row's change from the one before, or 0 beside a gap.
        noise: (n,) the size of the home's quiet steps around each row, in watts.
        floor_w: The home's standing load.
        minutes: The length of a row.
        top_w: The charger's highest power.
        start_w: The power at which it usually starts.
        start_spread_w: How far that varies.
    """

    above: np.ndarray
    steps: np.ndarray
    noise: np.ndarray
    floor_w: float
    minutes: int
    top_w: float
    start_w: float
    start_spread_w: float


def on_grid(mains: np.ndarray, index: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Return the watts of each interval from ``first`` up to ``stop``, with NaN for a gap."""
    low, high = index.searchsorted([first, stop])
    dense = np.full(stop - first, np.nan)
    dense[index[low:high] - first] = mains[low:high]
    return dense


@kernel
def prepare(mains: np.ndarray, minutes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return the first four fields of a ``Window``, from (n,) watts with NaN for a gap."""
    above, steps, last = mains.copy(), np.zeros(len(mains)), -len(mains)
    for row in range(len(mains)):
        if not np.isnan(mains[row]):
            if (row - last - 1) * minutes <= _BRIDGE_MIN:
                steps[row] = min(max(mains[row] - mains[last], -_LARGEST_STEP_W), _LARGEST_STEP_W)
                for missing in range(last + 1, row):
                    above[missing] = mains[last]
            last = row
    lows, hour = np.full(_FLOOR_RANK + 1, np.inf), max(60 // minutes, 1)
    for first in range(0, len(above), hour):
        low = lowest(above, first, first + hour)
        for rank in range(len(lows)):
            if low < lows[rank]:
                low, lows[rank] = lows[rank], low
    floor_w = lows[-1] if lows[-1] < np.inf else lows[0]
    for row in range(len(above)):
        above[row] -= floor_w
    return above, steps, _noise(steps), floor_w


@kernel
def _noise(steps: np.ndarray) -> np.ndarray:
    """Return the harmonic mean of nearby changes of step, which jumps and tapers hardly raise."""
    inverse, noise = np.ones(len(steps)), np.empty(len(steps))
    for row in range(1, len(steps)):
        inverse[row] = 1 / (1 + abs(steps[row] - steps[row - 1]))
    total, count = 0.0, 0
    for row in range(-_NOISE_REACH, len(steps)):
        if row + _NOISE_REACH < len(steps):
            total, count = total + inverse[row + _NOISE_REACH], count + 1
        if row > _NOISE_REACH:
            total, count = total - inverse[row - _NOISE_REACH - 1], count - 1
        if row >= 0:
            noise[row] = 0.7 * count / total
    return noise


@kernel
def rows_in(window: Window, minutes: float) -> int:
    """Return how many rows make these minutes, and at least one."""
    return max(int(minutes / window.minutes + 0.5), 1)


@kernel
def lowest(watts: np.ndarray, first: int, stop: int) -> float:
    """Return the lowest reading from row ``first`` up to ``stop``, or infinity if there is none."""
    low = np.inf
    for row in range(max(first, 0), min(stop, len(watts))):
        low = watts[row] if watts[row] < low else low
    return low


@kernel
def total_step(window: Window, first: int, stop: int, largest_w: float) -> float:
    """Return the sum of the steps in these rows that are smaller than ``largest_w`` either way."""
    total = 0.0
    for row in range(max(first, 0), min(stop, len(window.steps))):
        total += window.steps[row] if abs(window.steps[row]) < largest_w else 0.0
    return total


@kernel
def jump_w(window: Window, row: int) -> float:
    """Return the step over this row and the next, since a switching falls partway through a row."""
    return window.steps[row] + (window.steps[row + 1] if row + 1 < len(window.steps) else 0.0)


@kernel
def jump_fit(window: Window, row: int, expected_w: float, spread_w: float) -> float:
    """Return the log likelihood ratio that the charger made a jump at this row, against none.

    The home's own steps follow a Cauchy distribution, whose long tails are its switchings.
    """
    seen_w, noise_w = jump_w(window, row), 2 * window.noise[row] + 0.03 * window.top_w
    scale_w = noise_w + spread_w
    with_jump = scale_w / (scale_w**2 + (seen_w - expected_w) ** 2)
    return np.log(with_jump * (noise_w**2 + seen_w**2) / noise_w)


@kernel
def taper_fit(window: Window, knee: int, falls_w: np.ndarray) -> float:
    """Return the log likelihood ratio of these ``taper_falls`` from this row on, against none."""
    stop, fit = min(knee + len(falls_w), len(window.steps)), 0.0
    for first in range(knee, stop, _FACTORS):
        steps, noise = window.steps[first : min(first + _FACTORS, stop)], window.noise[first:]
        falls, with_taper, without = falls_w[first - knee :], 1.0, 1.0
        for row in range(len(steps)):
            scale_w = noise[row] + 0.3 * falls[row]
            with_taper *= scale_w * (noise[row] ** 2 + steps[row] ** 2)
            without *= noise[row] * (scale_w**2 + (steps[row] + falls[row]) ** 2)
        fit += np.log(with_taper / without)
    return fit


@kernel
def taper_falls(window: Window, taper_min: float) -> np.ndarray:
    """Return the watts by which an exponential taper with this time constant falls in each row."""
    falls, decay = np.empty(rows_in(window, 2.3 * taper_min)), np.exp(-window.minutes / taper_min)
    falls[0] = window.top_w * (1 - decay)
    for row in range(1, len(falls)):
        falls[row] = falls[row - 1] * decay
    return falls
