"""Running the network over readings with gaps, for only those rows that are wanted."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from wattprint.models.power.starter import inputs, network
from wattprint.models.power.starter.kinds import RUNNING_W, STANDBY_W, USUAL_W, Outputs
from wattprint.signal.context import Context
from wattprint.signal.runs import consecutive_runs, group_rows

BRIDGE_MIN = 60
AHEAD_MIN = network.AFTER + network.STRIDE - 1
_TILE_MIN = 1440
_BATCH_MIN = 2000


def shows_steps(
    mains: np.ndarray, index: np.ndarray, rows: np.ndarray, interval_min: int
) -> np.ndarray:
    """Mark the rows that have a neighbour and a step in view. Elsewhere the network guesses."""
    joined = np.r_[False, np.diff(index) == 1, False]
    steps = np.r_[0, np.cumsum(np.abs(np.diff(mains)) > RUNNING_W / 2)]
    before, after = network.BEFORE // interval_min, -(-AHEAD_MIN // interval_min)
    low, high = Context(before, after, max(BRIDGE_MIN // interval_min, 1)).bounds(index, rows)
    return (joined[rows] | joined[rows + 1]) & (steps[high - 1] > steps[low])


class Tiles:
    """Cuts the wanted rows into stretches of up to a day, with the context that the network needs.

    Parameters
    ----------
    mains, index : (n,) arrays
        The watts and their interval numbers.
    rows : array
        The rising positions of the readings to estimate.
    interval_min : int
        The minutes that a reading covers. The network sees the reading repeated for each of them,
        and their outputs are averaged.
    """

    def __init__(
        self, mains: np.ndarray, index: np.ndarray, rows: np.ndarray, interval_min: int
    ) -> None:
        self.mains, self.index, self.interval_min = mains, index, interval_min
        self.minutes = (index[rows, None] * interval_min + np.arange(interval_min)).ravel()
        runs = consecutive_runs(index, max(BRIDGE_MIN // interval_min, 1))
        run = np.searchsorted(runs[:, 1], rows, "right").repeat(interval_min)
        edges = np.flatnonzero(np.diff(run) | np.diff(self.minutes // _TILE_MIN)) + 1
        self.firsts, self.stops = np.r_[0, edges], np.r_[edges, len(run)]
        self.runs = runs[run[self.firsts]]
        starts = self.minutes[self.firsts] - network.BEFORE
        self.starts = starts - starts % network.STRIDE
        lengths = self.minutes[self.stops - 1] + 1 + network.AFTER - self.starts
        self.lengths = lengths + -lengths % network.STRIDE

    def outputs(self, weights: network.Weights, hints: np.ndarray) -> Outputs:
        """Return the network's outputs for the rows, given the (HINTS,) hints of ``decode``."""
        kinds = len(USUAL_W)
        results = np.empty((len(self.minutes), 2 * kinds + 1 + len(weights["last"]) - 1))
        hints = hints[None].astype(weights["first"].dtype)
        for tiles, levels in self._encoded(weights):
            odds, power, standby, features = network.decode(levels, hints, weights)
            scaled = np.dstack([expit(odds), power * USUAL_W, standby * STANDBY_W, features])
            for tile, values in zip(tiles, scaled, strict=True):
                covered, positions = self._positions(tile)
                results[covered] = values[positions]
        results = results.reshape(-1, self.interval_min, results.shape[1]).mean(axis=1)
        probability, watts, standby_w, features = np.hsplit(
            results, [kinds, 2 * kinds, 2 * kinds + 1]
        )
        return Outputs(probability, watts, standby_w[:, 0], features)

    def profile(self, weights: network.Weights) -> np.ndarray:
        """Return the (PROFILE,) profile of the home, from all of the rows."""
        total = np.zeros(network.PROFILE)
        for tiles, levels in self._encoded(weights):
            for tile, traits in zip(tiles, network.traits(levels, weights), strict=True):
                positions = self._positions(tile)[1] + network.BEFORE - network.TRAITS_BEFORE
                total += traits[positions // network.STRIDE].sum(axis=0)
        return network.profile(total / len(self.minutes))

    def _positions(self, tile: int) -> tuple[slice, np.ndarray]:
        """Return the slice of ``minutes`` that a tile covers, and their positions in its output."""
        covered = slice(self.firsts[tile], self.stops[tile])
        return covered, self.minutes[covered] - self.starts[tile] - network.BEFORE

    def _encoded(self, weights: network.Weights) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        for same_length in group_rows(self.lengths):
            length = self.lengths[same_length[0]]
            batch_size = max(_BATCH_MIN // length, 1)
            for tiles in np.split(same_length, range(batch_size, len(same_length), batch_size)):
                minutes = self.starts[tiles, None] + np.arange(-inputs.REACH, length)
                first, stop = self.runs[tiles].T[..., None]
                seen = inputs.on_minutes(
                    self.index, self.mains, minutes // self.interval_min, first, stop - 1
                )
                channels = inputs.channels(*seen).astype(weights["first"].dtype)
                yield tiles, network.encode(channels, weights)
