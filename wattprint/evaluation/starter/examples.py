"""Households as examples for the starter model's network: simulated, with some real appliances."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from wattprint.data.simulator import Household
from wattprint.evaluation.starter.recordings import Recordings
from wattprint.models.power.starter import inputs, network
from wattprint.schemas.inventory import KINDS, OWNABLE

_DAYS, _PART = 3, 250
_MINUTES = _DAYS * 1440
# Some meters are read less often, and the network then gets each mean over and over.
_INTERVALS_MIN = (1,) * 26 + (2, 5, 5, 10, 15, 15, 15, 30)


def examples(
    seeds: range, recordings: Recordings | None = None, processes: int = 1
) -> Iterator[list[np.ndarray]]:
    """Yield a household for each seed, in the parts that ``training.train`` takes."""
    parts = [seeds[k : k + _PART] for k in range(0, len(seeds), _PART)]
    with ProcessPoolExecutor(processes) as pool:
        yield from pool.map(partial(_part, recordings), parts)


def _part(recordings: Recordings | None, seeds: range) -> list[np.ndarray]:
    homes = (_example(seed, recordings) for seed in seeds)
    return [np.array(arrays, np.float16) for arrays in zip(*homes, strict=True)]


def _example(seed: int, recordings: Recordings | None) -> tuple[np.ndarray, ...]:
    series, rng = Household(seed, recordings).power(_DAYS), np.random.default_rng([seed, 1])
    if rng.random() < 0.15:  # An early estimate has no readings after it.
        series = series.take((series.index + rng.integers(500)) % 500 > network.AFTER)
    minutes = series.index[0] + np.arange(_MINUTES)
    mains, known = inputs.on_minutes(series.index, series.mains, minutes)
    watts = np.zeros((_MINUTES, len(KINDS)))
    for name, drawn in series.appliances.items():
        watts[known, KINDS.index(name)] = drawn
    if (interval_min := rng.choice(_INTERVALS_MIN)) > 1:
        mains = mains.reshape(-1, interval_min).mean(axis=1).repeat(interval_min)
        watts = watts.reshape(-1, interval_min, len(KINDS)).mean(axis=1)
        watts = watts.repeat(interval_min, axis=0)
        known = known.reshape(-1, interval_min).all(axis=1).repeat(interval_min)
    if rng.random() < 0.25:  # These homes' readings begin here, with no history.
        first = network.BEFORE + rng.integers(200)
        mains[:first], known[:first] = mains[first], False
    # The same minute of the day must not always fall on the same side of a stride.
    rows = np.maximum(np.arange(-inputs.REACH, _MINUTES) - rng.integers(network.STRIDE), 0)
    parts = series.appliances | series.measured
    owned = [1 if kind in parts else -1 for kind in OWNABLE]
    return inputs.channels(mains[rows], known[rows]), watts[rows[inputs.REACH :]], np.array(owned)
