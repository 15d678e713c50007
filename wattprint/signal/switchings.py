"""The switchings on one phase: each step in its power, with the current that made the step."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattprint.schemas import Waveform
from wattprint.signal.bursts import burst_pattern
from wattprint.signal.captures import CAPTURE_CYCLES, capture_step
from wattprint.signal.clamps import has_inrush, step_evidence
from wattprint.signal.cycle_power import BLOCK_CYCLES, CyclePower, SteadyState
from wattprint.signal.cycles import POINTS, Cycles, resample_cycles
from wattprint.signal.signatures import CYCLES, signature
from wattprint.signal.steps import IDLE_W, Step, StepFinder

_GAP_S = 0.5
"""A longer gap between cycles starts the search afresh."""
_REACTIVE_SHARE = 0.1
"""If a step's watts are below this share of its var, their sign may be the clamp's phase error."""
_TRANSIENT_CYCLES = 10
_TO_PHASORS = np.fft.rfft(np.eye(POINTS), norm="forward")[:, 1:16] * np.sqrt(2)
"""Turns a cycle into the RMS phasors of its first 15 harmonics."""


class Switching(NamedTuple):
    """What one phase shows of an event. ``Event`` describes the attributes that it shares.

    Attributes:
        onset: The sample at which the step was detected, which decides its window.
        sample: The sample at which it starts.
        watts: The load's active power on this phase, which may be slightly negative for a
            capacitor, or for an inductor between two phases.
        direction: 1 or -1 for the direction in which the clamp was taken to point, or 0 if the
            change does not depend on that.
        is_capture: Whether it was found in a capture of a few cycles.
    """

    onset: float
    sample: float
    change: str
    watts: float
    var: float
    signature: np.ndarray
    direction: int
    clarity: float = 1.0
    evidence: float = 0.0
    is_capture: bool = False


def find_switchings(
    phase: Waveform, cycles: Cycles, low: float, high: float, min_step_w: float
) -> Iterator[Switching]:
    """Yield the switchings of a single-phase waveform whose onsets lie between two samples."""
    gaps = np.flatnonzero(cycles.start[1:] - cycles.stop[:-1] > _GAP_S * phase.sample_rate) + 1
    for first, stop in pairwise([0, *gaps.tolist(), len(cycles)]):
        if first < stop and cycles.start[first] < high and cycles.start[stop - 1] >= low:
            found = _Stretch(phase, _filled(cycles[first:stop])).switchings(low, high, min_step_w)
            yield from (switching for switching in found if low <= switching.onset < high)


def _filled(cycles: Cycles) -> Cycles:
    """Repeat the cycle before each short gap, so that a number of cycles is a length of time."""
    periods = np.diff(cycles.start, append=cycles.stop[-1]) / (cycles.stop - cycles.start)
    if periods.max() < 1.5:
        return cycles
    return cycles[np.repeat(np.arange(len(cycles)), np.maximum(periods.round().astype(int), 1))]


class _Stretch:
    """The cycles of one phase between two long gaps, with any bursts evened out."""

    def __init__(self, phase: Waveform, cycles: Cycles) -> None:
        measures = np.array([cycles.watts, cycles.var, cycles.volts])
        pattern, self.periods = burst_pattern(measures)
        measures -= pattern
        self.phase, self.cycles = phase, replace(cycles, volts=measures[2])
        self.load = CyclePower(measures[:2], measures[2])

    def switchings(self, low: float, high: float, min_step_w: float) -> Iterator[Switching]:
        cycles = self.cycles
        if len(cycles) < CAPTURE_CYCLES:
            step = capture_step(resample_cycles(self.phase, cycles)[1], cycles.volts, min_step_w)
            found = [self._switching(step, step.cycle)] if step.before else self._running(step)
            yield from (switching._replace(is_capture=True) for switching in found)
            return
        first, stop = np.searchsorted(cycles.start, [low, high]).tolist()
        finder = StepFinder(self.load, cycles.start / cycles.sample_rate, min_step_w)
        if first == 0 and (opening := finder.opening()):
            yield from self._running(opening)
        for onset, step in finder.steps(first, stop):
            yield self._switching(step, onset)

    def _running(self, step: Step) -> Iterator[Switching]:
        watts, var = self.load.measured[:, step.after.rows] @ step.after.weights
        if abs(watts) >= IDLE_W:
            (voltage, current), sign = self._levelled(step.after), int(np.sign(watts))
            found = signature(voltage.mean(axis=0), sign * current, current[:0])
            start = self.cycles.start[0]
            yield Switching(start, start, "running", abs(watts), sign * var, found, sign)

    def _switching(self, step: Step, onset: int) -> Switching:
        """Describe a step, whose signature is the difference between its two states."""
        assert step.before
        load, cycles, states = self.load, self.cycles, (step.before, step.after)
        points = [self._levelled(state) for state in states]
        levels = np.array([load.measured[:, state.rows] @ state.weights for state in states])
        rise_w, rise_var = load.mean(step.after) - load.mean(step.before)
        stop = min(step.cycle + _TRANSIENT_CYCLES, step.until)
        surges = has_inrush(load.power[0, step.cycle : stop] - load.mean(step.before)[0], rise_w)

        # The direction is a guess from this moment alone. ``Clamps`` corrects it.
        is_import = all(load.measured[0, state.rows].mean() > -IDLE_W for state in states)
        direction = 1 if is_import else int(np.sign(rise_w if surges else levels[:, 0].sum()))
        is_on = direction * rise_w > 0
        if is_reactive := abs(rise_w) < _REACTIVE_SHARE * abs(rise_var):
            is_on = abs(levels[1, 1]) > abs(levels[0, 1])
            direction = 1 if levels[:, 0].sum() > -_REACTIVE_SHARE * abs(rise_var) else -1
        loaded, bare = (1, 0) if is_on else (0, 1)

        means = np.array([side.mean(axis=1) for side in points])
        bare_voltage, bare_current = means[bare]
        exponent = np.median(load.exponent[step.before.start : step.after.stop])
        siemens = (exponent - 1) * levels[bare, 0] / bare_voltage.var()

        def switched_current(voltage: np.ndarray, current: np.ndarray) -> np.ndarray:
            """Subtract the other loads' current, allowing for how it has followed the supply."""
            return current - bare_current - siemens * (voltage - bare_voltage)

        volts = [cycles.volts[state.rows] @ state.weights for state in states]
        own = levels[loaded] - levels[bare] * (volts[loaded] / volts[bare]) ** exponent
        # The start is kept only where it is one, whichever way the clamp turns out to point.
        has_start = is_on and (is_import or surges or is_reactive)
        starting = slice(step.cycle, min(step.cycle + CYCLES * has_start, step.until))
        found = signature(
            means[loaded][0],
            direction * switched_current(*points[loaded]),
            direction * switched_current(*self._without_bursts(starting, step.after.rows)),
        )
        before_v, after_v = cycles.volts[step.before.rows], cycles.volts[step.after.rows]
        evidence = step_evidence(rise_w, surges, before_v, after_v, means @ _TO_PHASORS)
        return Switching(
            cycles.start[onset],
            cycles.start[step.cycle],
            "on" if is_on else "off",
            direction * own[0],
            direction * own[1],
            found,
            0 if is_reactive else direction,
            clarity=min(0.7 + 0.3 * min(state.cycles for state in states) / BLOCK_CYCLES, 1),
            evidence=0.0 if is_reactive else evidence,
        )

    def _levelled(self, state: SteadyState) -> np.ndarray:
        """Return (2, cycles, POINTS) a state's cycles, shifted so that their mean is its level."""
        points = self._without_bursts(state.rows, state.rows)
        if not state.ahead:
            return points
        return points + (state.weights @ points - points.mean(axis=1))[:, None]

    def _without_bursts(self, rows: slice, steady: slice) -> np.ndarray:
        """Return (2, cycles, POINTS) volts and amperes, less the pattern of the ``steady`` ones."""
        points, periods = resample_cycles(self.phase, self.cycles[rows]), self.periods[steady]
        if (period := periods.max()) and period <= len(periods):
            known = points if rows == steady else resample_cycles(self.phase, self.cycles[steady])
            pattern = np.stack([known[:, k::period].mean(axis=1) for k in range(period)], axis=1)
            pattern -= pattern.mean(axis=1, keepdims=True)
            points -= pattern[:, (np.arange(rows.start, rows.stop) - steady.start) % period]
        return points
