"""Switching events: steps in power between two steady states.

A state is a stretch of cycles whose power holds still. An event belongs to the window in which
the state before it starts, and depends on nothing beyond that window's margins. So every event is
found once, wherever the windows are cut.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import minimum_filter1d

from wattprint.schemas import Events, InputError, Reject, Span, Waveform
from wattprint.schemas.records import SECOND_NS, sample_at, time_of_sample
from wattprint.signal.cycles import POINTS, Cycles, find_cycles, mean_cycle

MIN_STEP_W = 15.0
"""The smallest step that counts as an event."""
IDLE_W = 3.0
"""Below this, nothing is running."""
MIN_VOLTS, MAX_VOLTS = 40.0, 1000.0

TILE_S = 2
"""Each tile of event time holds at least one state, which bounds how far an event reaches."""
MARGIN_BEFORE_S, MARGIN_AFTER_S = 2, 3

# Six cycles average out loads that fire on every second or third cycle.
_BLOCK = 6
_STATE = 3 * _BLOCK
_SIGNATURE = 2 * _BLOCK
_STEADY_W = 3.0
_CALM_SHARE = 0.03
_GAP_S = 0.5

_Found = tuple[int, str, float, np.ndarray]
"""The event's cycle, change, watts and signature."""


def find_events(window: Waveform, min_step_w: float = MIN_STEP_W) -> Events:
    """Find the events that ``window.span`` answers for, or all of them if it has no span.

    Raises :class:`InputError` if the voltage is not that of a mains supply.
    """
    span = window.span or Span(window.start_ns, window.stop_ns)
    searched = Span(max(span.start_ns, window.start_ns), min(span.stop_ns, window.stop_ns))
    rate, first_sample = window.sample_rate, window.first_sample
    cycles = _live_cycles(find_cycles(window))

    tile_ns = TILE_S * SECOND_NS
    tiles = ((window.start_ns % tile_ns) / SECOND_NS + cycles.start / rate) // TILE_S
    gaps = np.flatnonzero(cycles.start[1:] - cycles.stop[:-1] > _GAP_S * rate) + 1
    low, high = (sample_at(time_ns, rate) - first_sample for time_ns in span)
    found = [
        event
        for first, stop in pairwise([0, *gaps.tolist(), len(cycles)])
        for event in _Stretch(window, cycles, tiles, slice(first, stop), min_step_w).events(
            low, high
        )
    ]
    times = [time_of_sample(first_sample + round(cycles.start[e[0]]), rate) for e in found]
    return Events(
        window.meter,
        searched,
        time_ns=np.array(times, np.int64),
        change=np.array([event[1] for event in found], str),
        watts=np.array([event[2] for event in found], np.float64),
        signatures=np.array([event[3] for event in found], np.float32).reshape(-1, 2, POINTS),
    )


def events_or_reject(window: Waveform, min_step_w: float = MIN_STEP_W) -> Events | Reject:
    try:
        return find_events(window, min_step_w)
    except InputError as error:
        start_ns = max(window.span.start_ns if window.span else 0, window.start_ns)
        place = f"from {np.datetime64(start_ns // SECOND_NS, 's')}Z"
        return Reject(window.source or window.meter, place, str(error), time_ns=start_ns)


def _live_cycles(cycles: Cycles) -> Cycles:
    """Leaves out the faint hum of an outage."""
    if not len(cycles):
        raise InputError(
            "the voltage holds no cycle of 50 or 60 Hz; "
            "check the sample rate, and that voltage and current are not swapped"
        )
    live = cycles[(cycles.volts >= MIN_VOLTS) & (cycles.volts <= MAX_VOLTS)]
    if not len(live):
        raise InputError(
            f"the voltage is {np.median(cycles.volts):.3g} V RMS, which is no mains supply; check "
            "the channels' order, and voltage_scale and current_scale in a recordings.csv or frame"
        )
    return live


class _Stretch:
    """Cycles with no long gap among them. States are slices of these cycles."""

    def __init__(
        self, window: Waveform, cycles: Cycles, tiles: np.ndarray, rows: slice, min_step_w: float
    ) -> None:
        self.window, self.first, self.min_step_w = window, rows.start, min_step_w
        self.start, self.stop, self.tiles = cycles.start[rows], cycles.stop[rows], tiles[rows]
        self.watts, self.volts = cycles.watts[rows], cycles.volts[rows]

    def events(self, low: int, high: int) -> Iterator[_Found]:
        """Those whose state before starts between two samples."""
        owned = (low <= self.start) & (self.start < high)
        if not owned[0] and np.ptp(self.watts) < self.min_step_w:
            return
        states = self._states()
        if owned[0]:
            yield from self._running(states[0], states[1])
        for before, after in zip(states[::2], states[1::2], strict=True):
            if owned[before.start]:
                yield from self._step(before, after)

    def _running(self, opening: slice, first: slice) -> Iterator[_Found]:
        switches = any(self._step(opening, first))
        initial = opening if switches else first
        level = self.watts[initial].mean()
        # A cycle or two before a switch-on may hold the start of it, and prove no other load.
        if abs(level) >= IDLE_W and (initial.stop >= _BLOCK or not switches):
            signature = self._cycle(initial)
            signature[1] *= np.sign(level)
            yield self.first, "running", abs(level), signature

    def _states(self) -> list[slice]:
        """The states on either side of each unsteady passage, in pairs. The first opens the
        stretch, and the last closes it."""
        count = len(self.watts)
        starts = _steady_starts(self.watts, self.tiles).tolist()
        # Of each steady stretch, take the cycles furthest from the passage.
        inner = []
        for k in np.flatnonzero(np.diff(starts) > 1):
            inner.append(slice(starts[k], starts[k] + _SIGNATURE))
            inner.append(slice(starts[k + 1] + _BLOCK, starts[k + 1] + _STATE))
        head, tail = _short_state(self.watts), _short_state(self.watts[::-1])
        if not starts:
            if head and tail and head + tail <= count:
                return [slice(0, head), slice(count - tail, count)]
            return [slice(0, count)] * 2
        first = slice(starts[0] + _BLOCK, starts[0] + _STATE)
        last = slice(starts[-1], starts[-1] + _SIGNATURE)
        opening = slice(0, head) if head and starts[0] > 0 else first
        closing = slice(count - tail, count) if tail and starts[-1] + _STATE < count else last
        return [opening, first, *inner, last, closing]

    def _step(self, before: slice, after: slice) -> Iterator[_Found]:
        old, new = self.watts[before].mean(), self.watts[after].mean()
        # What already runs follows the supply: a heater's power goes with the voltage squared.
        sag = abs(self.volts[after].mean() / self.volts[before].mean() - 1)
        wander = max(_wander(self.watts[before]), _wander(self.watts[after]))
        if abs(new - old) < max(self.min_step_w, 3 * wander) + 2 * sag * min(abs(old), abs(new)):
            return
        # A meter draws power, so negative power means a reversed clamp.
        polarity = np.sign(old + new)
        switched_on = polarity * (new - old) > 0
        was, now = self._cycle(before), self._cycle(after)
        voltage = now[0] if switched_on else was[0]
        signature = np.stack([voltage, np.sign(new - old) * (now[1] - was[1])])
        onset = _onset(self.watts[before.start : after.stop], before.stop - before.start, new - old)
        change = "on" if switched_on else "off"
        yield self.first + before.start + onset, change, abs(new - old), signature

    def _cycle(self, state: slice) -> np.ndarray:
        return mean_cycle(self.window, self.start[state], self.stop[state])


def _steady_starts(watts: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """The cycles at which a steady stretch starts. A tile with none takes its calmest."""
    if len(watts) < _STATE:
        return np.empty(0, np.int64)
    count = len(watts) - _STATE + 1
    means = np.convolve(watts, np.full(_BLOCK, 1 / _BLOCK), "valid")
    blocks = np.stack([means[k : k + count] for k in range(0, _STATE, _BLOCK)])
    spread = np.ptp(blocks, axis=0)
    steady = spread <= _STEADY_W
    doubtful = np.flatnonzero(~steady)
    if len(doubtful):
        changes = sliding_window_view(np.abs(watts[2:] - watts[:-2]), _STATE - 2)[doubtful]
        steady[doubtful] = spread[doubtful] <= 1.5 * np.median(changes, axis=1)
    # A load that keeps wandering is never steady, so the calmest stretch nearby has to do.
    calmest = spread == minimum_filter1d(spread, 2 * _STATE + 1, mode="nearest")
    steady |= calmest & (spread <= _CALM_SHARE * np.abs(blocks[1]))

    # The tiles at the ends may be slivers, so the ends are judged by their own length.
    everywhere, tiles = np.arange(count), tiles[:count]
    restless = [everywhere[tiles == tile] for tile in np.setdiff1d(tiles, tiles[steady])]
    restless = [rows for rows in restless if rows[0] > 0 and rows[-1] < count - 1]
    if not steady[: 2 * _STATE].any() and not _short_state(watts):
        restless.append(everywhere[:_STATE])
    if not steady[-2 * _STATE :].any():
        restless.append(everywhere[-_STATE:])
    for rows in restless:
        steady[rows[spread[rows].argmin()]] = True
    return np.flatnonzero(steady)


def _short_state(watts: np.ndarray) -> int:
    """How many of the first cycles make a state, where a recording leaves no room for a whole
    one. A single cycle with next to no load will do; a running load needs a block."""
    watts = watts[:_SIGNATURE]
    for floor in (IDLE_W, MIN_STEP_W):
        if abs(watts[0]) < floor:
            return int(np.cumprod(np.abs(watts) < floor).sum())
    alike = np.abs(watts - np.resize(watts[:2], len(watts))) <= _STEADY_W + 0.01 * abs(watts[0])
    count = int(np.cumprod(alike).sum()) // 2 * 2
    return count if count >= _BLOCK else 0


def _wander(watts: np.ndarray) -> float:
    """How far the power moves within a state, apart from alternating between cycles."""
    return float(np.std(watts[1:] + watts[:-1]) / 2) if len(watts) > 2 else 0.0


def _onset(watts: np.ndarray, known: int, step: float) -> int:
    """The first cycle after the ``known`` ones that jumps by a tenth of the step, and from which
    the power does not fall back. For a slow start, the first that has crept that far."""
    threshold = max(0.1 * abs(step), min(6 * _wander(watts[:known]), 0.6 * abs(step)))
    later = np.arange(known, len(watts))
    progress = np.sign(step) * (watts[known:] - watts[:known].mean())
    pairs = np.append((progress[1:] + progress[:-1]) / 2, np.inf)
    lasting = np.minimum.accumulate(pairs[::-1])[::-1] > threshold / 2
    jumps = lasting & (np.abs(watts[later] - watts[np.maximum(later - 2, 0)]) > threshold)
    return known + int(np.argmax(jumps if jumps.any() else lasting & (progress > threshold)))
