"""Cutting a meter's rows into the windows that a disaggregator takes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from wattprint.models import Disaggregator
from wattprint.schemas import PowerReadings, PowerSeries, Span
from wattprint.schemas.records import (
    ALL_TIME,
    BATTERY,
    BATTERY_INTERVAL_S,
    DAY_S,
    MAINS,
    SECOND_NS,
    Channel,
    FleetSeries,
)
from wattprint.signal.cells import NO_CELLS, cell_length_s, merge_readings, to_cells
from wattprint.signal.parts import PartRows, measured_parts
from wattprint.signal.resample import (
    MARGIN_S,
    intervals_of,
    resample,
    resample_battery,
    rows_between,
)
from wattprint.signal.windows import Windowing

_BLOCK_ROWS = 1 << 15


@dataclass(frozen=True)
class Sampling:
    """What a model asks of the readings: the grid, and the context around each row.

    Attributes
    ----------
    interval_s : int
        The model's interval, which is the shortest that any meter gets.
    contexts_s : dict
        For each interval that the model works at, the seconds before and after a row that its
        estimate depends on.
    follows_mains : bool
        Whether the model can follow a battery or a charger through mains.
    """

    interval_s: int
    contexts_s: dict[int, tuple[int, int]]
    follows_mains: bool = False

    @classmethod
    def of(cls, model: Disaggregator) -> Sampling:
        contexts_s = {}
        for interval_s in {model.interval_s, *(s for s in range(1, 3601) if 3600 % s == 0)}:
            if suited := model.at_interval(interval_s):
                before, after, _ = suited.context
                contexts_s[interval_s] = before * interval_s, after * interval_s
        return cls(model.interval_s, contexts_s, bool(model.battery_ or model.chargers()))

    @cached_property
    def longest_context_s(self) -> tuple[int, int]:
        before_s, after_s = zip(*self.contexts_s.values(), strict=True)
        return max(before_s), max(after_s)

    def context_s(self, interval_s: int) -> tuple[int, int]:
        """Return the seconds before and after a row of this length that its estimate needs."""
        return self.contexts_s.get(interval_s, (0, 0))

    def context_of(self, *rows: np.ndarray) -> tuple[int, int]:
        """Return the longest context, before and after, that any of these ``ROW`` records needs."""
        contexts_s = [self.context_s(length) for part in rows for length in intervals_of(part)]
        before_s, after_s = zip((0, 0), *contexts_s, strict=True)
        return max(before_s), max(after_s)

    def reach_s(self, first_s: int, last_s: int) -> tuple[int, int]:
        """Return the start and stop of all rows that readings in this time could ever affect."""
        before_s, after_s = self.longest_context_s
        first_day, last_day = (first_s - MARGIN_S) // DAY_S, (last_s + MARGIN_S) // DAY_S
        return first_day * DAY_S - after_s, (last_day + 1) * DAY_S + before_s

    def alert_boundary(self, time_s: int) -> int:
        """Return the last time up to ``time_s`` that no row of a followed battery straddles."""
        followed_s = self.interval_s if self.follows_mains else BATTERY_INTERVAL_S
        return time_s - time_s % math.lcm(followed_s, BATTERY_INTERVAL_S)

    def cell_s(self, channel: Channel) -> int:
        return cell_length_s(BATTERY_INTERVAL_S if channel == BATTERY else self.interval_s)

    def resample(
        self, cells: np.ndarray, channel: Channel, days: range | None = None
    ) -> np.ndarray:
        """Return the rows of mains, or those by which a measured battery is watched."""
        if channel == MAINS:
            return resample(cells, self.interval_s, days)
        return resample_battery(cells, days)

    def resample_part(
        self, cells: np.ndarray, channel: Channel, days: range | None = None
    ) -> np.ndarray:
        """Return the rows of a measured part of mains, whose readings hold as those of mains do."""
        return resample(cells, self.cell_s(channel), days)


def cut_windows(
    meter: str,
    rows: np.ndarray,
    parts: PartRows,
    span_s: tuple[int, int],
    sampling: Sampling,
    window_s: int = DAY_S,
) -> Iterator[PowerSeries]:
    """Yield windows whose spans together make up the time ``span_s``, in Unix seconds.

    The ``rows`` of mains and of its ``parts`` must reach as far on both sides as the model's
    context. A new window starts at each multiple of ``window_s``, and wherever the meter's interval
    changes. If the time has no rows, one empty window says that earlier rows there are void.
    """
    start_s, stop_s = span_s
    wanted = rows_between(rows, start_s, stop_s)
    if not len(wanted):
        span, nothing = Span.of_seconds(start_s, stop_s), np.empty(0, np.int64)
        yield PowerSeries(meter, sampling.interval_s, nothing, np.empty(0), span=span)
        return
    firsts = [0]
    if len(wanted) > 1:
        starts_s, intervals_s = wanted["start_s"], wanted["interval_s"]
        kinds = np.stack([starts_s // window_s, intervals_s, starts_s % intervals_s])
        firsts += (np.flatnonzero(np.diff(kinds).any(axis=0)) + 1).tolist()
    grids = [wanted[first].item()[:2] for first in firsts]
    edges_s = [start_s, *(first_s for first_s, _ in grids[1:]), stop_s]
    for (first_s, interval_s), (low_s, high_s) in zip(grids, pairwise(edges_s), strict=True):
        before_s, after_s = sampling.context_s(interval_s)
        near = rows_between(rows, first_s - before_s, high_s + after_s)
        offset_s = first_s % interval_s
        index, remainder = np.divmod(near["start_s"], interval_s)
        if not (alike := (near["interval_s"] == interval_s) & (remainder == offset_s)).all():
            index, near = index[alike], near[alike]
        span, measured = Span.of_seconds(low_s, high_s), measured_parts(near, parts)
        grid = meter, interval_s, index
        yield PowerSeries(*grid, near["watts"], {}, span, offset_s, near["filled"], "", measured)


def battery_window(meter: str, rows: np.ndarray, start_s: int, stop_s: int) -> PowerSeries:
    """Return a measured battery's rows in this time, to be joined into a ``BatteryPower``."""
    rows, span = rows_between(rows, start_s, stop_s), Span.of_seconds(start_s, stop_s)
    index = rows["start_s"] // BATTERY_INTERVAL_S
    return PowerSeries(meter, BATTERY_INTERVAL_S, index, rows["watts"], span=span)


def join_windows[Fleet: FleetSeries](
    windows: Iterable[PowerSeries], kind: type[Fleet]
) -> Iterator[Fleet]:
    """Join many small windows into a few blocks of the class ``kind``, each on one grid."""
    grids: dict[tuple[int, int], list[PowerSeries]] = defaultdict(list)
    rows = 0
    for window in windows:
        grids[window.interval_s, window.offset_s].append(window)
        if (rows := rows + len(window.index)) >= _BLOCK_ROWS:
            yield from map(kind.of, grids.values())
            grids, rows = defaultdict(list), 0
    yield from map(kind.of, grids.values())


@dataclass(frozen=True)
class PowerWindowing(Windowing[PowerReadings, PowerSeries]):
    """Windows made straight from readings, for a pipeline that has no results folder."""

    sampling: Sampling

    @classmethod
    def of(cls, sampling: Sampling, length_s: int = DAY_S) -> PowerWindowing:
        if length_s <= 0 or length_s % sampling.interval_s:
            raise ValueError(f"a window must be a multiple of the {sampling.interval_s} s interval")
        before_s, after_s = sampling.longest_context_s
        # The two more intervals show whether the last reading holds across a dropped one.
        return cls(length_s, before_s + MARGIN_S, after_s + 2 * sampling.interval_s, sampling)

    def cut(self, block: PowerReadings) -> Iterator[tuple[int, PowerReadings]]:
        firsts, lasts = self.needing(block.time_ns)
        reached = np.unique(np.stack([firsts, lasts]), axis=1).T.tolist()
        for number in sorted({k for first, last in reached for k in range(first, last + 1)}):
            if self.owns(block, number):
                yield number, block.take((firsts <= number) & (number <= lasts))

    def join(self, number: int, pieces: Iterable[PowerReadings]) -> Iterator[PowerSeries]:
        return self._windows_in(list(pieces), self.span(number))

    def windows(self, block: PowerReadings) -> Iterator[PowerSeries]:
        return self._windows_in([block], block.span or ALL_TIME)

    def _windows_in(self, blocks: list[PowerReadings], span: Span) -> Iterator[PowerSeries]:
        sampling, cells = self.sampling, {MAINS: NO_CELLS}
        for channel in {block.channel for block in blocks}:
            readings = merge_readings([block for block in blocks if block.channel == channel])
            cells[channel] = to_cells(readings, sampling.cell_s(channel))
        rows = sampling.resample(cells.pop(MAINS), MAINS)
        parts = {name: sampling.resample_part(part, name) for name, part in cells.items()}
        span_s = span.start_ns // SECOND_NS, span.stop_ns // SECOND_NS
        windows = cut_windows(blocks[0].meter, rows, parts, span_s, sampling, self.length_s)
        return (window for window in windows if len(window.index))
