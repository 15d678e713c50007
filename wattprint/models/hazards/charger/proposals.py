"""Proposing the stretches of a window that may be charges.

While a charger is at full power, mains stays above the home's floor by about that power. So each
such *plateau* is searched for its likeliest starts and ends, and these are paired.
"""

from typing import Any

import numpy as np

from wattprint.models.hazards.charger.window import (
    Window,
    jump_fit,
    jump_w,
    lowest,
    rows_in,
    taper_falls,
    taper_fit,
    total_step,
)
from wattprint.signal.compiled import kernel

TAPERED, UNPLUGGED, RUNNING, STALLED = range(4)
"""How a charge ends: in a taper, at once, not within the window, or in a taper that stalls."""
TAPERS_MIN = np.array([8.0, 14, 24, 42, 75])
"""The time constants of the tapers that are tried."""
TAPER_LENGTH = 2.6
"""A taper is cut off after this many time constants."""

PROPOSAL = np.dtype(
    [
        ("ending", np.int64),
        ("start", np.int64),  # The row at which the charger is switched on.
        ("knee", np.int64),  # The row at which its full power ends.
        ("stop", np.int64),  # The first row after the charge.
        ("taper_min", np.float64),  # The time constant of the taper that fits best at the knee.
        ("stall_w", np.float64),
        # The plateau, and the evidence in it:
        ("plateau_start", np.int64),
        ("plateau_stop", np.int64),
        ("start_score", np.float64),
        ("rival_start", np.float64),  # The best score of any other start for this end.
        ("taper_fit", np.float64),
        ("rival_taper", np.float64),  # The best fit of a taper elsewhere after the start.
        ("inner_taper", np.float64),  # The same, before the knee only.
        ("inner_drop", np.float64),  # The best score of an unplugging before the knee.
    ]
)

_PLATEAU_SHARE, _STALL_SHARE = 0.55, 0.14
"""The least shares of the charger's highest power by which mains must stay above the floor."""
_SHORTEST_MIN, _LONGEST_BULK_MIN, _SHORTEST_STALL_MIN = 25, 540, 150
_KNEE_EVERY_MIN = 3
_STARTS, _TAPERS, _DROPS = 3, 2, 3
"""How many starts each end is paired with, and how many ends of two kinds a plateau gets."""
_HOPELESS = 4
"""A start is dropped if its score lies this far below the best one's."""
_MOST_PROPOSALS = 1024
_NONE = -1e9


@kernel
def propose(window: Window, first: int, stop: int, least_rows: int) -> np.ndarray:
    """Return the ``PROPOSAL`` records that overlap some rows, and have at least ``least_rows``."""
    proposals, count, start = np.empty(_MOST_PROPOSALS, PROPOSAL), 0, 0
    taper_end = rows_in(window, TAPERS_MIN[-1])  # The last of a taper is too low to show.
    while start < stop:
        end = _first_below(window, start, _PLATEAU_SHARE)
        if end - start >= rows_in(window, _SHORTEST_MIN):
            tail = _first_below(window, end, _STALL_SHARE)
            if tail + taper_end > first and tail + 2 - start >= least_rows:
                wanted = first, stop, least_rows
                count = _search_plateau(window, start, end, wanted, proposals, count)
        start = end + 1
    return proposals[:count].copy()


@kernel
def charge_watts(proposal: Any, top_w: float, start_w: float, minutes: int) -> np.ndarray:
    """Return the charger's watts (stop - start,) in each row of a proposal."""
    watts, bulk = np.empty(proposal.stop - proposal.start), proposal.knee - proposal.start
    rise = min(bulk, max(300 // minutes, 1))
    for row in range(len(watts)):
        if row < bulk:
            watts[row] = start_w + (top_w - start_w) * min(row / rise, 1)
        else:
            taper_w = top_w * np.exp(-(row - bulk + 0.5) * minutes / proposal.taper_min)
            watts[row] = max(taper_w, proposal.stall_w)
    watts[0] /= 2
    return watts


@kernel
def _first_below(window: Window, row: int, share: float) -> int:
    """Return the first row from this one on that is in a gap, or below a share of the top power."""
    while row < len(window.above) and window.above[row] >= share * window.top_w:
        row += 1
    return row


@kernel
def _search_plateau(
    window: Window,
    start: int,
    end: int,
    wanted: tuple[int, int, int],
    proposals: np.ndarray,
    count: int,
) -> int:
    """Add a plateau's proposals to the ``count`` that are there, and return the new count."""
    first, stop, least_rows = wanted
    low, high = max(start - 1, 0), min(end + 1, len(window.above))
    starts, drops, tapers, tapers_min, falls = _score_rows(window, low, high)
    shortest, apart = rows_in(window, _SHORTEST_MIN), rows_in(window, 30)
    ends = [(RUNNING, end)] if end == len(window.above) else [(UNPLUGGED, end - 1)]
    for row in _peaks(drops, shortest, len(drops), _DROPS, 2):
        if drops[row] > 1.5 and abs(low + row - end + 1) > 1:
            ends.append((UNPLUGGED, low + row))
    knees = _peaks(tapers, shortest, len(tapers), _TAPERS, apart)
    for row in _peaks(falls, shortest, len(falls), 1, apart):
        if not knees or abs(row - knees[0]) > apart // 2:
            knees.append(row)
    for row in knees:
        if tapers[row] > 0 or falls[row] > 0.25 * window.top_w:
            ends.append((TAPERED, low + row))
            ends.append((STALLED, low + row))

    for ending, knee in ends:
        at = min(knee, high - 1) - low
        last, stall_w = _last_row(window, ending, knee, tapers_min[at])
        if last <= first or (ending == STALLED and not stall_w):
            continue
        earliest = at - rows_in(window, _LONGEST_BULK_MIN) if ending in (TAPERED, STALLED) else 0
        best = _peaks(starts, max(earliest, 0), at - shortest + 1, _STARTS, 3)
        for rank, row in enumerate(best):
            is_wanted = low + row < stop and last - low - row >= least_rows
            if (
                not is_wanted
                or count == len(proposals)
                or starts[row] < starts[best[0]] - _HOPELESS
            ):
                continue
            proposal, count = proposals[count], count + 1
            proposal.ending, proposal.start, proposal.knee = ending, low + row, knee
            proposal.stop, proposal.taper_min, proposal.stall_w = last, tapers_min[at], stall_w
            proposal.plateau_start, proposal.plateau_stop = start, end
            proposal.start_score, proposal.taper_fit = starts[row], tapers[at]
            proposal.rival_start = starts[best[int(rank == 0)]] if len(best) > 1 else -10
            proposal.inner_taper = _highest(tapers, row + shortest, at - apart)
            later = _highest(tapers, at + apart, len(tapers))
            proposal.rival_taper = max(proposal.inner_taper, later)
            proposal.inner_drop = _highest(drops, row + 2, at - 2)
    return count


@kernel
def _score_rows(window: Window, low: int, high: int) -> np.ndarray:
    """Score each of a plateau's rows as a start, an unplugging and a knee.

    Returns:
        (5, high - low) the scores as a start and as an unplugging, the fit of the best taper and
        its time constant, and the watts by which mains then falls in steps of moderate size.
    """
    scores, top_w = np.empty((5, high - low)), window.top_w
    reach, every = rows_in(window, 30), rows_in(window, _KNEE_EVERY_MIN)
    falls_w = [taper_falls(window, taper_min) for taper_min in TAPERS_MIN]
    for row in range(low, high):
        at, jump = row - low, jump_w(window, row)
        scores[0, at] = scores[1, at] = _NONE
        if abs(jump) > 0.3 * top_w or at < 2:
            before = lowest(window.above, row - reach, row)
            lift = (lowest(window.above, row + 1, row + 1 + reach) - before) / top_w
            lift = lift if abs(lift) < np.inf else 0.0
            fit = jump_fit(window, row, window.start_w, window.start_spread_w)
            scores[0, at] = fit + 3 * min(max(lift, -1), 0.8) + 1e-3 * (window.steps[row] > 0)
            scores[1, at] = jump_fit(window, row, -0.96 * top_w, 0.04 * top_w)
        if at % every:
            for kind in range(2, 5):
                scores[kind, at] = scores[kind, at - 1]
            continue
        scores[2, at] = _NONE
        for kind, taper_min in enumerate(TAPERS_MIN):
            fit = taper_fit(window, row, falls_w[kind])
            if fit > scores[2, at]:
                scores[2, at], scores[3, at] = fit, taper_min
        gentle_w = min(0.45 * window.minutes**0.25, 0.8) * top_w
        near_w = total_step(window, row, row + rows_in(window, 10), gentle_w)
        scores[4, at] = -0.2 * near_w - 0.8 * total_step(window, row, row + 2 * reach, gentle_w)
    return scores


@kernel
def _last_row(window: Window, ending: int, knee: int, taper_min: float) -> tuple[int, float]:
    """Return the first row after a charge, and the watts at which it stalls or else 0."""
    if ending == STALLED:
        stop, settled = _first_below(window, knee, _STALL_SHARE), knee + rows_in(window, 60)
        if stop - knee < rows_in(window, _SHORTEST_STALL_MIN):
            return stop, 0.0
        return stop, min(lowest(window.above, settled, stop - 1), 0.8 * window.top_w)
    length = rows_in(window, TAPER_LENGTH * taper_min) if ending == TAPERED else 0
    return min(knee + length, len(window.above)), 0.0


@kernel
def _peaks(scores: np.ndarray, first: int, stop: int, count: int, apart: int) -> list[int]:
    """Return up to ``count`` of these rows, highest score first, that lie ``apart`` or further."""
    found = [0][:0]
    for _ in range(count):
        best, highest = -1, _NONE
        for row in range(first, stop):
            if scores[row] > highest:
                is_free = True
                for other in found:
                    is_free &= abs(row - other) >= apart
                if is_free:
                    best, highest = row, scores[row]
        if best >= 0:
            found.append(best)
    return found


@kernel
def _highest(scores: np.ndarray, first: int, stop: int) -> float:
    """Return the highest score in these rows, and at least -10."""
    high = -10.0
    for row in range(first, stop):
        high = max(high, scores[row])
    return high
