"""Active and reactive power, cycle by cycle, as they would be on a steady supply.

Every value depends only on the cycles nearby, so overlapping windows of one stream agree.
"""

from typing import NamedTuple

import numpy as np

from wattprint.signal.runs import true_runs
from wattprint.signal.sliding import extended, mirrored, sliding_means, sliding_rank

BLOCK = 6
"""Cycles that average out loads which fire on every second or third cycle."""
STATE = 4 * BLOCK
"""Cycles in a whole steady state."""

_HALF = STATE // 2
_NONE = np.zeros(_HALF)
_NEARBY = 2 * STATE + 1
_STILL_W, _STILL_NOISE = 3.0, 3.0
_SLOWEST_DECAY = 0.7
_JUMP_W, _JUMP_NOISE = 4.0, 3.0


class State(NamedTuple):
    """Cycles that stand for a level of the load."""

    start: int
    stop: int
    ahead: float = 0.0
    """For two blocks of a decay that is cut short: how many times their difference is to come."""

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def weights(self) -> np.ndarray:
        """What each cycle counts for in the level."""
        if self.ahead:
            return np.repeat([-self.ahead, 1 + self.ahead], BLOCK) / BLOCK
        return np.full(self.stop - self.start, 1 / (self.stop - self.start))


class LoadTrack:
    """Arrays are (2, cycles), in watts and var, unless said otherwise.

    Attributes
    ----------
    measured
        As given.
    exponent : (cycles,) array
        How the running load follows the voltage: 2 for heaters, 0 for regulated supplies.
    power
        Without what changes in the voltage explain. Only its differences mean anything.
    smooth
        The same without spikes, and without what alternates between cycles.
    noise
        The usual change between cycles, apart from trends and short patterns.
    tolerance
        How far the blocks of a steady state may differ.
    spread
        How far they do, in the state that is centred on each cycle.
    """

    def __init__(self, measured: np.ndarray, volts: np.ndarray) -> None:
        self.measured = measured
        self.exponent = _exponent(measured[0], volts)
        running = np.sign(measured[:, 1:]) * np.minimum(abs(measured[:, 1:]), abs(measured[:, :-1]))
        rise = self.exponent[1:] * np.diff(np.log(volts))
        explained = running * np.sign(rise) * np.expm1(abs(rise))
        self.power = measured.copy()
        self.power[:, 1:] -= explained.cumsum(axis=1)

        # The longer lag is blind to short patterns, and the shorter nearly so to an inrush's decay.
        self.noise = np.minimum(_noise(self.power, BLOCK), 2 * _noise(self.power, 2))
        self.tolerance = np.maximum(_STILL_W, _STILL_NOISE * self.noise)
        self.spread = np.ptp(_blocks(self.power), axis=0)
        pairs = sliding_means(extended(self.power, 1 + BLOCK // 2, BLOCK // 2), 2)
        self.smooth = sliding_rank(pairs, BLOCK + 1, BLOCK // 2)

    def __len__(self) -> int:
        return self.power.shape[1]

    def mean(self, state: State) -> np.ndarray:
        return self.power[:, state.rows] @ state.weights

    def watts(self, state: State) -> float:
        """As measured."""
        return float(self.measured[0, state.rows] @ state.weights)

    def polarity(self, *states: State) -> float:
        """A meter draws power, so negative power means a reversed clamp."""
        return np.sign(sum(map(self.watts, states)))

    def wander(self, state: State) -> np.ndarray:
        cycles = self.smooth[:, state.start + 1 + BLOCK * bool(state.ahead) : state.stop]
        return cycles.std(axis=1) if cycles.size else np.zeros(2)

    def state_until(self, first: int, stop: int) -> State:
        """As many of the last blocks as agree, up to a whole state. If the last two differ, the
        level that they decay to, by Aitken's extrapolation, or else the last one."""
        count = min(STATE, stop - first) // BLOCK
        blocks = self.power[:, stop - count * BLOCK : stop].reshape(2, count, BLOCK).mean(axis=2)
        agree = abs(blocks - blocks[:, -1:]) <= self.tolerance[:, stop - 1, None]
        agreeing = int(np.cumprod(agree.all(axis=0)[::-1]).sum())
        if agreeing == 1 and count > 2:
            earlier, later = np.diff(blocks[0, -3:])
            if 0 < earlier * later < _SLOWEST_DECAY * earlier**2:
                return State(stop - 2 * BLOCK, stop, later / (earlier - later))
        return State(stop - agreeing * BLOCK, stop)

    def jumps(self) -> tuple[np.ndarray, np.ndarray]:
        """The cycles at which the power leaves its trend at once, and (jumps, 2) by how much.
        Of several within half a state, the largest stands."""
        first, second, third, fourth = _blocks(self.smooth)
        trend = (second - first + fourth - third) / 2
        jump = third - second - trend
        floor = np.maximum(_JUMP_NOISE * self.noise, np.maximum(_JUMP_W, 0.1 * np.hypot(*trend)))
        # Beside a jump, and at the corners of a ramp, the power departs from a trend by staying.
        jump[(abs(jump) <= np.maximum(floor, abs(trend))) | (abs(third - second) <= floor)] = 0
        # Reactive power is the quieter, and an inrush may end more sharply than it starts.
        rising = jump[0] * self.measured[0] > 0
        size = np.hypot(jump[0], 2 * jump[1]) * np.where(rising, 1.3, 1)
        found = np.flatnonzero(size)
        around = np.concatenate([_NONE, size, _NONE])[found[:, None] + np.arange(STATE + 1)]
        # The earlier of two equals wins, whatever the rounding.
        ahead = size[found] > around[:, :_HALF].max(axis=1) * 1.0001
        found = found[ahead & (size[found] * 1.0001 >= around[:, _HALF:].max(axis=1))]
        return found, jump[:, found].T

    def drifts(self, jumps: np.ndarray) -> np.ndarray:
        """The cycles at which a steady state ends with no jump to blame."""
        starts, stops = true_runs((self.spread > self.tolerance).any(axis=0)).T
        found = starts[stops - starts >= _HALF]
        clear = np.searchsorted(jumps, found - _HALF) == np.searchsorted(jumps, found + STATE)
        return found[clear]


def _blocks(values: np.ndarray) -> list[np.ndarray]:
    """The means of the two blocks before each cycle, and of the two from it on."""
    means = sliding_means(extended(values, _HALF, _HALF), BLOCK)
    return [means[:, k : k + values.shape[1]] for k in range(0, STATE, BLOCK)]


def _noise(power: np.ndarray, lag: int) -> np.ndarray:
    """A low quantile of the second differences, since events half a second apart disturb half."""
    longer = extended(power, lag, lag)
    bends = abs(longer[:, : -2 * lag] - 2 * power + longer[:, 2 * lag :])
    return sliding_rank(mirrored(bends, STATE), _NEARBY, _NEARBY // 4)


def _exponent(watts: np.ndarray, volts: np.ndarray) -> np.ndarray:
    """From how the power follows the supply's flicker. With no flicker to go by, 2."""
    _, (old_w, old_v), (new_w, new_v), _ = _blocks(np.array([watts, volts]))
    change, supply = new_w - old_w, (old_w + new_w) / 2 * np.log(new_v / old_v)
    # A change that no exponent explains is a switching, and fades out of the estimate.
    weight = np.clip(4 * abs(supply) - abs(change), 0, abs(supply))
    ratio = np.clip(change * supply / (supply**2 + 1e-12), -1, 3)
    weighted = mirrored(np.array([weight * ratio, weight]), STATE)
    evidence, total = _NEARBY * sliding_means(weighted, _NEARBY)
    return np.clip((evidence + 2) / (total + 1), 0, 2)
