"""Active and reactive power, cycle by cycle, as they would be on a steady supply.

Every value depends only on the cycles nearby, so overlapping windows of one stream agree.
"""

from typing import NamedTuple

import numpy as np

from wattprint.signal.runs import true_runs
from wattprint.signal.sliding import extended, mirrored, sliding_means, sliding_rank

BLOCK_CYCLES = 6
"""The cycles in a block. Its mean evens out loads that fire on every second or third cycle."""
STATE_CYCLES = 4 * BLOCK_CYCLES
"""The cycles in a whole steady state."""

_HALF = STATE_CYCLES // 2
_NONE = np.zeros(_HALF)
_NEARBY = 2 * STATE_CYCLES + 1
_STILL_W, _STILL_NOISE = 3.0, 3.0
"""The blocks of a steady state agree within these watts, or within this many times the noise."""
_SLOWEST_DECAY = 0.7
"""A decay is extrapolated only if each block's fall is below this share of the one before."""
_JUMP_W, _JUMP_NOISE = 4.0, 3.0
"""A jump exceeds both these watts and this many times the noise."""


class SteadyState(NamedTuple):
    """A range of cycles that stands for one level of the load.

    Attributes:
        start: The first cycle.
        stop: The cycle after the last.
        ahead: Zero, unless the range is two blocks of a decay that was cut short. It is then how
            many times the difference between the blocks was still to come.
    """

    start: int
    stop: int
    ahead: float = 0.0

    @property
    def cycles(self) -> int:
        """The number of cycles."""
        return self.stop - self.start

    @property
    def rows(self) -> slice:
        """The cycles, as a slice."""
        return slice(self.start, self.stop)

    @property
    def weights(self) -> np.ndarray:
        """The weight (cycles,) of each cycle in the level. The weights add up to 1."""
        if self.ahead:
            return np.repeat([-self.ahead, 1 + self.ahead], BLOCK_CYCLES) / BLOCK_CYCLES
        return np.full(self.cycles, 1 / self.cycles)


class CyclePower:
    """A load's power in each cycle, with the statistics that finding its steps needs.

    Arrays are (2, cycles), with watts in the first row and var in the second, unless stated.

    Args:
        measured: The active and reactive power of each cycle.
        volts: (cycles,) the RMS voltage of each cycle.

    Attributes:
        exponent: (cycles,) how the running load follows the voltage. It is 2 for a heater and 0 for
            a regulated supply.
        power: The power without what changes in the voltage explain. Only its differences have a
            meaning.
        smooth: That power after a median filter, which removes spikes and alternation.
        noise: The usual change between cycles, apart from trends and short patterns.
        tolerance: How far the blocks of a steady state may differ.
        spread: How far the blocks do differ, in the state that is centred on each cycle.
    """

    def __init__(self, measured: np.ndarray, volts: np.ndarray) -> None:
        self.measured = measured
        self.exponent = _exponent(measured[0], volts)
        running = np.sign(measured[:, 1:]) * np.minimum(abs(measured[:, 1:]), abs(measured[:, :-1]))
        rise = self.exponent[1:] * np.diff(np.log(volts))
        explained = running * np.sign(rise) * np.expm1(abs(rise))
        self.power = measured.copy()
        self.power[:, 1:] -= explained.cumsum(axis=1)

        # The longer lag ignores patterns that repeat within a block, and the shorter one mostly
        # ignores the decay of an inrush. So the lower of the two estimates is taken.
        self.noise = np.minimum(_noise(self.power, BLOCK_CYCLES), 2 * _noise(self.power, 2))
        self.tolerance = np.maximum(_STILL_W, _STILL_NOISE * self.noise)
        self.spread = np.ptp(_blocks(self.power), axis=0)
        pairs = sliding_means(extended(self.power, 1 + BLOCK_CYCLES // 2, BLOCK_CYCLES // 2), 2)
        self.smooth = sliding_rank(pairs, BLOCK_CYCLES + 1, BLOCK_CYCLES // 2)

    def __len__(self) -> int:
        return self.power.shape[1]

    def mean(self, state: SteadyState) -> np.ndarray:
        """Return (2,) a state's level in watts and var, corrected for the voltage."""
        return self.power[:, state.rows] @ state.weights

    def watts(self, state: SteadyState) -> float:
        """Return a state's active power as it was measured."""
        return float(self.measured[0, state.rows] @ state.weights)

    def wander(self, state: SteadyState) -> np.ndarray:
        """Return (2,) the standard deviation of the smoothed watts and var within a state."""
        cycles = self.smooth[:, state.start + 1 + BLOCK_CYCLES * bool(state.ahead) : state.stop]
        return cycles.std(axis=1) if cycles.size else np.zeros(2)

    def state_until(self, first: int, stop: int) -> SteadyState:
        """Return the best steady state that ends at cycle ``stop`` and starts from ``first`` on.

        It has as many of the last blocks as agree, up to a whole state. If the last two differ, it
        stands for the level that they decay to, by Aitken's extrapolation, or else for the last.
        """
        count = min(STATE_CYCLES, stop - first) // BLOCK_CYCLES
        blocks = (
            self.power[:, stop - count * BLOCK_CYCLES : stop]
            .reshape(2, count, BLOCK_CYCLES)
            .mean(axis=2)
        )
        agree = abs(blocks - blocks[:, -1:]) <= self.tolerance[:, stop - 1, None]
        agreeing = int(np.cumprod(agree.all(axis=0)[::-1]).sum())
        if agreeing == 1 and count > 2:
            earlier, later = np.diff(blocks[0, -3:])
            if 0 < earlier * later < _SLOWEST_DECAY * earlier**2:
                return SteadyState(stop - 2 * BLOCK_CYCLES, stop, later / (earlier - later))
        return SteadyState(stop - agreeing * BLOCK_CYCLES, stop)

    def jumps(self) -> tuple[np.ndarray, np.ndarray]:
        """Find the cycles at which the power leaves its trend at once.

        Of several jumps within half a state, only the largest is kept.

        Returns:
            The cycles (jumps,), and the size (jumps, 2) of each jump in watts and var.
        """
        first, second, third, fourth = _blocks(self.smooth)
        trend = (second - first + fourth - third) / 2
        jump = third - second - trend
        floor = np.maximum(_JUMP_NOISE * self.noise, np.maximum(_JUMP_W, 0.1 * np.hypot(*trend)))
        # Next to a jump, and at the corners of a ramp, the power leaves its trend by staying level.
        # That is no jump, so the power itself must also move.
        jump[(abs(jump) <= np.maximum(floor, abs(trend))) | (abs(third - second) <= floor)] = 0
        # Reactive power counts double, as it is less noisy. A rise is favoured over a fall, because
        # an inrush may end more sharply than it starts.
        rising = jump[0] * self.measured[0] > 0
        size = np.hypot(jump[0], 2 * jump[1]) * np.where(rising, 1.3, 1)
        found = np.flatnonzero(size)
        around = np.concatenate([_NONE, size, _NONE])[found[:, None] + np.arange(STATE_CYCLES + 1)]
        # Of two equal jumps the earlier is kept. The margin stops rounding from deciding that.
        ahead = size[found] > around[:, :_HALF].max(axis=1) * 1.0001
        found = found[ahead & (size[found] * 1.0001 >= around[:, _HALF:].max(axis=1))]
        return found, jump[:, found].T

    def drifts(self, jumps: np.ndarray) -> np.ndarray:
        """Return the cycles at which a steady state ends with none of the ``jumps`` nearby."""
        starts, stops = true_runs((self.spread > self.tolerance).any(axis=0)).T
        found = starts[stops - starts >= _HALF]
        clear = np.searchsorted(jumps, found - _HALF) == np.searchsorted(
            jumps, found + STATE_CYCLES
        )
        return found[clear]


def _blocks(values: np.ndarray) -> list[np.ndarray]:
    """Return the means of the two blocks before each cycle, and of the two from it on."""
    means = sliding_means(extended(values, _HALF, _HALF), BLOCK_CYCLES)
    return [means[:, k : k + values.shape[1]] for k in range(0, STATE_CYCLES, BLOCK_CYCLES)]


def _noise(power: np.ndarray, lag: int) -> np.ndarray:
    """Estimate the noise as the lower quartile of the second differences at ``lag`` cycles.

    A median would not do, because events half a second apart disturb half of them.
    """
    longer = extended(power, lag, lag)
    bends = abs(longer[:, : -2 * lag] - 2 * power + longer[:, 2 * lag :])
    return sliding_rank(mirrored(bends, STATE_CYCLES), _NEARBY, _NEARBY // 4)


def _exponent(watts: np.ndarray, volts: np.ndarray) -> np.ndarray:
    """Estimate the load's voltage exponent from the supply's flicker, or 2 if there is none."""
    _, (old_w, old_v), (new_w, new_v), _ = _blocks(np.array([watts, volts]))
    change, supply = new_w - old_w, (old_w + new_w) / 2 * np.log(new_v / old_v)
    # A change that no exponent explains is a switching, and fades out of the estimate.
    weight = np.clip(4 * abs(supply) - abs(change), 0, abs(supply))
    ratio = np.clip(change * supply / (supply**2 + 1e-12), -1, 3)
    weighted = mirrored(np.array([weight * ratio, weight]), STATE_CYCLES)
    evidence, total = _NEARBY * sliding_means(weighted, _NEARBY)
    return np.clip((evidence + 2) / (total + 1), 0, 2)
