"""The switching in a capture of a few cycles, such as an analyser saves around a trigger.

A capture is too short for the statistics that ``steps`` rests on. But it holds one switching at
the most, so whole cycles of the current can be compared with their neighbours.
"""

import numpy as np

from wattprint.signal.cycle_power import STATE_CYCLES, SteadyState
from wattprint.signal.steps import IDLE_W, Step

CAPTURE_CYCLES = STATE_CYCLES + STATE_CYCLES // 2
"""A stretch of fewer cycles than this is a capture."""

_HARMONICS = slice(1, 16)
"""The offset is left out, since an inductor's takes many cycles to decay."""
_TRANSIENT_SHARE = 0.1
"""A change between two cycles belongs to the switching if it is this share of the largest."""
_NOISE = 3.0
"""A step must be this many times the usual change between cycles."""
_SURGE = 10.0
"""A cycle with this many times the current of both states is an inrush."""
_SETTLED_SHARE = 0.03
"""The cycles of a state agree within this share of the step."""


def capture_step(current: np.ndarray, volts: np.ndarray, min_step_w: float) -> Step:
    """Find the one switching in a capture, by the largest change between neighbouring cycles.

    Args:
        current: (cycles, points) amperes.
        volts: (cycles,) the RMS voltage of each cycle.
        min_step_w: The smallest step that counts by its active power.

    Returns:
        The step. If there is none, its ``before`` is None, and its ``after`` holds the longest
        undisturbed run of cycles at either end.
    """
    count = len(current)
    # On this scale, the distance between two cycles is the apparent power of their difference.
    phasors = np.fft.rfft(current, norm="forward")[:, _HARMONICS] * np.sqrt(2) * volts.mean()
    changes = np.linalg.norm(np.diff(phasors, axis=0), axis=1)
    if count < 2 or changes.max() < IDLE_W:
        return Step(0, None, SteadyState(0, count), count)
    calm = min(changes[0], changes[-1], np.median(changes)) if count > 4 else 0.0
    restless = max(changes[0], changes[-1])
    floor = max(_TRANSIENT_SHARE * changes.max(), _NOISE * calm)
    # A load that wanders, or whose inrush is still dying down, moves on one side only.
    if restless < changes.max() / _NOISE:
        floor = max(floor, 2 * restless)
    if not len(disturbed := np.flatnonzero(changes > floor)):
        return Step(0, None, SteadyState(0, count), count)

    onset, settled = int(disturbed[0]) + 1, int(disturbed[-1]) + 1
    size = np.linalg.norm(phasors[-1] - phasors[0])
    before = SteadyState(0, _agreeing(phasors[:onset], size))
    after = SteadyState(count - _agreeing(phasors[settled:][::-1], size), count)
    if _is_step(phasors, volts, before, after, min_step_w):
        return Step(onset, before, after, count)
    longer = max(before, after, key=lambda state: state.cycles)
    return Step(0, None, longer if longer.cycles > 1 or count < 6 else SteadyState(0, count), count)


def _agreeing(phasors: np.ndarray, step_va: float) -> int:
    """Count the first cycles that are alike, but at least two if there are that many."""
    apart = np.linalg.norm(phasors[1:] - phasors[0], axis=1)
    if not len(apart):
        return 1
    return 1 + int(np.cumprod(apart <= max(1.2 * apart[0], _SETTLED_SHARE * step_va)).sum())


def _is_step(
    phasors: np.ndarray,
    volts: np.ndarray,
    before: SteadyState,
    after: SteadyState,
    min_step_w: float,
) -> bool:
    """Whether two states differ by more than their noise and the supply's change explain."""
    sides = [phasors[state.rows] for state in (before, after)]
    means = [side.mean(axis=0) for side in sides]
    step, running = np.linalg.norm(means[1] - means[0]), min(map(np.linalg.norm, means))
    supply = abs(np.log(volts[after.rows].mean() / volts[before.rows].mean()))
    least = 2 * supply * running + (IDLE_W if running < min_step_w else min_step_w / 2)
    margin = 2.0
    if running < min_step_w and np.linalg.norm(phasors, axis=1).max() > _SURGE * (step + running):
        # A lamp's inrush shows that it started, though it then draws little more than the noise.
        least, margin = 0.0, 1.0
    for side in sides:
        if len(side) > 1:
            least = max(least, margin * np.linalg.norm(np.diff(side, axis=0), axis=1).mean())
        else:
            # The switching may lie within a lone cycle, which then has unlike halves.
            least = max(least, min_step_w, 20 * np.linalg.norm(side[0, 1::2]))
    return bool(step >= least)
