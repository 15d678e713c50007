"""Steps in a load's power: where each starts, and the steady states on either side.

A step starts with a jump or a drift, and lasts until the power settles, the next one starts, or
``REACH_S`` has passed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from wattprint.signal.compiled import kernel
from wattprint.signal.cycle_power import BLOCK_CYCLES, STATE_CYCLES, CyclePower, SteadyState

MIN_STEP_W = 15.0
"""The smallest step that counts by its active power. Half as many var count too, and so
does a fifth as many watts where nothing else runs."""
IDLE_W = 3.0
"""Below this, nothing is running."""
REACH_S = 4.003
"""The longest that a step may last. Like the times below, it is not a whole number of cycles, so
that rounding cannot decide whether a cycle lies within it."""

_HALF, _LONG = STATE_CYCLES // 2, 3 * STATE_CYCLES
_STAGE_S, _SURGE_S = 2.003, 0.403
"""A later stage of a start must come within ``_STAGE_S`` of the stage before. A fall that comes
within ``_SURGE_S`` is the end of an inrush."""
_SETTLED_SHARE = 0.01
"""A step has settled once the power moves by less than this share of it."""
_DRIFT_SHARE = 0.015
"""A drift must be at least this share of what already runs."""
_EDGE_SHARE = 0.03
"""The few cycles between a step and the recording's edge must agree within this share of it."""
_SUPPLY_DOUBT = 0.05
"""The share of the correction for the voltage that may be wrong."""


class Step(NamedTuple):
    """A change of the load from one steady state to another.

    Attributes:
        cycle: The cycle at which it starts.
        before: The state before it, or None for the load that is there from the first cycle.
        after: The state after it.
        until: The cycle at which the next step starts.
    """

    cycle: int
    before: SteadyState | None
    after: SteadyState
    until: int


@dataclass(frozen=True)
class _Onset:
    """A place where a step may start.

    Attributes:
        cycle: The cycle at which the jump or the drift was found.
        quiet_until: The cycles before this are not yet disturbed by it.
        jump: (2,) its size in watts and var, or None for a drift.
    """

    cycle: int
    quiet_until: int
    jump: np.ndarray | None


class StepFinder:
    """Finds the steps in a load's power, by change-point detection between steady states.

    Args:
        load: The power in each cycle.
        seconds: (cycles,) the time of each cycle.
        min_step_w: The smallest step that counts by its active power.
    """

    def __init__(self, load: CyclePower, seconds: np.ndarray, min_step_w: float) -> None:
        self.load, self.seconds, self.min_step_w = load, seconds, min_step_w
        cycles, jumps = load.jumps()
        onsets = [self._jump_onset(*pair) for pair in zip(cycles.tolist(), jumps, strict=True)]
        onsets += [_Onset(cycle, cycle, None) for cycle in load.drifts(cycles).tolist()]
        self.onsets = sorted(filter(self._has_state_before, onsets), key=lambda onset: onset.cycle)
        self._before, self._plain = cache(self._state_before), cache(self._plain_step)

    def opening(self) -> Step | None:
        """Return the load that runs from the first cycle, as a step, if there can be one."""
        until = self._until(-1)
        state = self._settle(0, until, None) or SteadyState(0, until)
        if until < len(self.load) and until < STATE_CYCLES:
            state = self._before(0)
            # The cycle or two before a switch-on may hold its start, so their power is no proof
            # that another load was running.
            if self._idle(1) and (state.stop < BLOCK_CYCLES or self.load.watts(state) > MIN_STEP_W):
                return None
        return Step(0, None, state, until)

    def steps(self, first: int, stop: int) -> Iterator[tuple[int, Step]]:
        """Yield each onset from cycle ``first`` up to before cycle ``stop``, with its step."""
        for number, onset in enumerate(self.onsets):
            if not first <= onset.cycle < stop or self._continues(number):
                continue
            last = number
            while self._continues(last + 1) and self._apart(number, last + 1) < REACH_S - 1:
                last += 1
            before, until = self._before(number), self._until(last)
            after = self._settle(self.onsets[last].cycle + 1, until, before, onset.cycle)
            if after and self._counts(onset, before, after):
                cycle = self._first_cycle(onset, before, after)
                yield onset.cycle, Step(cycle, before, after, until)

    def _jump_onset(self, cycle: int, jump: np.ndarray) -> _Onset:
        """Trace a jump back to its start. It was found at the middle of its cycles."""
        quiet = _quiet_until(self.load.power, self.load.tolerance, cycle, jump[0], jump[1])
        # The last quiet cycle is left out. It may hold a small part of the jump, which would matter
        # if the load that is already running is small.
        return _Onset(cycle, quiet - (quiet > BLOCK_CYCLES), jump)

    def _has_state_before(self, onset: _Onset) -> bool:
        """Whether enough cycles come before an onset to show the level that it starts from.

        A running load needs a block or two cycles that agree, but a single cycle with next to no
        load will do. Any other onset is part of the load that the recording starts with.
        """
        if onset.quiet_until >= BLOCK_CYCLES:
            return True
        ahead = self.load.measured[0, onset.cycle : onset.cycle + STATE_CYCLES]
        if self._idle(1):
            return abs(ahead.mean()) >= self.min_step_w
        return bool(onset.jump is not None and self._level(onset.cycle + 1, onset.jump))

    def _until(self, number: int) -> int:
        """Return the cycle at which the next onset after this one disturbs the power."""
        following = self.onsets[number + 1 : number + 2]
        return following[0].quiet_until if following else len(self.load)

    def _apart(self, earlier: int, later: int) -> float:
        """Return the seconds between two onsets."""
        return self.seconds[self.onsets[later].cycle] - self.seconds[self.onsets[earlier].cycle]

    def _idle(self, most: int, direction: int = 1) -> int:
        """Count how many of the first cycles, or the last, have next to no load, up to ``most``."""
        watts = abs(self.load.measured[0, ::direction][:most])
        floor = IDLE_W if watts[0] < IDLE_W else MIN_STEP_W
        return int(np.cumprod(watts < floor).sum())

    def _level(self, most: int, step: np.ndarray, direction: int = 1) -> int:
        """Count how many of the first cycles, or the last, hold one level beside a (2,) step.

        It is 0 unless the step is far larger than the noise. A lone cycle might hold the switching
        itself, so it counts only if the next cycle clearly does.
        """
        power, size = self.load.power[:, ::direction], np.hypot(*step)
        if size < max(
            5 * np.hypot(*self.load.tolerance[:, ::direction][:, 0]), 2 * self.min_step_w
        ):
            return 0
        moved = np.hypot(*(power[:, :BLOCK_CYCLES] - power[:, :1])) / size
        count = int(np.cumprod(moved[:most] < _EDGE_SHARE).sum())
        is_next = moved[1] < moved[2] - _EDGE_SHARE and np.ptp(moved[2:]) < _EDGE_SHARE
        return count if count > 1 or is_next else 0

    def _state_before(self, number: int) -> SteadyState:
        """Return the steady state that leads up to an onset."""
        onset = self.onsets[number]
        if onset.quiet_until >= BLOCK_CYCLES:
            return self.load.state_until(0, onset.quiet_until)
        if idle := self._idle(max(onset.quiet_until, 1)):
            return SteadyState(0, idle)
        assert onset.jump is not None
        return SteadyState(0, self._level(onset.cycle + 1, onset.jump))

    def _settle(
        self, first: int, until: int, before: SteadyState | None, onset: int = 0
    ) -> SteadyState | None:
        """Return the first steady state from cycle ``first`` on, or the last cycles in reach."""
        load = self.load
        stop = min(until, int(np.searchsorted(self.seconds, self.seconds[onset] + REACH_S)))
        centres = slice(first + _HALF, max(stop - _HALF + 1, 0))
        origin = load.mean(before)[:, None] if before else np.zeros((2, 1))
        progress = np.hypot(*(load.power[:, centres] - origin))
        limit = np.maximum(load.tolerance[:, centres], _SETTLED_SHARE * progress)
        for offset in np.flatnonzero((load.spread[:, centres] <= limit).all(axis=0))[:1].tolist():
            return SteadyState(first + offset, first + offset + STATE_CYCLES)
        if stop - first >= BLOCK_CYCLES:
            return self.load.state_until(first, stop)
        if stop < len(load):
            return None
        most, step = stop - first + 1, load.power[:, -1] - origin[:, 0]
        count = self._idle(most, -1) or self._level(most, step, -1)
        return SteadyState(stop - count, stop) if count else None

    def _plain_step(self, number: int) -> np.ndarray:
        """Return (2,) the change in watts and var up to the next onset."""
        onset, before = self.onsets[number], self._before(number)
        after = self._settle(onset.cycle + 1, self._until(number), before, onset.cycle) or before
        return self.load.mean(after) - self.load.mean(before)

    def _continues(self, number: int) -> bool:
        """Whether an onset is only a later stage of the start before it."""
        if not 0 < number < len(self.onsets) or self._apart(number - 1, number) > _STAGE_S:
            return False
        earlier, onset = self.onsets[number - 1 : number + 1]
        # The jump, unlike the settled step, is known without looking far ahead.
        before, ahead = (
            self._before(number),
            SteadyState(onset.cycle + 1, onset.cycle + 1 + BLOCK_CYCLES),
        )
        if onset.jump is None or ahead.stop > len(self.load):
            return False
        start, earlier_state = self._plain(number - 1), self._before(number - 1)
        # Negative power may be an export or a reversed clamp, so a step either way may be a start.
        is_import = min(self.load.watts(earlier_state), self.load.watts(before)) > -IDLE_W
        polarity = 1 if is_import else np.sign(start[0])
        if (start := polarity * start)[0] < self.min_step_w:
            return False
        stage = polarity * (self.load.mean(ahead) - self.load.mean(before))
        if stage[0] > 0:  # A slow start may end with a jump, as a magnetron's does.
            unsettled = before.stop - before.start == BLOCK_CYCLES
            return earlier.jump is None and unsettled and start[0] > 0.2 * stage[0]
        if start[0] + stage[0] < max(self.min_step_w, 0.04 * start[0]):
            return False
        # Only what was running can have stopped. A larger fall is the end of an inrush.
        others_w, others_var = polarity * self.load.measured[:, earlier_state.rows].mean(axis=1)
        alike = -stage @ start > 0.94 * np.hypot(*stage) * np.hypot(*start)
        motor = alike and -stage[1] > max(1.2 * abs(others_var), -0.2 * stage[0])
        # Solar panels hide some of the other loads, so the fall must also be most of the start.
        too_large = others_w > -IDLE_W and -stage[0] > max(1.2 * others_w, 0.5 * start[0])
        is_alone = abs(others_w) < self.min_step_w and abs(others_var) < self.min_step_w
        return motor or too_large or is_alone or self._apart(number - 1, number) < _SURGE_S

    def _counts(self, onset: _Onset, before: SteadyState, after: SteadyState) -> bool:
        """Whether a step is large enough, and clear enough of the noise, to be an event."""
        watts, var = abs(self.load.mean(after) - self.load.mean(before))
        wander_w, wander_var = np.maximum(self.load.wander(before), self.load.wander(after))
        running = min(abs(self.load.watts(state)) for state in (before, after))
        # Loads that wander, such as computers, do so in active power. So a small load shows best
        # in reactive power.
        explained = abs(abs(self.load.watts(after) - self.load.watts(before)) - watts)
        least_w, least_var = np.array([1, 0.5]) * self.min_step_w + _SUPPLY_DOUBT * explained
        if onset.jump is None:
            least_w = max(least_w, _DRIFT_SHARE * running)
            least_var = max(least_var, _DRIFT_SHARE * abs(self.load.measured[1, onset.cycle]))
        if var >= max(least_var, 4 * wander_var) and watts >= 1:
            return True
        if running < IDLE_W:
            return watts >= max(self.min_step_w / 5, 3 * wander_w)
        return watts >= max(least_w, 3 * wander_w) and self._lasts(onset, watts)

    def _lasts(self, onset: _Onset, watts: float) -> bool:
        """Whether a small step among restless loads also shows between the seconds around it."""
        if watts >= 2 * self.min_step_w or self.load.noise[0, onset.cycle] < 1:
            return True
        power, cycle = self.load.smooth[0], onset.cycle
        sides = power[max(cycle - _LONG, 0) : cycle + 1], power[cycle : cycle + _LONG]
        return abs(np.median(sides[1]) - np.median(sides[0])) >= self.min_step_w

    def _first_cycle(self, onset: _Onset, before: SteadyState, after: SteadyState) -> int:
        """Return the cycle at which a step really begins, which may differ from its onset's."""
        load = self.load
        if onset.jump is None:
            step = load.mean(after) - load.mean(before)
            weights = self._weights(step, onset)
            change = load.smooth[:, before.stop : after.stop] - load.mean(before)[:, None]
            floor = max(0.01, 2 * abs(weights) @ load.wander(before))
            begun = np.minimum.accumulate((weights @ change)[::-1])[::-1] > floor
            return before.stop + int(begun.argmax())
        # The cycle that best divides those like the state before from those like the next block.
        next_block = min(after.start, onset.cycle + _HALF)
        cycles = np.arange(before.stop - 1, min(next_block + BLOCK_CYCLES, after.stop))
        pattern = load.power[:, before.rows][:, -BLOCK_CYCLES:]
        change = load.power[:, cycles] - pattern.take(cycles - before.stop, axis=1, mode="wrap")
        weights = self._weights(change[:, next_block - cycles[0] :].mean(axis=1), onset)
        progress = np.clip(weights @ change, 0, 1)
        return int(cycles[np.append(0, np.cumsum(progress - 0.35)[:-1]).argmin()])

    def _weights(self, step: np.ndarray, onset: _Onset) -> np.ndarray:
        """Return inverse-variance weights that turn watts and var into a share of a step."""
        weights = step / self.load.tolerance[:, onset.cycle] ** 2
        return weights / (weights @ step + 1e-12)


@kernel
def _quiet_until(
    power: np.ndarray, tolerance: np.ndarray, cycle: int, jump_w: float, jump_var: float
) -> int:
    """Go back from a jump, by up to a block, to a cycle that repeats the one 2 or 6 before it."""
    least = 0.05 * np.hypot(jump_w, jump_var)
    limit_w, limit_var = max(2 * tolerance[0, cycle], least), max(2 * tolerance[1, cycle], least)
    quiet = cycle
    while quiet > max(cycle - BLOCK_CYCLES, 1):
        for lag in 2, BLOCK_CYCLES:
            change = np.abs(power[:, quiet - 1] - power[:, max(quiet - 1 - lag, 0)])
            if change[0] <= limit_w and change[1] <= limit_var:
                return quiet
        quiet -= 1
    return quiet
