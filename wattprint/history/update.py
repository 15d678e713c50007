"""Finding the results that new readings make stale, and the input for computing them again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wattprint.history.batteries import BatteryChange
from wattprint.history.meter import CHANNELS, LONGEST_ROW_S, MergedDay, MeterHistory
from wattprint.history.windows import battery_window, cut_windows
from wattprint.schemas import PowerSeries
from wattprint.schemas.records import BATTERY, DAY_S, END_S, MAINS, Channel
from wattprint.signal.resample import MARGIN_S, changed_spans
from wattprint.signal.spans import NO_SPANS, merge_spans


@dataclass(eq=False)
class MeterUpdate:
    """What must be computed again for one meter.

    Attributes
    ----------
    history : MeterHistory
        The meter's readings, with the new ones.
    stale_s : dict
        For each channel, (n, 2) starts and stops in seconds of the rows to compute again.
    alerts_from_s : int or None
        The time from which the battery must be followed again, if it must.
    """

    history: MeterHistory
    stale_s: dict[Channel, np.ndarray]
    alerts_from_s: int | None = None

    @classmethod
    def of(cls, stored: MeterHistory, days: Sequence[MergedDay]) -> MeterUpdate:
        """Compare the meter's rows before and after these days were merged.

        A row is stale if it has new readings, even the same ones again, since the model may be
        another. It is also stale if a row in its context has changed.
        """
        history = stored.with_days({(d.channel, d.day): d.cells for d in days})
        sampling = history.sampling
        earlier = history.with_days({(d.channel, d.day): d.earlier_cells for d in days})
        update = cls(history, dict.fromkeys(CHANNELS, NO_SPANS))
        for channel in CHANNELS:
            merged = [day for day in days if day.channel == channel]
            new_s = np.concatenate([NO_SPANS, *(day.new_spans_s for day in merged)])
            # A day's readings can change the rhythm, and so the rows, of the days beside it.
            near = merge_spans([(day.day - 1, day.day + 2) for day in merged]) * DAY_S
            for start_s, stop_s in near.tolist():
                before, after = (each.rows(channel, start_s, stop_s) for each in (earlier, history))
                update.mark(
                    channel, changed_spans(before, after), sampling.context_of(before, after)
                )
                inside = (start_s <= new_s[:, 0]) & (new_s[:, 0] < stop_s)
                update.mark(channel, _from_row_starts(new_s[inside], after))
        for part in sorted({day.channel for day in days} - {MAINS}):
            merged = [day for day in days if day.channel == part]
            near = merge_spans([(day.day - 1, day.day + 2) for day in merged]) * DAY_S
            for start_s, stop_s in near.tolist():
                rows = (
                    each.part_rows(start_s, stop_s, [part])[part] for each in (earlier, history)
                )
                update.mark_explained(changed_spans(*rows))
        return update

    def mark_explained(self, spans_s: np.ndarray) -> None:
        """Mark the rows of mains as stale that overlap these changes to one of its parts."""
        if len(spans_s):
            first_s, last_s = int(spans_s[0, 0]) - LONGEST_ROW_S, int(spans_s[-1, 1])
            if len(rows := self.history.rows(MAINS, max(first_s, 0), last_s)):
                self.mark(
                    MAINS, _from_row_starts(spans_s, rows), self.history.sampling.context_of(rows)
                )

    def mark_all(self, spans_s: Sequence[Sequence[int]]) -> None:
        """Mark all rows as stale from the start to the stop of each of these spans."""
        for channel in CHANNELS:
            for start_s, stop_s in merge_spans(spans_s).tolist():
                if len(self.history.cells(channel, start_s - MARGIN_S, stop_s)):
                    self.mark(channel, np.array([[max(start_s, 0), stop_s]]))

    def mark(
        self, channel: Channel, spans_s: np.ndarray, context_s: tuple[int, int] = (0, 0)
    ) -> None:
        """Mark rows as stale, with those whose context holds one of them."""
        if not len(spans_s):
            return
        if channel == BATTERY or self.history.sampling.follows_mains:
            self.follow_from(int(spans_s[:, 0].min()))
        before_s, after_s = context_s if channel == MAINS else (0, 0)
        spans_s = np.clip(spans_s + np.array([-after_s, before_s]), 0, END_S)
        self.stale_s[channel] = merge_spans(np.concatenate([self.stale_s[channel], spans_s]))

    def follow_from(self, time_s: int) -> None:
        """Have the battery followed again from this time, if not from an earlier one."""
        self.alerts_from_s = min(
            time_s, END_S if self.alerts_from_s is None else self.alerts_from_s
        )

    def windows(self, window_s: int = DAY_S) -> Iterator[PowerSeries]:
        """Yield the windows of the stale rows of mains, each with its context."""
        history, (before_s, after_s) = self.history, self.history.sampling.longest_context_s
        for start_s, stop_s in self.stale_s[MAINS].tolist():
            near_s = start_s - before_s, stop_s + after_s
            rows, parts = history.rows(MAINS, *near_s), history.part_rows(*near_s)
            span_s = start_s, stop_s
            yield from cut_windows(history.meter, rows, parts, span_s, history.sampling, window_s)

    def battery_windows(self) -> Iterator[PowerSeries]:
        """Yield the stale rows of a measured battery."""
        for start_s, stop_s in self.stale_s[BATTERY].tolist():
            rows = self.history.rows(BATTERY, start_s, stop_s)
            yield battery_window(self.history.meter, rows, start_s, stop_s)

    def battery_change(self, stop_s: int = END_S) -> BatteryChange | None:
        """Return the rows for following the battery again, up to ``stop_s``, if that is needed."""
        if self.alerts_from_s is None:
            return None
        history = self.history
        start_s = history.sampling.alert_boundary(min(self.alerts_from_s, stop_s))
        battery = history.rows(BATTERY, start_s, stop_s)
        mains = history.followed_mains(start_s, stop_s)
        return BatteryChange(history.meter, start_s, stop_s, stop_s, battery, mains, True)


def _from_row_starts(spans_s: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Move each span's start back to the start of the row that it falls in, if there is one."""
    if not len(rows):
        return spans_s
    row = rows[np.maximum(np.searchsorted(rows["start_s"], spans_s[:, 0], "right") - 1, 0)]
    inside = (row["start_s"] <= spans_s[:, 0]) & (
        spans_s[:, 0] < row["start_s"] + row["interval_s"]
    )
    return np.column_stack([np.where(inside, row["start_s"], spans_s[:, 0]), spans_s[:, 1]])
