"""One channel of a live meter, such as its mains: recent readings, and the rows they owe."""

from array import array
from collections.abc import Callable

import msgspec
import numpy as np

from wattprint.history.windows import Sampling
from wattprint.schemas import PowerReadings, Reject
from wattprint.schemas.records import BATTERY, DAY_S, END_S, MAINS, Channel
from wattprint.signal.cells import merge_readings, to_cells
from wattprint.signal.resample import MARGIN_S, NO_ROWS
from wattprint.streaming.cache import CellCache
from wattprint.streaming.screening import as_table, flattened, screen, to_ns

_ALL_DAYS = END_S // DAY_S


class LiveChannel(msgspec.Struct, array_like=True, gc=False):
    """Times are Unix seconds, and each array of readings is flat, with ``WIDTH`` numbers for each.

    A reading goes from ``incoming`` to ``unsaved``, and also to either ``open`` or ``late``.

    Attributes:
        incoming: The readings that have not been looked at yet.
        neighbours: The last few that have, by which a suspect one is judged.
        unsaved: The readings that the results folder lacks.
        open: All readings from ``open_from_s`` on. A new one can be merged with them in memory,
            unless it lies after ``open_until_s``, where the folder has more.
        late: The readings that lie outside that time, and wait for a repair.
        clock_s: The time that the meter has reached.
        due_s: A reading from this time on brings new rows. Earlier ones can wait in ``incoming``.
        unmerged_from_s: The time of the earliest open reading that is not in the cache yet.
        stale_from_s, stale_until_s: The rows that start in this time have yet to be given.
        first_day: The first UTC day whose rows can be worked out from the cache.
        interval_s: The length of the latest row.
        last_seen_s: When the last reading came, by the step's clock.
        is_flushed: Whether all rows have been given since then.
        arrival_us: The arrival of the last reading that was screened.
    """

    name: Channel
    incoming: array = msgspec.field(default_factory=flattened)
    neighbours: array = msgspec.field(default_factory=flattened)
    unsaved: array = msgspec.field(default_factory=flattened)
    open: array = msgspec.field(default_factory=flattened)
    late: array = msgspec.field(default_factory=flattened)
    cache: CellCache = msgspec.field(default_factory=CellCache)
    open_from_s: int = END_S
    open_until_s: int = END_S
    clock_s: float = 0
    due_s: float = 0
    unmerged_from_s: float = END_S
    stale_from_s: int = END_S
    stale_until_s: int = 0
    first_day: int = 0
    interval_s: int = 60
    last_seen_s: float = 0
    is_flushed: bool = True
    arrival_us: float = 0

    @property
    def has_later_readings(self) -> bool:
        """Whether the folder has readings after the clock, such as from a clock that was ahead."""
        return self.open_until_s < END_S

    def accept(self, meter: str, flush: bool = False) -> list[Reject]:
        """Screen the incoming readings, and sort the good ones into open and late."""
        if not self.incoming:
            return []
        readings, rejects = screen(
            meter, self.name, self.incoming, self.neighbours, self.open, flush
        )
        if len(readings):
            # Arrivals are made to rise, as a meter's messages count in the order of its partition.
            steps = np.arange(len(readings))
            rising = np.maximum.accumulate(np.maximum(readings[:, 2] - steps, self.arrival_us + 1))
            readings[:, 2] = rising + steps
            self.arrival_us = float(readings[-1, 2])
        self.unsaved.frombytes(readings.tobytes())
        self.is_flushed = False
        self.admit(readings)
        return rejects

    def admit(self, readings: np.ndarray) -> None:
        """Sort (n, 3) good readings into open and late."""
        if not len(times := readings[:, 0]):
            return
        first_s, last_s = float(times.min()), float(times.max())
        if self.late or first_s < self.open_from_s or last_s >= self.open_until_s:
            self.late.frombytes(readings.tobytes())
        else:
            self.open.frombytes(readings.tobytes())
            self.clock_s = max(self.clock_s, last_s)
            self.unmerged_from_s = min(self.unmerged_from_s, first_s)

    def rows(self, resample: Callable[..., np.ndarray]) -> np.ndarray:
        """Return the ``ROW`` records of the cached days, by one of ``Sampling``'s methods."""
        cells, days = self.cache.cells, range(self.first_day, _ALL_DAYS)
        return resample(cells, self.name, days) if len(cells) else NO_ROWS

    def merge(self, sampling: Sampling) -> None:
        """Bring the cache up to date with the open readings."""
        if self.unmerged_from_s < END_S:
            readings, cell_s = as_table(self.open), sampling.cell_s(self.name)
            readings = readings[readings[:, 0] >= self.unmerged_from_s // cell_s * cell_s]
            self.cache.put(to_cells(merge_readings([self.block("", readings)]), cell_s))
            self.unmerged_from_s = END_S

    def mark_stale(self, first_s: int, last_s: int, context_s: tuple[int, int]) -> None:
        """Mark the rows of this time as stale, with those whose context holds one of them."""
        self.stale_from_s = min(self.stale_from_s, max(first_s - context_s[1], 0))
        self.stale_until_s = max(self.stale_until_s, last_s + context_s[0])

    def closed_until_s(self, sampling: Sampling, wait_s: float) -> int:
        """Return the time before which no more readings are expected."""
        cell_s = sampling.cell_s(self.name)
        return max(int((self.clock_s - wait_s) // cell_s) * cell_s, 0)

    def final_until_s(self, sampling: Sampling, wait_s: float) -> int:
        """Return the time before which rows start that are closed, with all of their context."""
        after_s = sampling.context_s(self.interval_s)[1] if self.name == MAINS else 0
        extra_s = self.interval_s - sampling.cell_s(self.name)
        return max(self.closed_until_s(sampling, wait_s) - after_s - extra_s, 0)

    def covers(self, start_s: int, stop_s: int, sampling: Sampling) -> bool:
        """Return whether the cache gives the true rows of this time."""
        return self.is_exact_from(start_s, sampling) and stop_s <= self.open_until_s

    def is_exact_from(self, time_s: int, sampling: Sampling) -> bool:
        """Return whether the cache gives the true rows from this time on."""
        return max(time_s, 0) >= self.cache.exact_from * sampling.cell_s(self.name)

    def move_on(self, sampling: Sampling, wait_s: float, needed_from_s: int) -> None:
        """Let go of what neither a reading in order nor the rows from ``needed_from_s`` on need."""
        cell_s, closed_s = sampling.cell_s(self.name), self.closed_until_s(sampling, wait_s)
        self.due_s = 0 if self.is_flushed else min(closed_s + cell_s + wait_s, self.open_until_s)
        if self.name == BATTERY:  # Its alerts are due as soon as a cell has ended.
            self.due_s = min(self.due_s, self.closed_until_s(sampling, 0) + cell_s)
        if closed_s > self.open_from_s:
            readings = as_table(self.open)
            self.open, self.open_from_s = flattened(readings[readings[:, 0] >= closed_s]), closed_s
        cache = self.cache
        if len(cache.cells) and cache.cells[0]["number"] < needed_from_s // cell_s:
            cache.exact_from = max(cache.exact_from, needed_from_s // cell_s)
            self.first_day = max(self.first_day, min(needed_from_s, closed_s - MARGIN_S) // DAY_S)
            cache.drop_before((self.first_day * DAY_S - MARGIN_S) // cell_s)

    def block(self, meter: str, readings: np.ndarray) -> PowerReadings:
        """Return (n, 3) readings of this channel as a block."""
        arrival = readings[:, 2].astype(np.int64) * 1000
        time_ns, watts = to_ns(readings[:, 0]), readings[:, 1]
        return PowerReadings(meter, time_ns, watts, arrival=arrival, channel=self.name)
