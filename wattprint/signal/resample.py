"""Cells resampled to rows at each meter's own interval, with a zero-order hold.

A reading holds until the next one, unless the gap is too long for the meter's rhythm. The rhythm is
judged for each UTC day, from the cells of that day and of ``MARGIN_S`` on either side. So a day's
rows depend on nothing else, however the readings were cut into files or messages.
"""

import numpy as np

from wattprint.schemas import PowerReadings
from wattprint.schemas.records import DAY_S
from wattprint.signal.cells import cell_length_s, merge_readings, to_cells
from wattprint.signal.compiled import kernel
from wattprint.signal.grid import Gridded

ROW = np.dtype(
    [
        ("start_s", np.int64),
        ("interval_s", np.int32),
        ("watts", np.float64),
        ("filled", np.bool_),  # whether it has no reading of its own
        ("spread", np.bool_),  # whether a file's reader made it up from a longer span's energy
    ]
)
NO_ROWS = np.empty(0, ROW)

MARGIN_S = 12 * 3600
"""A day's rows depend on readings up to this far outside it. It is also the longest hold."""

_HOUR_S, _ZONE_STEP_S = 3600, 900
_ON_BEAT_SHARE = 0.8
"""A meter is slow and steady if this share of its gaps are whole multiples of the usual gap."""
_FULL_SHARE = 0.95
"""A meter is fast and steady if its readings fill this share of the cells that have any."""
_LONG_GAPS = 5
"""A meter with this many long gaps is taken to report only when its power changes."""
_HOLD_FACTOR = 8
"""Such a meter's readings hold for this many times the shortest of those longest gaps."""
_POLLED_MINUTES = 15
"""A battery whose long gaps are this short is taken to be polled unevenly."""
_QUIET_S = 900
"""An uneven meter that is often quiet for this long may be quiet all night."""
_JITTER_SHARE = 0.03


def resample(cells: np.ndarray, interval_s: int, days: range | None = None) -> np.ndarray:
    """Return the ``ROW`` records of a meter's mains.

    Args:
        cells: ``CELL`` records in order of time, of the length ``cell_length_s(interval_s)``.
        interval_s: The model's interval. A meter that steadily reads less often gets its own, up
            to an hour.
        days: The UTC days whose rows are wanted, counted from the epoch. By default all.
    """
    return _resample(cells, interval_s, days, may_lengthen=True)


def resample_battery(cells: np.ndarray, days: range | None = None) -> np.ndarray:
    """Return a measured battery's ``ROW`` records, which are always a minute long.

    The gaps of a polled meter stay open, since the hazard rules bridge them more carefully: they
    ask for two readings before they believe that power stayed too high.
    """
    return _resample(cells, 60, days, open_gap=_POLLED_MINUTES)


def held_means(time_ns: np.ndarray, watts: np.ndarray, interval_s: int) -> Gridded:
    """Return time-weighted means on exactly this grid, for training and scoring.

    The (n,) readings may be in any order. A steady meter's gaps stay open, so that no model is
    taught or judged by a guess. Those of a meter that reports on change are filled.
    """
    readings = merge_readings([PowerReadings("", time_ns, watts)])
    rows = _resample(to_cells(readings, cell_length_s(interval_s)), interval_s, None)
    return rows["start_s"] // interval_s, rows["watts"].copy()


def _resample(
    cells: np.ndarray,
    interval_s: int,
    days: range | None,
    may_lengthen: bool = False,
    open_gap: int = 0,
) -> np.ndarray:
    """Return the ``ROW`` records of the wanted days.

    With ``may_lengthen``, a slow meter gets longer rows. Without it, all rows have ``interval_s``,
    and gaps are filled only for an uneven meter whose usual long gap is over ``open_gap`` cells.
    """
    cell_s = cell_length_s(interval_s)
    first, stop = (days.start, days.stop) if days else (0, 1 << 30)
    parts = [
        _resample_day(cells, day, cell_s, interval_s // cell_s, may_lengthen, open_gap)
        for day in _days_reached(cells, cell_s)
        if first <= day < stop
    ]
    return join_records(parts, ROW)


def join_records(parts: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Concatenate arrays of records. NumPy's own way is several times slower for small ones."""
    return np.frombuffer(bytearray().join([part.data for part in parts]), dtype)


@kernel
def _days_reached(cells: np.ndarray, cell_s: int) -> list[int]:
    """List the days that may have a row: each cell's, and a neighbour that a hold may reach."""
    days, position = [0][:0], 0
    while position < len(cells):
        day = cells[position].number * cell_s // DAY_S
        stop = np.searchsorted(cells["number"], (day + 1) * DAY_S // cell_s)
        first = (cells[position].number * cell_s - _HOUR_S) // DAY_S
        last = (cells[stop - 1].number * cell_s + MARGIN_S) // DAY_S
        days.extend(range(max(first, days[-1] + 1 if days else 0), last + 1))
        position = stop
    return days


@kernel
def _resample_day(
    cells: np.ndarray, day: int, cell_s: int, shortest: int, may_lengthen: bool, open_gap: int
) -> np.ndarray:
    """Return one day's rows. All lengths in here are counted in cells."""
    per_day, margin = DAY_S // cell_s, MARGIN_S // cell_s
    low = np.searchsorted(cells["number"], day * per_day - margin)
    cells = cells[low : np.searchsorted(cells["number"], (day + 1) * per_day + margin)]
    beat, hold, long_gap = _rhythm(cells, cell_s)
    if may_lengthen:
        length = max(_round_interval(beat, cell_s), shortest)
    else:
        length, beat, hold = shortest, 1, hold if long_gap > open_gap else 1
    first = day * per_day + _zone_offset(cells, length, beat, cell_s)
    spans = _hold_spans(cells["number"], hold, min(beat, margin), margin * may_lengthen)
    watts, is_read, is_spread = _held(cells, spans, first, per_day, cell_s * 1_000_000)

    rows, count = np.empty(per_day // length, ROW), 0
    for start in range(0, per_day, length):
        covered, total_w, read_at = 0, 0.0, -1
        for k in range(start + length - 1, start - 1, -1):
            if not np.isnan(watts[k]):
                covered, total_w = covered + 1, total_w + watts[k]
                read_at = k - start if is_read[k] else read_at
        # A reading just before a row's end is the next row's, stamped a little early.
        is_early = may_lengthen and read_at >= 0.8 * length
        if 2 * covered >= length or (read_at >= 0 and not is_early):
            row = rows[count]
            row.start_s, row.interval_s = (first + start) * cell_s, length * cell_s
            row.watts, row.filled = total_w / covered, read_at < 0
            row.spread = read_at < 0 and is_spread[start : start + length].any()
            count += 1
    return rows[:count]


@kernel
def _rhythm(cells: np.ndarray, cell_s: int) -> tuple[int, int, int]:
    """Return the steady spacing (1 if there is none), the longest gap that a reading holds across,
    and the usual long gap of a meter that reads unevenly (0 for any other)."""
    gaps, count, longest = np.empty(len(cells), np.int64), 0, MARGIN_S // cell_s
    is_fast = _is_fast(cells, cell_s)
    for k in range(1, len(cells)):
        gaps[count] = cells[k].number - cells[k - 1].number
        # When a fast meter stops at any power but 0 W, that is an outage and no part of its rhythm.
        count += gaps[count] > 1 and not (is_fast and cells[k - 1].last_w != 0)
    gaps, total = np.sort(gaps[:count]), len(cells) - 1
    middle = (total - 1) // 2 - (total - count)
    median = gaps[middle] if total >= 2 and middle >= 0 else 1
    if median > 1:
        beats = np.maximum(np.rint(gaps / median), 1)
        on_beat = np.abs(gaps - beats * median) <= _jitter(median)
        if on_beat.sum() >= _ON_BEAT_SHARE * total and (on_beat & (beats == 1)).sum() >= 2:
            return median, min(2 * median + _jitter(median), longest), 0
    long_gap = gaps[-_LONG_GAPS] if count >= _LONG_GAPS else 0
    if count >= 3 and total - count < _ON_BEAT_SHARE * total:
        # Half of the time lies in gaps of this length or more, and not just in a single outage.
        elapsed = np.minimum(gaps, longest).cumsum() + total - count
        long_gap = max(long_gap, min(gaps[np.searchsorted(elapsed, elapsed[-1] // 2)], gaps[-2]))
        if long_gap > max(_QUIET_S // cell_s, 2 * median):
            return 1, longest, long_gap
    elif long_gap <= 2:
        return 1, 2, 0  # One dropped reading is bridged.
    return 1, min(_HOLD_FACTOR * long_gap, longest), long_gap


@kernel
def _is_fast(cells: np.ndarray, cell_s: int) -> bool:
    """Tell whether the readings run from near the start to near the end of almost every cell."""
    is_full = cells["last_us"] - cells["first_us"] >= 0.7 * cell_s * 1_000_000
    return bool(is_full.sum() >= _FULL_SHARE * len(cells))


@kernel
def _jitter(beat: int) -> int:
    """Return by how many cells a gap may differ from a steady meter's spacing."""
    return beat // 10 + (beat >= 5)


@kernel
def _hold_spans(numbers: np.ndarray, hold: int, beat: int, longest_beat: int) -> np.ndarray:
    """Return for how many cells each cell's last reading holds, counting that cell.

    It holds until the next if that is at most ``hold`` away, and otherwise for one beat. Three
    equal gaps in a row of up to ``longest_beat`` hold too, as the meter read less often then.
    """
    spans, alike = np.full(len(numbers), beat), 0
    for k in range(len(numbers) - 1):
        gap = numbers[k + 1] - numbers[k]
        spans[k] = gap if gap <= hold else min(beat, gap)
        is_alike = k > 0 and abs(gap - numbers[k] + numbers[k - 1]) <= _jitter(gap)
        alike = alike + 1 if is_alike and hold < gap <= longest_beat else 0
        for earlier in range(k - 2, k + 1 if alike >= 2 else 0):
            spans[earlier] = numbers[earlier + 1] - numbers[earlier]
    return spans


@kernel
def _round_interval(beat: int, cell_s: int) -> int:
    """Return the longest divisor of an hour that readings this far apart fill."""
    length = min(beat + beat // 10, _HOUR_S // cell_s)
    while _HOUR_S // cell_s % length:
        length -= 1
    return length


@kernel
def _zone_offset(cells: np.ndarray, length: int, beat: int, cell_s: int) -> int:
    """Return how far rows start after the epoch's grid: half an hour for hourly readings in India.

    Zones differ by quarters of an hour, so the phase of most readings is rounded to those.
    """
    step = _ZONE_STEP_S // cell_s
    if length <= step or length % step or beat + beat // 10 < length:
        return 0
    counts = np.bincount((cells["number"] + step // 2) % length // step)
    return int(counts.argmax()) * step if counts.max() >= _ON_BEAT_SHARE * len(cells) else 0


@kernel
def _held(
    cells: np.ndarray, spans: np.ndarray, first: int, count: int, cell_us: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean watts of ``count`` cells from ``first`` on, NaN where nothing holds, which of
    them have a reading, and which rest on one that was made up."""
    is_spread = np.zeros(count, np.bool_)
    watts, is_read = np.full(count, np.nan), np.zeros(count, np.bool_)
    for k in range(len(cells)):
        cell, position = cells[k], cells[k].number - first
        for later in range(max(position + 1, 0), min(position + spans[k], count)):
            watts[later], is_spread[later] = cell.last_w, cell.filled
        if 0 <= position < count:
            watts[position], is_read[position] = cell.mean_w, not cell.filled
            is_spread[position] = cell.filled
            before = cells[k - 1]
            if k and before.number + spans[k - 1] == cell.number and not np.isnan(before.last_w):
                # A meter that reads once a cell, at any second, is not blurred over two cells.
                is_single = before.first_us == before.last_us and cell.first_us == cell.last_us
                if not is_single or abs(cell.first_us - before.first_us) > _JITTER_SHARE * cell_us:
                    watts[position] += (before.last_w - cell.mean_w) * (cell.first_us / cell_us)
    return watts, is_read, is_spread


@kernel
def changed_spans(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return (n, 2) starts and stops, in seconds, of the times where two sets of rows differ."""
    spans, count, old, new = np.empty((len(before) + len(after), 2), np.int64), 0, 0, 0
    while old < len(before) or new < len(after):
        if new == len(after) or (old < len(before) and before[old].start_s <= after[new].start_s):
            row, old = before[old], old + 1
            if (
                new < len(after)
                and row.start_s == after[new].start_s
                and row.interval_s == after[new].interval_s
                and row.watts == after[new].watts
                and row.filled == after[new].filled
                and row.spread == after[new].spread
            ):
                new += 1
                continue
        else:
            row, new = after[new], new + 1
        if count and row.start_s <= spans[count - 1, 1]:
            spans[count - 1, 1] = max(spans[count - 1, 1], row.start_s + row.interval_s)
        else:
            spans[count, 0], spans[count, 1] = row.start_s, row.start_s + row.interval_s
            count += 1
    return spans[:count]


@kernel
def intervals_of(rows: np.ndarray) -> list[int]:
    """Return the interval of the first row, and of each row where the interval changes."""
    lengths_s = rows["interval_s"]
    return [lengths_s[k] for k in range(len(rows)) if not k or lengths_s[k] != lengths_s[k - 1]]


def rows_between(rows: np.ndarray, start_s: int, stop_s: int) -> np.ndarray:
    """Return the rows that start from ``start_s`` up to, but not including, ``stop_s``."""
    return rows[_position(rows, start_s) : _position(rows, stop_s)]


@kernel
def _position(rows: np.ndarray, time_s: int) -> int:
    """NumPy's ``searchsorted`` would first copy the field out of the records."""
    return int(np.searchsorted(rows["start_s"], time_s))
