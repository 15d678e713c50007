"""A live meter whose readings come in order: finding the rows that are due, from memory."""

import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from wattprint.history.batteries import BatteryChange
from wattprint.history.meter import LONGEST_ROW_S
from wattprint.history.windows import Sampling, battery_window, cut_windows
from wattprint.schemas import PowerSeries, Reject
from wattprint.schemas.records import (
    BATTERY,
    BATTERY_BRIDGE,
    BATTERY_INTERVAL_S,
    DAY_S,
    END_S,
    MAINS,
    Channel,
)
from wattprint.signal.parts import PartRows, without_parts
from wattprint.signal.resample import NO_ROWS, changed_spans, rows_between
from wattprint.streaming.channel import LiveChannel
from wattprint.streaming.screening import WIDTH

_LONGEST_PAUSE_S = 3600
_EARLY_EVERY_S = 20
"""A meter gets early rows at most this often, so that they cost little while it catches up."""
_PARTS_KEPT_S = 3 * DAY_S
"""A part's rows wait in memory for mains that is up to this far behind."""
_TAKEOVER_S = BATTERY_BRIDGE * BATTERY_INTERVAL_S
"""A battery is followed through mains from this long after its last measured reading."""


def wait_s(meter: str, lateness_s: float, interval_s: int) -> float:
    """Return the lateness with a little added, or all meters would fall due in one instant."""
    share = zlib.crc32(meter.encode()) / 2**32
    return float(lateness_s + min(lateness_s / 10, interval_s) * share)


@dataclass
class Due:
    """What has fallen due, for any number of meters."""

    windows: list[PowerSeries] = field(default_factory=list)
    early_windows: list[PowerSeries] = field(default_factory=list)
    battery_windows: list[PowerSeries] = field(default_factory=list)
    changes: list[BatteryChange] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)


class CachedRows(NamedTuple):
    """The ``ROW`` records of a meter's cached days."""

    mains: np.ndarray
    battery: np.ndarray
    parts: PartRows


class LiveMeter(msgspec.Struct, array_like=True, gc=False):
    """A meter's channels, and how far its battery has been followed through them.

    Attributes:
        others: Its further measured parts, such as solar power. They owe no rows of their own.
        is_loaded: Whether the channels hold what the results folder has of the meter.
        needs_repair: Whether they have since proved not to be enough.
        revision: The revision of the meter that they were loaded from.
        followed_until_s: The end of the last ``BatteryChange``, or 0 if there was none.
        unfollowed_from_s: The start of the first row that is new or changed since then.
        given_s: The spans of the rows that were given lately, each with the step's clock at the
            time. A backfill that ran meanwhile may have overwritten them, or been overwritten.
        quiet_s, pause_s, resumed_s: How long it has been quiet, how long it was the last time, and
            when that ended.
        early_until_s, early_at_s: The end of the last early row, and the step's clock at the time.
        doubts: The doubts about its readings that have been logged.
    """

    mains: LiveChannel = msgspec.field(default_factory=lambda: LiveChannel(MAINS))
    battery: LiveChannel = msgspec.field(default_factory=lambda: LiveChannel(BATTERY))
    others: list[LiveChannel] = []
    is_loaded: bool = False
    needs_repair: bool = False
    revision: str = ""
    followed_until_s: int = 0
    unfollowed_from_s: int = END_S
    given_s: list[tuple[int, int, float]] = []
    quiet_s: float = 0
    pause_s: float = 0
    resumed_s: float = 0
    early_until_s: int = 0
    early_at_s: float = -_EARLY_EVERY_S
    doubts: list[str] = []

    @property
    def channels(self) -> tuple[LiveChannel, ...]:
        return self.mains, self.battery, *self.others

    def channel(self, name: Channel) -> LiveChannel:
        """Return a channel. A new one takes all readings for late, until it has been loaded."""
        for channel in self.channels:
            if channel.name == name:
                return channel
        self.others.append(LiveChannel(name))
        return self.others[-1]

    def owed_spans_s(self) -> list[tuple[int, int]]:
        """Return the starts and stops of the times whose rows or alerts have yet to be given."""
        spans = [(c.stale_from_s, c.stale_until_s) for c in self.channels]
        if self.unfollowed_from_s < END_S:
            spans.append((self.unfollowed_from_s, self.unfollowed_from_s + 1))
        return [(start, stop) for start, stop in spans if start < stop]

    def late_spans_s(self, sampling: Sampling) -> list[tuple[int, int]]:
        """Return the starts and stops of all that the late readings could affect."""
        hours = {
            int(time_s // 3600) for channel in self.channels for time_s in channel.late[::WIDTH]
        }
        return sorted({sampling.reach_s(hour * 3600, hour * 3600 + 3599) for hour in hours})

    def unload(self) -> None:
        """Forget the caches, which were made with other settings. What is owed stays owed."""
        self.is_loaded = False
        for channel in self.channels:
            channel.late = channel.open + channel.late
            channel.open_from_s = channel.unmerged_from_s = END_S

    def silent_channels(self, now_s: float) -> list[LiveChannel]:
        """Return the channels that hold rows back, although their readings have stopped."""
        last_seen_s = max(channel.last_seen_s for channel in self.channels)
        if now_s - last_seen_s > 60:
            self.quiet_s = now_s - last_seen_s
        elif self.quiet_s:
            self.pause_s, self.resumed_s = min(self.quiet_s, _LONGEST_PAUSE_S), now_s
            self.quiet_s = 0
        # A meter that uploads now and then is not silent between two uploads.
        least_s = max(2.5 * self.pause_s * (last_seen_s - self.resumed_s < self.pause_s), 120)
        return [
            channel
            for channel in self.channels
            if now_s - channel.last_seen_s >= max(least_s, 3 * channel.interval_s)
            and (channel.incoming or not channel.is_flushed)
        ]

    def merge(self, sampling: Sampling) -> CachedRows:
        """Merge the open readings into the caches, mark what is stale, and return all rows."""
        before = self._rows(sampling)
        if all(channel.unmerged_from_s == END_S for channel in self.channels):
            return before
        for channel in self.channels:
            channel.merge(sampling)
        rows = self._rows(sampling)
        for channel, latest in (self.mains, rows.mains), (self.battery, rows.battery):
            channel.interval_s = (
                int(latest[-1]["interval_s"]) if len(latest) else channel.interval_s
            )
        mains_s = battery_s = END_S
        if span_s := self._changed_mains_s(before, rows):
            self.mains.mark_stale(*span_s, sampling.context_of(before.mains, rows.mains))
            mains_s = span_s[0]
        if len(changed := changed_spans(before.battery, rows.battery)):
            self.battery.mark_stale(battery_s := int(changed[0, 0]), int(changed[-1, 1]), (0, 0))
        if not sampling.follows_mains or self._was_measured(rows.battery, mains_s):
            mains_s = max(mains_s, self.followed_until_s) if sampling.follows_mains else END_S
        self.unfollowed_from_s = min(self.unfollowed_from_s, mains_s, battery_s)
        return rows

    def advance(
        self, name: str, sampling: Sampling, wait: float, now_s: float, early: bool, due: Due
    ) -> bool:
        """Add what has fallen due to ``due``. Return False if that takes the folder instead.

        ``wait`` is the meter's lateness in seconds, and ``now_s`` the step's clock. With
        ``early``, rows that are still held back fall due for an early estimate.
        """
        if not self.is_loaded or any(c.late or c.open_from_s == END_S for c in self.channels):
            return False
        mains, battery, parts = self.merge(sampling)
        history_s = sampling.context_of(mains)[0]
        stop_s = self.follow_until_s(sampling, wait, mains, battery)
        if not self._is_all_cached(sampling, history_s, stop_s):
            return False

        if span_s := self._take_stale(self.mains, mains, sampling, wait, now_s):
            due.windows += cut_windows(name, mains, parts, span_s, sampling)
        if early and (span_s := self._take_early(sampling, now_s)):
            windows = cut_windows(name, mains, parts, span_s, sampling)
            due.early_windows += (window for window in windows if len(window.index))
        if span_s := self._take_stale(self.battery, battery, sampling, wait, now_s):
            due.battery_windows.append(battery_window(name, battery, *span_s))
        followed = without_parts(mains, parts) if sampling.follows_mains else NO_ROWS
        due.changes += self._take_unfollowed(name, sampling, stop_s, battery, followed)
        self.move_on(sampling, wait, history_s)
        return True

    def follow_until_s(
        self, sampling: Sampling, wait: float, mains: np.ndarray, battery: np.ndarray
    ) -> int:
        """Return how far the battery can be followed, given the latest rows of both channels.

        A measured battery does not wait for mains, which is passed over while it is measured.
        Nor does it wait out the lateness, since its alerts are urgent. A reading that comes out of
        order is followed again by a repair.
        """

        def settled_s(channel: LiveChannel, rows: np.ndarray, wait_s: float) -> int:
            if channel.is_flushed:
                return -sampling.alert_boundary(-int(rows[-1]["start_s"]) - 1) if len(rows) else 0
            return sampling.alert_boundary(channel.closed_until_s(sampling, wait_s))

        battery_s = settled_s(self.battery, battery, 0)
        mains_s = settled_s(self.mains, mains, wait) if sampling.follows_mains else 0
        if self.is_complete(sampling) or mains_s > battery_s + _TAKEOVER_S:
            return max(battery_s, mains_s)
        return battery_s

    def owes_early_rows(self, now_s: float) -> bool:
        """Return whether mains has whole rows that lack even an early estimate, and may get one."""
        mains = self.mains
        is_behind = max(self.early_until_s, mains.stale_from_s) + mains.interval_s <= mains.clock_s
        return is_behind and not mains.is_flushed and now_s - self.early_at_s >= _EARLY_EVERY_S

    def is_complete(self, sampling: Sampling) -> bool:
        """Return whether no channel that the battery is followed through holds rows back."""
        return self.battery.is_flushed and (self.mains.is_flushed or not sampling.follows_mains)

    def move_on(self, sampling: Sampling, wait: float, history_s: int) -> None:
        """Let the channels drop what is no longer needed. Mains keeps ``history_s`` of context."""
        mains_s = END_S
        for channel in (channel for channel in self.channels if len(channel.cache.cells)):
            first_s = min(channel.final_until_s(sampling, wait), channel.stale_from_s)
            first_s -= channel.interval_s + history_s * (channel is self.mains)
            first_s = min(first_s, self._follow_from_s(channel, sampling))
            if channel is self.mains:
                mains_s = first_s
            elif mains_s > first_s - _PARTS_KEPT_S:
                first_s = min(first_s, mains_s - LONGEST_ROW_S)
            channel.move_on(sampling, wait, first_s)

    def note_given(self, start_s: int, stop_s: int, now_s: float) -> None:
        """Remember a span of given rows. Those of the same ten minutes are joined if they touch."""
        for k in range(max(len(self.given_s) - 2, 0), len(self.given_s)):
            first_s, last_s, when_s = self.given_s[k]
            if now_s - when_s < 600 and start_s <= last_s and first_s <= stop_s:
                self.given_s[k] = min(first_s, start_s), max(last_s, stop_s), when_s
                return
        self.given_s.append((start_s, stop_s, now_s))

    def _rows(self, sampling: Sampling) -> CachedRows:
        parts = (channel for channel in self.channels[1:] if len(channel.cache.cells))
        return CachedRows(
            self.mains.rows(sampling.resample),
            self.battery.rows(sampling.resample),
            {part.name: part.rows(sampling.resample_part) for part in parts},
        )

    def _changed_mains_s(self, before: CachedRows, after: CachedRows) -> tuple[int, int] | None:
        """Return the time in which the rows of mains differ, or what is measured of them does."""
        spans_s = changed_spans(before.mains, after.mains).tolist()
        end_s = int(after.mains[-1]["start_s"]) + self.mains.interval_s if len(after.mains) else 0
        if self.mains.has_later_readings:
            end_s = END_S
        for name, rows in after.parts.items():
            for start_s, stop_s in changed_spans(before.parts.get(name, NO_ROWS), rows).tolist():
                if start_s < end_s:
                    begun = rows_between(after.mains, start_s - self.mains.interval_s + 1, start_s)
                    spans_s.append((int(begun[0]["start_s"]) if len(begun) else start_s, stop_s))
        return (min(spans_s, key=min)[0], max(map(max, spans_s))) if spans_s else None

    def _follow_from_s(self, channel: LiveChannel, sampling: Sampling) -> int:
        """Return the time from which following the battery needs a channel's rows, or ``END_S``."""
        is_followed = channel is self.battery or (channel is self.mains and sampling.follows_mains)
        if not is_followed or self.unfollowed_from_s == END_S:
            return END_S
        return self.followed_until_s or sampling.alert_boundary(self.unfollowed_from_s)

    def _mains_from_s(self, sampling: Sampling, history_s: int) -> int:
        """Return the time from which the owed results need rows of mains, or ``END_S``."""
        stale_s = self.mains.stale_from_s
        first_s = min(
            stale_s - history_s * (stale_s < END_S), self._follow_from_s(self.mains, sampling)
        )
        return first_s if len(self.mains.cache.cells) else END_S

    def _take_early(self, sampling: Sampling, now_s: float) -> tuple[int, int] | None:
        """Return the span of the held rows that are due for an early estimate, and note it."""
        if not self.owes_early_rows(now_s):
            return None
        start_s = max(self.early_until_s, self.mains.stale_from_s)
        self.early_until_s = int(self.mains.clock_s) - self.mains.interval_s + 1
        self.early_at_s = now_s
        return start_s, self.early_until_s

    def _is_all_cached(self, sampling: Sampling, history_s: int, stop_s: int) -> bool:
        """Return whether the caches suffice for the stale rows, and for following up to a time."""
        for channel, before_s in (self.mains, history_s), (self.battery, 0):
            first_s = min(channel.stale_from_s - before_s, self._follow_from_s(channel, sampling))
            has_rows = len(channel.cache.cells) or channel.stale_from_s < END_S
            if has_rows and not channel.is_exact_from(first_s, sampling):
                return False
            is_flushing = channel.is_flushed and channel.stale_from_s < END_S
            if channel.has_later_readings and (is_flushing or stop_s > channel.open_until_s):
                return False
        if (first_s := self._mains_from_s(sampling, history_s)) < END_S:
            first_s, last_s = first_s - LONGEST_ROW_S, int(self.mains.clock_s)
            if not all(part.covers(first_s, last_s, sampling) for part in self.channels[1:]):
                return False
        # A battery cannot be followed backwards, so that takes one of the folder's checkpoints.
        return self.unfollowed_from_s >= self.followed_until_s

    def _take_unfollowed(
        self, name: str, sampling: Sampling, stop_s: int, battery: np.ndarray, mains: np.ndarray
    ) -> list[BatteryChange]:
        """Return the change up to ``stop_s``, if there is one, and note it as followed."""
        start_s = self._follow_from_s(self.battery, sampling)
        is_complete = self.is_complete(sampling)
        if start_s == END_S or (stop_s <= start_s and not is_complete):
            return []
        stop_s, is_first = max(start_s, stop_s), not self.followed_until_s
        battery, mains = (rows_between(rows, start_s, stop_s).copy() for rows in (battery, mains))
        horizon_s = END_S if is_complete else stop_s
        self.followed_until_s, self.unfollowed_from_s = stop_s, horizon_s
        return [BatteryChange(name, start_s, stop_s, horizon_s, battery, mains, is_first)]

    def _take_stale(
        self, channel: LiveChannel, rows: np.ndarray, sampling: Sampling, wait: float, now_s: float
    ) -> tuple[int, int] | None:
        """Return the span of a channel's stale rows that can be given now, and note it as given."""
        start_s, stop_s = channel.stale_from_s, channel.stale_until_s
        if start_s >= stop_s:
            return None
        if not channel.is_flushed:
            stop_s = min(stop_s, channel.final_until_s(sampling, wait))
            if not len(rows_between(rows, start_s, stop_s)):
                return None
        channel.stale_from_s = stop_s
        if stop_s == channel.stale_until_s:
            channel.stale_from_s, channel.stale_until_s = END_S, 0
        self.note_given(start_s, stop_s, now_s)
        return start_s, stop_s

    def _was_measured(self, battery: np.ndarray, time_s: int) -> bool:
        """Return whether mains was passed over, from this time on, for a measured battery."""
        if time_s >= self.followed_until_s:
            return False
        starts_s = rows_between(battery, time_s - _TAKEOVER_S, self.followed_until_s)["start_s"]
        steps_s = np.diff(starts_s, append=self.followed_until_s)
        return bool(len(starts_s) and starts_s[0] <= time_s and steps_s.max() <= _TAKEOVER_S)
