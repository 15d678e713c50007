"""Raw readings reduced to *cells*: one summary for each minute that has a reading.

A cell keeps all that is needed to weight readings by how long they held, so everything after this
step costs the same for a meter that reads every second as for one that reads every minute.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from wattprint.schemas import PowerReadings
from wattprint.signal.compiled import kernel

CELL = np.dtype(
    [
        ("number", np.int64),  # counted from the epoch
        ("first_us", np.int32),  # the times of its first and last reading, from the cell's start
        ("last_us", np.int32),
        ("mean_w", np.float64),  # the time-weighted mean, from its first reading to its end
        ("last_w", np.float64),
        ("filled", np.bool_),  # whether a file's reader made up all of its readings
    ]
)
NO_CELLS = np.empty(0, CELL)

MIGRATED_SOURCE = -1
"""The ``source`` of readings that were worked out from the rows of an earlier results format."""
_MINUTE_NS = 60_000_000_000


def cell_length_s(interval_s: int) -> int:
    """Return the length of the cells for a model's interval: a minute, or a divisor of both."""
    return math.gcd(interval_s, 60)


def merge_readings(blocks: Sequence[PowerReadings]) -> PowerReadings:
    """Join one or more blocks of a meter into one, with rising times.

    Where two readings claim one time, the later to arrive wins: that with the higher ``arrival``,
    or within a block, the later row. But any value wins over NaN, which only ends a hold.
    """
    if len(blocks) > 1:
        blocks = _in_order_of_arrival(blocks)
    time_ns = np.concatenate([block.time_ns for block in blocks])
    watts = np.concatenate([block.mains for block in blocks])
    watts[np.isinf(watts)] = np.nan
    filled, arrival = None, blocks[-1].arrival
    if len(blocks) > 1 and any(isinstance(block.arrival, np.ndarray) for block in blocks):
        arrival = np.concatenate([np.broadcast_to(b.arrival, len(b.time_ns)) for b in blocks])
    if any(block.filled is not None for block in blocks):
        filled = np.concatenate([block.filled_mask for block in blocks])
    merged = PowerReadings(
        blocks[0].meter, time_ns, watts, None, filled, arrival, 0, blocks[0].channel
    )
    if (time_ns[1:] > time_ns[:-1]).all():
        return merged
    order = np.lexsort([np.broadcast_to(arrival, len(watts)), ~np.isnan(watts), time_ns])
    return merged.take(order[np.append(np.diff(time_ns[order]) > 0, True)])


def _in_order_of_arrival(blocks: Sequence[PowerReadings]) -> list[PowerReadings]:
    """Sort blocks by arrival. A migrated mean gives way to any real reading in its minute."""
    # Blocks that arrived together are ordered by their content, so that every run agrees.
    ordered = sorted(
        blocks, key=lambda block: (np.max(block.arrival, initial=0), block.mains[:64].tobytes())
    )
    real = [block for block in ordered if block.source != MIGRATED_SOURCE]
    if not real or len(real) == len(ordered):
        return ordered
    minutes = np.concatenate([block.time_ns // _MINUTE_NS for block in real])
    migrated = [block for block in ordered if block.source == MIGRATED_SOURCE]
    return [block.take(~np.isin(block.time_ns // _MINUTE_NS, minutes)) for block in migrated] + real


def add_legs(legs: Sequence[PowerReadings]) -> PowerReadings:
    """Add up the merged readings of a house's legs, in the minutes where each leg has a reading.

    At each reading of any leg, the others count with their latest, or after a gap with their next.
    """
    minutes = reduce(np.intersect1d, [leg.time_ns // _MINUTE_NS for leg in legs])
    time_ns = reduce(np.union1d, [leg.time_ns for leg in legs])
    time_ns = time_ns[np.isin(time_ns // _MINUTE_NS, minutes)]
    watts = np.zeros(len(time_ns))
    for leg in legs:
        rows = np.searchsorted(leg.time_ns, time_ns, "right") - 1
        rows += (rows < 0) | (time_ns - leg.time_ns[rows] > 2 * _MINUTE_NS)
        watts += leg.mains[rows]
    return PowerReadings(legs[0].meter, time_ns, watts)


def to_cells(readings: PowerReadings, cell_s: int) -> np.ndarray:
    """Return the ``CELL`` records of merged readings, in order of time."""
    if not len(time_ns := readings.time_ns):
        return NO_CELLS
    most = min(len(time_ns), int(time_ns[-1] - time_ns[0]) // (cell_s * 1_000_000_000) + 2)
    cells = np.empty(most, CELL)
    count = _summarise(time_ns, readings.mains, readings.filled_mask, cell_s * 1_000_000, cells)
    return cells[:count]


@kernel
def _summarise(
    time_ns: np.ndarray, watts: np.ndarray, filled: np.ndarray, cell_us: int, cells: np.ndarray
) -> int:
    count = first = 0
    while first < len(time_ns):
        cell = cells[count]
        cell.number = time_ns[first] // 1000 // cell_us
        start_us = cell.number * cell_us
        stop = first + 1
        while stop < len(time_ns) and time_ns[stop] // 1000 - start_us < cell_us:
            stop += 1
        # NaN counts only in a cell that has nothing else.
        while first < stop - 1 and np.isnan(watts[first]):
            first += 1
        cell.first_us = cell.last_us = time_ns[first] // 1000 - start_us
        # Summing the steps keeps the mean of a constant load exact.
        steps, previous_w, cell.filled = 0.0, watts[first], True
        for row in range(first, stop):
            if not np.isnan(watts[row]):
                cell.last_us, cell.filled = (
                    time_ns[row] // 1000 - start_us,
                    cell.filled and filled[row],
                )
                steps += (watts[row] - previous_w) * (cell_us - cell.last_us)
                previous_w = watts[row]
        cell.mean_w, cell.last_w = watts[first] + steps / (cell_us - cell.first_us), previous_w
        count, first = count + 1, stop
    return count
