"""Evening out loads that fire in bursts of whole cycles, as hobs, printers and thermostats do.

Such a load would look like a switching every few cycles, and hide the real ones. So its repeating
pattern is found and subtracted, which leaves its mean power.
"""

import numpy as np

from wattprint.signal.compiled import kernel

_LONGEST_PERIOD = 12
_PERIODS = range(4, _LONGEST_PERIOD + 1)
"""The periods that are tried, in cycles. Those of 2 and 3 are found as 4 and 6."""
_LEAST_W = 30.0
"""A smaller change between cycles is not taken for a burst."""
_REPEAT_SHARE = 0.06
"""A cycle repeats the one a period before if they differ by less than this share of the burst."""
_LEAST_REPEATS = 12
_LONGEST_BRIDGE = 40
"""A pattern is carried on through a transient of up to this many cycles, if it returns after."""


def burst_pattern(measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the part of each cycle's measures that bursts explain.

    Args:
        measures: (rows, cycles), with the watts in the first row.

    Returns:
        (rows, cycles) values with a mean of zero over each period, and (cycles,) that period.
        Both are zero where nothing bursts.
    """
    pattern, periods = np.zeros_like(measures), np.zeros(measures.shape[1], int)
    if _has_many_edges(measures[0]):
        for period in _PERIODS:
            _add_pattern(measures - pattern, period, pattern)
            periods[(periods == 0) & (pattern[0] != 0)] = period
    return pattern, periods


@kernel
def _has_many_edges(watts: np.ndarray) -> bool:
    """Whether five large changes come within three of the longest periods, as in any burst."""
    edges = np.flatnonzero(np.abs(np.diff(watts)) > _LEAST_W)
    return len(edges) > 4 and int((edges[4:] - edges[:-4]).min()) <= 3 * _LONGEST_PERIOD


@kernel
def _add_pattern(measures: np.ndarray, period: int, pattern: np.ndarray) -> None:
    """Find the runs in which the watts keep repeating, and add their patterns."""
    watts, count = measures[0], measures.shape[1]
    repeated, last_stop, last_edge = 0, 0, -period
    for cycle in range(1, count + 1):
        repeats = False
        if cycle < count:
            if abs(watts[cycle] - watts[cycle - 1]) > _LEAST_W:
                last_edge = cycle
            if cycle >= period and cycle - last_edge < period:
                recent = watts[cycle - period + 1 : cycle + 1]
                swing = recent.max() - recent.min()
                change = abs(watts[cycle] - watts[cycle - period])
                repeats = swing > _LEAST_W and change < _REPEAT_SHARE * swing
        if repeats:
            repeated += 1
            continue
        if repeated >= max(period + period // 2, _LEAST_REPEATS):
            start = max(cycle - repeated - period, last_stop)
            _fill_run(measures, start, cycle, period, pattern)
            if last_stop and start - last_stop <= _LONGEST_BRIDGE:
                _bridge(last_stop, start, period, pattern)
            last_stop = cycle
        repeated = 0


@kernel
def _fill_run(
    measures: np.ndarray, start: int, stop: int, period: int, pattern: np.ndarray
) -> None:
    """Take each cycle's pattern as the median over five periods, so that small steps stay sharp."""
    swings, taps = np.empty(stop - start), np.empty(5)
    for row in range(len(measures)):
        for cycle in range(start, stop):
            first = min(max(cycle - period // 2, start), stop - period)
            swings[cycle - start] = (
                measures[row, cycle] - measures[row, first : first + period].mean()
            )
        for position in range(stop - start):
            found = 0
            for other in range(position - 2 * period, position + 2 * period + 1, period):
                if 0 <= other < stop - start:
                    taps[found], found = swings[other], found + 1
            pattern[row, start + position] += np.median(taps[:found])


@kernel
def _bridge(start: int, stop: int, period: int, pattern: np.ndarray) -> None:
    """Carry the pattern before ``start`` on to ``stop``, if the pattern from there is the same."""
    earlier = pattern[:, start - period : start]
    mismatch = 0.0
    for cycle in range(stop, stop + period):
        mismatch = max(mismatch, abs(pattern[0, cycle] - earlier[0, (cycle - start) % period]))
    if mismatch < 0.2 * np.abs(earlier[0]).max():
        for cycle in range(start, stop):
            for row in range(len(pattern)):
                pattern[row, cycle] = earlier[row, (cycle - start) % period]
