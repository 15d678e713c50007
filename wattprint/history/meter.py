"""One meter's readings: those in the results folder, together with those that a run adds."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wattprint.history.windows import Sampling
from wattprint.io.readings import ReadingStore, Withdrawal
from wattprint.schemas import PowerReadings
from wattprint.schemas.records import BATTERY, DAY_S, MAINS, Channel
from wattprint.signal.cells import CELL, NO_CELLS, merge_readings, to_cells
from wattprint.signal.parts import PartRows, without_parts
from wattprint.signal.resample import MARGIN_S, NO_ROWS, join_records, rows_between
from wattprint.signal.runs import consecutive_runs
from wattprint.signal.spans import NO_SPANS

CHANNELS: tuple[Channel, ...] = MAINS, BATTERY
"""The channels that have results of their own. The others only explain a part of mains."""
LONGEST_ROW_S = 3600
_SAME_STRETCH_S = 3600


class MergedDay(NamedTuple):
    """One channel of a meter on one UTC day, before and after new readings were merged in."""

    meter: str
    channel: Channel
    day: int
    cells: np.ndarray
    earlier_cells: np.ndarray
    new_spans_s: np.ndarray
    """(n, 2): the stretches of time that the new readings cover."""


def merge_day(
    meter: str,
    day: int,
    arrivals: Sequence[PowerReadings | Withdrawal],
    store: ReadingStore,
    sampling: Sampling,
) -> Iterator[MergedDay | PowerReadings | Withdrawal]:
    """Merge a meter's new readings of one day with the stored ones.

    Yields a :class:`MergedDay` for each channel that is touched, and what the store must change:
    the readings that it lacks, and the withdrawals that take effect.
    """
    stored = kept = store.read(meter, day)
    new = [block for block in arrivals if isinstance(block, PowerReadings)]
    for withdrawal in arrivals:
        if isinstance(withdrawal, Withdrawal) and _has_moved(withdrawal.source, stored, new):
            kept = [block for block in kept if block.source != withdrawal.source]
            yield withdrawal
    for channel in sorted({block.channel for block in stored + new}):
        stored_here, kept_here, new_here = (_of(channel, part) for part in (stored, kept, new))
        if not new_here and len(kept_here) == len(stored_here):
            continue
        cell_s = sampling.cell_s(channel)
        earlier, cells = cells_of(stored_here, cell_s), cells_of(kept_here + new_here, cell_s)
        new_cells = cells_of(new_here, cell_s) if kept_here else cells
        yield MergedDay(meter, channel, day, cells, earlier, covered_spans(new_cells, cell_s))
        yield from _to_store(new_here, kept_here)


def cells_of(blocks: Sequence[PowerReadings], cell_s: int) -> np.ndarray:
    return to_cells(merge_readings(blocks), cell_s) if blocks else NO_CELLS


def covered_spans(cells: np.ndarray, cell_s: int) -> np.ndarray:
    """Return (n, 2) starts and stops, in seconds, of the stretches that have these cells."""
    if not len(numbers := cells["number"]):
        return NO_SPANS
    firsts, stops = consecutive_runs(numbers, _SAME_STRETCH_S // cell_s).T
    return np.column_stack([numbers[firsts], numbers[stops - 1] + 1]) * cell_s


def _of(channel: Channel, blocks: Iterable[PowerReadings]) -> list[PowerReadings]:
    return [block for block in blocks if block.channel == channel]


def _has_moved(source: int, stored: list[PowerReadings], new: list[PowerReadings]) -> bool:
    """Return whether a file that is read again no longer has some of the times that it had."""
    for earlier in (block for block in stored if block.source == source):
        times = [block.time_ns for block in _of(earlier.channel, new) if block.source == source]
        if not times or not np.isin(earlier.time_ns, np.concatenate(times)).all():
            return True
    return False


def _to_store(new: list[PowerReadings], stored: list[PowerReadings]) -> Iterator[PowerReadings]:
    """Yield one block for each file, of the readings that the store does not already have from it.

    So a file that is read again and again, as it grows, is stored only once.
    """
    displaced_ns = np.empty(0, np.int64)
    if {block.source for block in stored} & {block.source for block in new}:
        final = merge_readings(stored + new)
        displaced_ns = final.time_ns[~_holds(merge_readings(stored), final)]
    for source in {block.source for block in new}:
        merged = merge_readings([block for block in new if block.source == source])
        if earlier := [block for block in stored if block.source == source]:
            is_stored = _holds(merge_readings(earlier), merged)
            merged = merged.take(~is_stored | np.isin(merged.time_ns, displaced_ns))
        if len(merged.time_ns):
            yield replace(merged, source=source)


def _holds(known: PowerReadings, asked: PowerReadings) -> np.ndarray:
    """Return which of the asked readings are among the known ones, with the same watts."""
    rows = np.minimum(np.searchsorted(known.time_ns, asked.time_ns), len(known.time_ns) - 1)
    is_equal = np.isclose(known.mains[rows], asked.mains, rtol=0, atol=0, equal_nan=True)
    return (known.time_ns[rows] == asked.time_ns) & is_equal


@dataclass(eq=False)
class MeterHistory:
    """A meter's cells and rows at any time. Each stored day is read when it is first needed.

    ``days`` has the cells that are known already, by channel and day. They take the place of what
    the store has for that day.
    """

    meter: str
    store: ReadingStore
    sampling: Sampling
    days: dict[tuple[Channel, int], np.ndarray]

    def __post_init__(self) -> None:
        self._all_days = sorted({*self.store.days(), *(day for _, day in self.days)})
        self._stored: dict[int, dict[Channel, np.ndarray]] = {}

    def with_days(self, days: dict[tuple[Channel, int], np.ndarray]) -> MeterHistory:
        """Return the history with other cells on the same days. Both share what is read."""
        other = replace(self, days=days)
        other._stored = self._stored
        return other

    def cells(self, channel: Channel, start_s: int, stop_s: int) -> np.ndarray:
        """Return the cells of every day that this time touches."""
        return join_records([self._day(channel, day) for day in self._days(start_s, stop_s)], CELL)

    def parts(self, start_s: int, stop_s: int) -> list[Channel]:
        """Return the channels other than mains that may have rows in this time."""
        days = self._days(start_s - DAY_S - MARGIN_S, stop_s + DAY_S + MARGIN_S)
        stored = {channel for day in days for channel in self._stored_day(day)}
        return sorted((stored | {channel for channel, _ in self.days}) - {MAINS})

    def first_after(self, channel: Channel, time_s: float) -> int | None:
        """Return the start of the first cell that starts after this time, if there is one."""
        cell_s = self.sampling.cell_s(channel)
        for day in self._all_days[bisect_left(self._all_days, time_s // DAY_S) :]:
            if len(
                later := (numbers := self._day(channel, day)["number"])[numbers * cell_s > time_s]
            ):
                return int(later[0]) * cell_s
        return None

    def rows(self, channel: Channel, start_s: int, stop_s: int) -> np.ndarray:
        """Return the rows of mains, or those of the battery, that start in this time."""
        return self._resampled(self.sampling.resample, channel, start_s, stop_s)

    def part_rows(self, start_s: int, stop_s: int, names: Iterable[Channel] = ()) -> PartRows:
        """Return the rows of the named parts, or of all, that overlap mains rows of this time."""
        span_s = max(start_s - LONGEST_ROW_S, 0), stop_s + LONGEST_ROW_S
        resample = self.sampling.resample_part
        return {
            name: self._resampled(resample, name, *span_s) for name in names or self.parts(*span_s)
        }

    def followed_mains(self, start_s: int, stop_s: int) -> np.ndarray:
        """Return the rows through which a battery is followed: mains less its measured parts."""
        if not self.sampling.follows_mains or not len(rows := self.rows(MAINS, start_s, stop_s)):
            return NO_ROWS
        return without_parts(rows, self.part_rows(start_s, stop_s))

    def _resampled(
        self, resample: Callable[..., np.ndarray], channel: Channel, start_s: int, stop_s: int
    ) -> np.ndarray:
        days = range(*_day_limits(start_s, stop_s))
        cells = self.cells(channel, days.start * DAY_S - MARGIN_S, days.stop * DAY_S + MARGIN_S)
        return rows_between(resample(cells, channel, days), start_s, stop_s)

    def _days(self, start_s: int, stop_s: int) -> list[int]:
        low, high = (bisect_left(self._all_days, day) for day in _day_limits(start_s, stop_s))
        return self._all_days[low:high]

    def _day(self, channel: Channel, day: int) -> np.ndarray:
        if (channel, day) in self.days:
            return self.days[channel, day]
        return self._stored_day(day).get(channel, NO_CELLS)

    def _stored_day(self, day: int) -> dict[Channel, np.ndarray]:
        if day not in self._stored:
            blocks = self.store.read(self.meter, day)
            self._stored[day] = {
                channel: cells_of(_of(channel, blocks), self.sampling.cell_s(channel))
                for channel in {block.channel for block in blocks}
            }
        return self._stored[day]


def _day_limits(start_s: int, stop_s: int) -> tuple[int, int]:
    return start_s // DAY_S, -(-stop_s // DAY_S)
