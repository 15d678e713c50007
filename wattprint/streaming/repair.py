"""Loading a live meter from the results folder, and repairing its results there.

A repair is the same operation as a backfill, for one meter. It serves whatever memory alone cannot:
a backlog, a clock that was put right, or a backfill that has changed the meter meanwhile.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wattprint.history.meter import LONGEST_ROW_S, MergedDay, MeterHistory, covered_spans
from wattprint.history.update import MeterUpdate
from wattprint.history.windows import Sampling
from wattprint.io.readings import ReadingStore
from wattprint.schemas.records import DAY_S, END_S, MAINS, SECOND_NS
from wattprint.signal.cells import merge_readings
from wattprint.signal.resample import MARGIN_S
from wattprint.signal.spans import remove_span
from wattprint.streaming.cache import CellCache
from wattprint.streaming.channel import LiveChannel
from wattprint.streaming.meter import Due, LiveMeter
from wattprint.streaming.screening import WIDTH, as_table, flattened


@dataclass(eq=False)
class MeterRepair:
    """Brings one live meter into step with the folder. ``wait`` is its lateness in seconds."""

    name: str
    meter: LiveMeter
    store: ReadingStore
    sampling: Sampling
    wait: float

    def __post_init__(self) -> None:
        self.history = MeterHistory(self.name, self.store, self.sampling, {})

    def start(self) -> bool:
        """Load a new meter whose readings follow all that the folder has. Return False if not."""
        times_s = [min(channel.late[::WIDTH]) for channel in self.meter.channels if channel.late]
        if self.meter.owed_spans_s() or not times_s:
            return False
        self._add_stored_parts(first_s := min(times_s))
        for channel in self.meter.channels:
            earlier_s = first_s - self.sampling.cell_s(channel.name)
            if self.history.first_after(channel.name, earlier_s) is not None:
                return False
        for channel in self.meter.channels:
            readings = as_table(channel.late)
            self._load(channel, first_s)
            channel.admit(readings)
        self.meter.is_loaded = True
        return True

    def repair(self, is_revised: bool, now_s: float, due: Due) -> None:
        """Add all that the late readings make stale to ``due``, and load the meter afresh.

        The folder must have all of the meter's readings. ``is_revised`` says that a backfill has
        changed the meter. The rows that are not final yet stay held back.
        """
        meter, sampling = self.meter, self.sampling
        if meter.is_loaded:
            meter.merge(sampling)
        days = [day for channel in meter.channels for day in self._merged_days(channel)]
        update = MeterUpdate.of(self.history, days)
        if is_revised:
            # The backfill and this stream may each have judged a change by readings of the other's
            # whose rows were not there yet. So nothing near the stream's recent work is trusted.
            near_s = MARGIN_S + max(sampling.longest_context_s)
            given_s = [(start - near_s, stop + near_s) for start, stop, _ in meter.given_s]
            update.mark_all(given_s + meter.late_spans_s(sampling))
        for channel in meter.channels:
            if channel.stale_from_s < channel.stale_until_s:
                update.mark(channel.name, np.array([[channel.stale_from_s, channel.stale_until_s]]))
        if meter.unfollowed_from_s < END_S:
            update.follow_from(meter.unfollowed_from_s)

        clocks_s = {channel.name: self._clock_s(channel) for channel in meter.channels}
        self._add_stored_parts(usual_s := clocks_s[MAINS] or max(clocks_s.values()))
        for channel in meter.channels:
            self._load(channel, clocks_s.get(channel.name) or usual_s)
        rows = meter.merge(sampling)
        for channel in meter.mains, meter.battery:
            self._hold_back(channel, update)
            for start_s, stop_s in update.stale_s[channel.name].tolist():
                meter.note_given(start_s, stop_s, now_s)
        due.windows += update.windows()
        due.battery_windows += update.battery_windows()

        stop_s = meter.follow_until_s(sampling, self.wait, rows.mains, rows.battery)
        is_complete = meter.is_complete(sampling)
        goes_on = meter.mains.has_later_readings or meter.battery.has_later_readings
        if change := update.battery_change(END_S if is_complete or goes_on else stop_s):
            due.changes.append(change)
        meter.followed_until_s, meter.unfollowed_from_s = 0, END_S
        if change and not is_complete:
            meter.followed_until_s = meter.unfollowed_from_s = stop_s
        meter.is_loaded = True
        meter.move_on(sampling, self.wait, sampling.context_of(rows.mains)[0])

    def _add_stored_parts(self, clock_s: float) -> None:
        """Give the meter a channel for each part that the folder has around this time, or later."""
        for name in self.history.parts(int(clock_s) - sum(self.sampling.longest_context_s), END_S):
            self.meter.channel(name)

    def _merged_days(self, channel: LiveChannel) -> Iterator[MergedDay]:
        """The folder has the late readings already, so its cells without them stand for before."""
        cell_s = self.sampling.cell_s(channel.name)
        numbers = (as_table(channel.late)[:, 0] // cell_s).astype(np.int64)
        for day in np.unique(numbers * cell_s // DAY_S).tolist():
            cells = self.history.cells(channel.name, day * DAY_S, (day + 1) * DAY_S)
            is_new = np.isin(cells["number"], numbers)
            spans_s = covered_spans(cells[is_new], cell_s)
            yield MergedDay(self.name, channel.name, day, cells, cells[~is_new], spans_s)

    def _clock_s(self, channel: LiveChannel) -> float:
        """Return the time that the meter is taken to go on from: about that of its last message."""
        times_s = np.append(channel.clock_s, as_table(channel.late)[:, 0])
        return float(times_s[times_s <= times_s[-1] + self.wait].max())

    def _load(self, channel: LiveChannel, clock_s: float) -> None:
        """Fill a channel with what the folder has around this time."""
        cell_s = self.sampling.cell_s(channel.name)
        channel.clock_s, day = clock_s, int(clock_s // DAY_S)
        channel.open_from_s = channel.closed_until_s(self.sampling, self.wait)
        reach_s = max(sum(self.sampling.longest_context_s), MARGIN_S) + 2 * LONGEST_ROW_S
        channel.first_day = max(channel.open_from_s - reach_s, 0) // DAY_S
        first_s = channel.first_day * DAY_S
        # A new reading can change the next day's rows, which rest on the start of the day after.
        cells = self.history.cells(channel.name, first_s - MARGIN_S, (day + 3) * DAY_S)
        channel.cache = CellCache(cells, first_s // cell_s)
        channel.cache.drop_before((first_s - MARGIN_S) // cell_s)
        later_s = self.history.first_after(channel.name, clock_s)
        channel.open_until_s = END_S if later_s is None else min(later_s, (day + 1) * DAY_S)

        channel.open, channel.late, channel.unmerged_from_s = flattened(), flattened(), END_S
        days = range(channel.open_from_s // DAY_S, day + 1) if len(cells) else ()
        stored = [block for day in days for block in self.store.read(self.name, day)]
        if blocks := [block for block in stored if block.channel == channel.name]:
            merged = merge_readings(blocks)
            times_s = merged.time_ns // 1000 / (SECOND_NS // 1000)
            is_open = (times_s >= channel.open_from_s) & (times_s // cell_s <= clock_s // cell_s)
            arrivals_us = np.broadcast_to(merged.arrival // 1000, len(times_s))
            channel.open = flattened(np.column_stack([times_s, merged.mains, arrivals_us])[is_open])

    def _hold_back(self, channel: LiveChannel, update: MeterUpdate) -> None:
        """Move the stale rows that are not final yet from the update to the channel."""
        channel.stale_from_s, channel.stale_until_s = END_S, 0
        if len(rows := self.history.rows(channel.name, *_day_around(channel.clock_s))):
            channel.interval_s = int(rows[-1]["interval_s"])
        if channel.is_flushed:
            return
        final_s = channel.final_until_s(self.sampling, self.wait)
        stale_s = update.stale_s[channel.name]
        held_s = np.clip(stale_s, final_s, max(channel.open_until_s, final_s))
        if len(held_s := held_s[held_s[:, 0] < held_s[:, 1]]):
            channel.stale_from_s, channel.stale_until_s = int(held_s[0, 0]), int(held_s[-1, 1])
            update.stale_s[channel.name] = remove_span(stale_s, final_s, channel.open_until_s)


def _day_around(time_s: float) -> tuple[int, int]:
    return int(time_s // DAY_S) * DAY_S, int(time_s) + 1
