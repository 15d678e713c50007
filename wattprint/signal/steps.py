"""Steps in a load's power: where each starts, and the steady states on either side.

A step starts with a jump or a drift, and lasts until the power settles, the next one starts, or
``REACH_S`` has passed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from wattprint.signal.load_track import BLOCK, STATE, LoadTrack, State

MIN_STEP_W = 15.0
"""The smallest step that counts by its active power. Half as many var count too, and so
does a fifth as many watts where nothing else runs."""
IDLE_W = 3.0
"""Below this, nothing is running."""
# These times are no whole numbers of cycles, at which rounding would decide.
REACH_S = 4.003

_HALF, _LONG = STATE // 2, 3 * STATE
_STAGE_S, _SURGE_S = 2.003, 0.403
_SETTLED_SHARE = 0.01
_DRIFT_SHARE = 0.015
_SUPPLY_DOUBT = 0.05


class Step(NamedTuple):
    cycle: int
    before: State | None
    """None for the load that is there from the first cycle."""
    after: State
    watts: float
    """The change, with the sign of the readings."""
    until: int
    """Where the next step starts."""


@dataclass(frozen=True)
class _Onset:
    cycle: int
    quiet_until: int
    jump: np.ndarray | None
    """None for a drift."""


class StepFinder:
    """``seconds`` is the time of each of the track's cycles."""

    def __init__(self, track: LoadTrack, seconds: np.ndarray, min_step_w: float) -> None:
        self.track, self.seconds, self.min_step_w = track, seconds, min_step_w
        cycles, jumps = track.jumps()
        onsets = [self._jump_onset(*pair) for pair in zip(cycles.tolist(), jumps, strict=True)]
        onsets += [_Onset(cycle, cycle, None) for cycle in track.drifts(cycles).tolist()]
        self.onsets = sorted(filter(self._has_state_before, onsets), key=lambda onset: onset.cycle)
        self._before, self._plain = cache(self._state_before), cache(self._plain_step)

    def opening(self) -> Step | None:
        """The load that runs from the first cycle, if there is one."""
        until = self._until(-1)
        state = self._settle(0, until, None) or State(0, until)
        if until < len(self.track) and until < STATE:
            state = self._before(0)
            # A cycle or two before a switch-on may hold the start of it, and prove no other load.
            if state.stop < BLOCK or (self._idle(1) and self.track.watts(state) > MIN_STEP_W):
                return None
        watts = self.track.watts(state)
        return Step(0, None, state, watts, until) if abs(watts) >= IDLE_W else None

    def steps(self, first: int, stop: int) -> Iterator[Step]:
        """Those whose onset lies between two cycles."""
        for number, onset in enumerate(self.onsets):
            if not first <= onset.cycle < stop or self._continues(number):
                continue
            last = number
            while self._continues(last + 1) and self._apart(number, last + 1) < REACH_S - 1:
                last += 1
            before, until = self._before(number), self._until(last)
            after = self._settle(self.onsets[last].cycle + 1, until, before, onset.cycle)
            if after and self._counts(onset, before, after):
                watts = float((self.track.mean(after) - self.track.mean(before))[0])
                yield Step(self._first_cycle(onset, before, after), before, after, watts, until)

    def _jump_onset(self, cycle: int, jump: np.ndarray) -> _Onset:
        """A jump may take a few cycles, and is found at their middle."""
        limit = np.maximum(2 * self.track.tolerance[:, cycle], 0.05 * np.hypot(*jump))
        power, quiet = self.track.power, cycle
        while quiet > max(cycle - BLOCK, 1):
            earlier = power[:, np.maximum(quiet - 1 - np.array([2, BLOCK]), 0)].T
            if (abs(power[:, quiet - 1] - earlier) <= limit).all(axis=1).any():
                break
            quiet -= 1
        # The last cycle may hold a sliver of the jump, which is much beside a small load.
        return _Onset(cycle, quiet - (quiet > BLOCK), jump)

    def _has_state_before(self, onset: _Onset) -> bool:
        """Any other onset is part of the load that the recording starts with. A single cycle with
        next to no load will do, where a running load needs a block."""
        if onset.quiet_until >= BLOCK:
            return True
        ahead = self.track.measured[0, onset.cycle : onset.cycle + STATE]
        return bool(self._idle(1)) and abs(ahead.mean()) >= self.min_step_w

    def _until(self, number: int) -> int:
        following = self.onsets[number + 1 : number + 2]
        return following[0].quiet_until if following else len(self.track)

    def _apart(self, earlier: int, later: int) -> float:
        return self.seconds[self.onsets[later].cycle] - self.seconds[self.onsets[earlier].cycle]

    def _idle(self, most: int, direction: int = 1) -> int:
        """How many of the first cycles, or the last, have next to no load."""
        watts = abs(self.track.measured[0, ::direction][:most])
        floor = IDLE_W if watts[0] < IDLE_W else MIN_STEP_W
        return int(np.cumprod(watts < floor).sum())

    def _state_before(self, number: int) -> State:
        stop = self.onsets[number].quiet_until
        return (
            self.track.state_until(0, stop) if stop >= BLOCK else State(0, self._idle(max(stop, 1)))
        )

    def _settle(self, first: int, until: int, before: State | None, onset: int = 0) -> State | None:
        """The first steady state, or else the last cycles that are within reach."""
        track = self.track
        stop = min(until, int(np.searchsorted(self.seconds, self.seconds[onset] + REACH_S)))
        centres = slice(first + _HALF, max(stop - _HALF + 1, 0))
        origin = track.mean(before)[:, None] if before else np.zeros((2, 1))
        progress = np.hypot(*(track.power[:, centres] - origin))
        limit = np.maximum(track.tolerance[:, centres], _SETTLED_SHARE * progress)
        for offset in np.flatnonzero((track.spread[:, centres] <= limit).all(axis=0))[:1].tolist():
            return State(first + offset, first + offset + STATE)
        if stop - first >= BLOCK:
            return self.track.state_until(first, stop)
        idle = self._idle(stop - first + 1, -1) if stop == len(track) else 0
        return State(stop - idle, stop) if idle else None

    def _plain_step(self, number: int) -> np.ndarray:
        """The change up to the next onset, in watts and var. Positive watts are more load."""
        onset, before = self.onsets[number], self._before(number)
        after = self._settle(onset.cycle + 1, self._until(number), before, onset.cycle) or before
        polarity = self.track.polarity(before, after)
        return polarity * (self.track.mean(after) - self.track.mean(before))

    def _continues(self, number: int) -> bool:
        """Whether an onset is only a later stage of the start before it."""
        if not 0 < number < len(self.onsets) or self._apart(number - 1, number) > _STAGE_S:
            return False
        earlier, onset = self.onsets[number - 1 : number + 1]
        # The jump, unlike the settled step, is known without looking far ahead.
        before, ahead = self._before(number), State(onset.cycle + 1, onset.cycle + 1 + BLOCK)
        if onset.jump is None or ahead.stop > len(self.track):
            return False
        start = self._plain(number - 1)
        if start[0] < self.min_step_w:
            return False
        polarity = self.track.polarity(before)
        stage = polarity * (self.track.mean(ahead) - self.track.mean(before))
        if stage[0] > 0:  # A slow start may end with a jump, as a magnetron's does.
            unsettled = before.stop - before.start == BLOCK
            return earlier.jump is None and unsettled and start[0] > 0.2 * stage[0]
        if start[0] + stage[0] < max(self.min_step_w, 0.04 * start[0]):
            return False
        # Only what was running can have stopped. A larger fall is the end of an inrush.
        earlier_state = self._before(number - 1)
        others_w, others_var = polarity * self.track.measured[:, earlier_state.rows].mean(axis=1)
        alike = -stage @ start > 0.94 * np.hypot(*stage) * np.hypot(*start)
        motor = alike and -stage[1] > max(1.2 * abs(others_var), -0.2 * stage[0])
        return motor or -stage[0] > 1.2 * others_w or self._apart(number - 1, number) < _SURGE_S

    def _counts(self, onset: _Onset, before: State, after: State) -> bool:
        watts, var = abs(self.track.mean(after) - self.track.mean(before))
        wander_w, wander_var = np.maximum(self.track.wander(before), self.track.wander(after))
        running = min(abs(self.track.watts(state)) for state in (before, after))
        # Loads that wander, such as computers, do so in active power. So a small load shows best
        # in reactive power.
        explained = abs(abs(self.track.watts(after) - self.track.watts(before)) - watts)
        least_w, least_var = np.array([1, 0.5]) * self.min_step_w + _SUPPLY_DOUBT * explained
        if onset.jump is None:
            least_w = max(least_w, _DRIFT_SHARE * running)
            least_var = max(least_var, _DRIFT_SHARE * abs(self.track.measured[1, onset.cycle]))
        if var >= max(least_var, 4 * wander_var) and watts >= 1:
            return True
        if running < IDLE_W:
            return watts >= max(self.min_step_w / 5, 3 * wander_w)
        return watts >= max(least_w, 3 * wander_w) and self._lasts(onset, watts)

    def _lasts(self, onset: _Onset, watts: float) -> bool:
        """Among restless loads, a small step must also show between the seconds on either side."""
        if watts >= 2 * self.min_step_w or self.track.noise[0, onset.cycle] < 1:
            return True
        power, cycle = self.track.smooth[0], onset.cycle
        sides = power[max(cycle - _LONG, 0) : cycle + 1], power[cycle : cycle + _LONG]
        return abs(np.median(sides[1]) - np.median(sides[0])) >= self.min_step_w

    def _first_cycle(self, onset: _Onset, before: State, after: State) -> int:
        track = self.track
        if onset.jump is None:
            step = track.mean(after) - track.mean(before)
            weights = self._weights(step, onset)
            change = track.smooth[:, before.stop : after.stop] - track.mean(before)[:, None]
            floor = max(0.01, 2 * abs(weights) @ track.wander(before))
            begun = np.minimum.accumulate((weights @ change)[::-1])[::-1] > floor
            return before.stop + int(begun.argmax())
        # The cycle that best divides those like the state before from those like the next block.
        next_block = min(after.start, onset.cycle + _HALF)
        cycles = np.arange(before.stop - 1, min(next_block + BLOCK, after.stop))
        pattern = track.power[:, before.rows][:, -BLOCK:]
        change = track.power[:, cycles] - pattern.take(cycles - before.stop, axis=1, mode="wrap")
        weights = self._weights(change[:, next_block - cycles[0] :].mean(axis=1), onset)
        progress = np.clip(weights @ change, 0, 1)
        return int(cycles[np.append(0, np.cumsum(progress - 0.35)[:-1]).argmin()])

    def _weights(self, step: np.ndarray, onset: _Onset) -> np.ndarray:
        """Turn watts and var into a share of the step, trusting the quieter more."""
        weights = step / self.track.tolerance[:, onset.cycle] ** 2
        return weights / (weights @ step + 1e-12)
