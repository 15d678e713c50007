"""Power windows from readings as they arrive.

An interval *closes* when the meter's clock has passed it by the lateness, and its row is *final*
once the context after it has closed too. All that a final row rests on is *sealed*, and a reading
for a sealed time is refused. So the final rows are those of a backfill over the readings taken.
"""

import zlib
from array import array
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import msgspec
import numpy as np

from wattprint.schemas.records import SECOND_NS, FleetSeries
from wattprint.signal.grid import to_grid
from wattprint.signal.timeline import Clock, Spans

MAX_READING_RATE = 100
"""Readings a second, over an interval. More is the mark of a clock that has stopped."""
_COARSE_RUN = 10
_MAX_STRAYS = 1000
_WINDOW_ROWS = 1 << 15


def wait_s(meter: str, lateness_s: float, interval_s: int) -> float:
    """Each meter waits a little longer than it must, or all would fall due in one instant."""
    return lateness_s + min(lateness_s / 10, interval_s) * zlib.crc32(meter.encode()) / 2**32


def _numbers() -> array:
    return array("d")


class PowerMeter(msgspec.Struct, array_like=True, gc=False):
    clock: Clock
    open: dict[int, array] = {}
    """For each interval that has not closed, its times and watts in turn."""
    index: array = msgspec.field(default_factory=_numbers)
    """The closed intervals that rows yet to be given need, with their means in ``mains``."""
    mains: array = msgspec.field(default_factory=_numbers)
    pending: array = msgspec.field(default_factory=_numbers)
    """The closed intervals whose rows are not final."""
    sealed: Spans = msgspec.field(default_factory=Spans)
    closed_before: int = 0
    last_opened: int = 0
    coarse: int = 0
    """How many readings in a row have each left out the interval before them."""
    strays: set[int] = set()
    """Intervals that gained a reading far ahead of the clock, which may never reach them."""
    heard: float | None = None
    """When its last reading came, unless all of its rows have been given since."""


@dataclass(eq=False)
class PowerBuffer:
    """Many meters' readings in, windows of many meters out."""

    interval_s: int
    context: int
    lateness_s: float
    meters: dict[str, PowerMeter] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.silence_s = max(120, 3 * self.interval_s)
        self._near_s = max(self.lateness_s, 2 * self.interval_s)
        self._routine: dict[str, tuple[PowerMeter, array, float]] = {}
        """A meter, its current interval, and the time until which a reading changes no more."""
        self._most = 2 * MAX_READING_RATE * self.interval_s
        self._wait_s = cache(
            partial(wait_s, lateness_s=self.lateness_s, interval_s=self.interval_s)
        )
        self._due: dict[str, set[float]] = {}

    def add(self, name: str, readings: Sequence[tuple[float, float]], now: float) -> str | None:
        """Take Unix seconds and watts, in order of time. Returns why any were refused."""
        if len(readings) == 1 and (routine := self._routine.get(name)):
            meter, held, until = routine
            if meter.clock.now <= readings[0][0] < until and len(held) < self._most:
                held.extend(readings[0])
                meter.clock.now, meter.heard = readings[0][0], now
                return None
        return self._add(name, readings, now)

    def _add(self, name: str, readings: Sequence[tuple[float, float]], now: float) -> str | None:
        meter = self.meters.get(name)
        if meter is None:
            meter = self.meters[name] = PowerMeter(Clock(readings[0][0]))
        clock, interval_s, reason, refused = meter.clock, self.interval_s, None, 0
        was = clock.now
        for reading in readings:
            interval = int(reading[0] // interval_s)
            held = meter.open.get(interval)
            if held is None or len(held) >= self._most:
                if why := self._refusal(meter, interval):
                    reason, refused = why, refused + 1
                    continue
                held = meter.open[interval] = _numbers()
            if reading[0] - clock.now > self._near_s:
                meter.strays.add(interval)
            held.extend(reading)
            clock.tell(reading[0], self._near_s)
            meter.heard = now
        if (before := int((clock.now - self._wait_s(name)) // interval_s)) != meter.closed_before:
            self._close(name, meter, before)
        if clock.now < was:
            meter.strays.update(map(int, meter.pending), meter.open)
        if meter.strays and (clock.rival is None or clock.now != was):
            # Given now, or they might wait for ever.
            if strays := [row for row in meter.strays if row > self._horizon(meter)]:
                self._due.setdefault(name, set()).update(strays)
            meter.strays.clear()
        current = int(clock.now // interval_s)
        self._routine.pop(name, None)
        if clock.rival is None and current in meter.open:
            until = min((current + 1) * interval_s, (before + 1) * interval_s + self._wait_s(name))
            self._routine[name] = meter, meter.open[current], until
        if 0 < refused < len(readings):
            return f"{reason} ({refused} of its {len(readings)} readings; the rest were used)"
        return reason

    def tick(self, now: float) -> None:
        """Give the rows of silent meters as far as they can be told. They are not final: each is
        given again if more readings come."""
        for name, meter in self.meters.items():
            if meter.heard is not None and now - meter.heard >= self.silence_s:
                if rows := [*meter.pending, *meter.open]:
                    self._due.setdefault(name, set()).update(rows)
                meter.heard = None

    @property
    def waiting(self) -> bool:
        """Whether time alone would bring more rows."""
        return any(meter.heard is not None for meter in self.meters.values())

    def drain(self) -> Iterator[FleetSeries]:
        """The rows that have fallen due, each with its context."""
        due, self._due = self._due, {}
        names, counts = [], []
        index, mains, wanted = _numbers(), _numbers(), _numbers()
        for position, (name, rows) in enumerate(due.items(), 1):
            own_index, own_mains = self._series(self.meters[name], min(rows), max(rows))
            wanted.extend(len(index) + bisect_left(own_index, row) for row in rows)
            index += own_index
            mains += own_mains
            names.append(name)
            counts.append(len(own_index))
            self._forget(self.meters[name])
            if len(index) >= _WINDOW_ROWS or position == len(due):
                own = np.zeros(len(index), bool)
                own[np.array(wanted, np.int64)] = True
                codes = np.repeat(np.arange(len(names), dtype=np.int32), counts)
                series = np.array(index, np.int64), np.array(mains)
                yield FleetSeries(names, codes, self.interval_s, *series, own=own)
                names, counts = [], []
                index, mains, wanted = _numbers(), _numbers(), _numbers()

    def _horizon(self, meter: PowerMeter) -> float:
        """The last interval that is near the meter's clock."""
        return (meter.clock.now + self._near_s) // self.interval_s

    def _refusal(self, meter: PowerMeter, interval: int) -> str | None:
        if interval in meter.open:
            return f"over {MAX_READING_RATE} readings a second; has the meter's clock stopped?"
        if interval in meter.sealed:
            return f"too late: over {self.lateness_s:g} s behind, for a time already worked on"
        step, meter.last_opened = interval - meter.last_opened, interval
        if step:
            meter.coarse = meter.coarse + 1 if step > 1 else 0
        if meter.coarse > _COARSE_RUN:
            return f"the readings are too coarse for the model's intervals of {self.interval_s} s"
        return None

    def _close(self, name: str, meter: PowerMeter, before: int) -> None:
        meter.closed_before = before
        for interval in sorted(interval for interval in meter.open if interval < before):
            place = bisect_left(meter.index, interval)
            meter.index.insert(place, interval)
            meter.mains.insert(place, self._mean(interval, meter.open.pop(interval)))
            insort(meter.pending, interval)
            meter.sealed.add(interval, interval + 1)
        if count := bisect_left(meter.pending, before - self.context):
            for row in meter.pending[:count]:
                meter.sealed.add(int(row) - self.context, int(row) + self.context + 1)
            self._due.setdefault(name, set()).update(meter.pending[:count])
            del meter.pending[:count]

    def _mean(self, interval: int, held: array) -> float:
        if len(held) == 2:
            return held[1]
        readings = np.array(held)
        time_ns = ((readings[::2] - interval * self.interval_s) * SECOND_NS).astype(np.int64)
        return to_grid(time_ns, readings[1::2], self.interval_s)[1][0]

    def _series(self, meter: PowerMeter, first: float, last: float) -> tuple[array, array]:
        """The intervals that these rows need, and their means so far."""
        low, high = first - self.context, last + self.context + 1
        rows = slice(bisect_left(meter.index, low), bisect_left(meter.index, high))
        index, mains = meter.index[rows], meter.mains[rows]
        for interval, held in meter.open.items():
            if low <= interval < high:
                place = bisect_left(index, interval)
                index.insert(place, interval)
                mains.insert(place, self._mean(interval, held))
        return index, mains

    def _forget(self, meter: PowerMeter) -> None:
        """Drop what no row needs, and stray times beyond a bound. Their rows have been given."""
        if len(meter.open) > _MAX_STRAYS:
            horizon = self._horizon(meter)
            given = {row for row in meter.open if row > horizon} - meter.strays
            for interval in sorted(given)[:-_MAX_STRAYS]:
                del meter.open[interval]
        needed = meter.pending[0] - self.context if meter.pending else np.inf
        count = bisect_left(meter.index, needed)
        del meter.index[:count], meter.mains[:count]
