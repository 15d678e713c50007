"""The time that each meter's rows cover, and the gaps between them."""

from dataclasses import dataclass

import numpy as np

from wattprint.report.page.keys import make_keys, run_starts, split_keys
from wattprint.report.page.readings import Readings
from wattprint.schemas.records import DAY_S, OTHER

BREAK_S = 365 * DAY_S
"""A longer gap is taken for a wrong clock: it is listed, but does not count as missing time."""

_FINE_S = 60
"""Most appliances can be told apart only in intervals of up to this length."""


@dataclass(frozen=True)
class Coverage:
    """How much of each meter's time has rows. All times are in seconds.

    The arrays are indexed by the meter's number, except for the last two. A meter with no rows has
    zeros.

    Attributes:
        shortest_s, longest_s: The range of the meter's intervals.
        start_s, stop_s: The Unix times at which its rows begin and end.
        covered_s: The time that has rows.
        filled_s: The part of that time which has no readings of its own.
        unestimated_s: The part that was too coarse for the model, and so has only ``other``.
        coarse_s: The part that has appliances, but in intervals of over a minute.
        missing_s: The time in its gaps.
        gaps: The number of its gaps.
        gap_start_s, gap_length_s: The gaps of all meters, in order of meter and time.
    """

    shortest_s: np.ndarray
    longest_s: np.ndarray
    start_s: np.ndarray
    stop_s: np.ndarray
    covered_s: np.ndarray
    filled_s: np.ndarray
    unestimated_s: np.ndarray
    coarse_s: np.ndarray
    missing_s: np.ndarray
    gaps: np.ndarray
    gap_start_s: np.ndarray
    gap_length_s: np.ndarray

    def longest_gaps(self, meter: int, most: int) -> list[list[int]]:
        """Return the start and the length of up to ``most`` of a meter's gaps, longest first."""
        first = int(self.gaps[:meter].sum())
        lengths_s = self.gap_length_s[first : first + self.gaps[meter]]
        rows = first + np.argsort(-lengths_s, kind="stable")[:most]
        return np.column_stack([self.gap_start_s[rows], self.gap_length_s[rows]]).tolist()


class Stretches:
    """Gathers the unbroken stretches of readings, from which ``coverage`` finds the gaps."""

    def __init__(self) -> None:
        self._parts = [np.empty((5, 0), np.int64)]
        """Each column is a stretch: the keys of its start and stop, its interval, its filled
        seconds, and whether it has appliances."""

    def add(self, readings: Readings, interval_s: np.ndarray) -> None:
        """Take a block of readings, with the (n,) interval at which their meters are read."""
        keys, stops = readings.keys, readings.keys + readings.length_s
        is_break = (keys[1:] != stops[:-1]) | (interval_s[1:] != interval_s[:-1])
        firsts = np.flatnonzero(np.append(True, is_break))
        lasts = np.append(firsts[1:], len(keys)) - 1
        filled_s = np.add.reduceat(readings.filled_s, firsts)
        is_estimated = np.full(len(firsts), readings.names != (OTHER,))
        self._parts.append(
            np.stack([keys[firsts], stops[lasts], interval_s[firsts], filled_s, is_estimated])
        )

    def coverage(self, expected_s: np.ndarray) -> Coverage:
        """Join the stretches of each meter.

        Args:
            expected_s: (2, meters) the Unix times from which and up to which each meter should have
                rows, or 0. If its rows begin later or end earlier, the rest is a gap.
        """
        stretches = np.concatenate(self._parts, axis=1)
        stretches = np.concatenate([stretches, _empty_stretches(stretches, expected_s)], axis=1)
        stretches = stretches[:, np.argsort(stretches[0], kind="stable")]
        start, stop, interval_s, filled_s, is_estimated = stretches
        meter, start_s = split_keys(start)
        firsts = run_starts(meter)

        def by_meter(reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
            result = np.zeros(expected_s.shape[1], np.int64)
            result[meter[firsts]] = reduce.reduceat(values, firsts)
            return result

        # Stretches overlap where hourly rows from half past give way to shorter rows.
        reached = np.maximum.accumulate(stop)
        new_s = reached - np.maximum(start, np.append(start[:1], reached[:-1]))
        is_last = np.diff(meter, append=-1) != 0
        gap_s = np.maximum(np.where(is_last, stop, np.roll(start, -1)) - reached, 0)
        reached_s = split_keys(reached)[1]
        return Coverage(
            shortest_s=by_meter(np.minimum, np.where(interval_s, interval_s, BREAK_S)),
            longest_s=by_meter(np.maximum, interval_s),
            start_s=by_meter(np.minimum, start_s),
            stop_s=by_meter(np.maximum, reached_s),
            covered_s=by_meter(np.add, new_s),
            filled_s=by_meter(np.add, filled_s),
            unestimated_s=by_meter(np.add, new_s * (1 - is_estimated)),
            coarse_s=by_meter(np.add, new_s * is_estimated * (interval_s > _FINE_S)),
            missing_s=by_meter(np.add, gap_s * (gap_s <= BREAK_S)),
            gaps=by_meter(np.add, np.sign(gap_s)),
            gap_start_s=reached_s[gap_s > 0],
            gap_length_s=gap_s[gap_s > 0],
        )


def _empty_stretches(stretches: np.ndarray, expected_s: np.ndarray) -> np.ndarray:
    """Return a stretch of no length at each expected end that lies beyond its meter's rows."""
    (meter, start_s), stop_s = split_keys(stretches[0]), split_keys(stretches[1])[1]
    # An end is beyond the rows if none of the meter's stretches reaches it.
    is_beyond = (expected_s > 0) & (np.bincount(meter, minlength=expected_s.shape[1]) > 0)
    is_beyond[0, meter[start_s <= expected_s[0, meter]]] = False
    is_beyond[1, meter[stop_s >= expected_s[1, meter]]] = False
    empty = np.zeros((len(stretches), np.count_nonzero(is_beyond)), np.int64)
    empty[:2] = make_keys(np.nonzero(is_beyond)[1], expected_s[is_beyond])
    return empty
