"""Households as examples for the starter model's network: simulated, real, and mixtures of both."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from wattprint.data.simulator import Household
from wattprint.evaluation.starter.recordings import Recordings
from wattprint.models.power.starter import inputs, network
from wattprint.schemas import PowerSeries
from wattprint.schemas.inventory import KINDS, OWNABLE

_DAYS, _PART = 6, 250
_MINUTES = _DAYS * 1440
# Some meters are read less often, and the network then gets each mean over and over.
_INTERVALS_MIN = (1,) * 26 + (2, 5, 5, 10, 15, 15, 15, 30)
_REAL_HOME_SHARE = 0.07
_LACKED_BY_REAL_HOMES = "water_heater", "heat_pump", "car_charger", "ebike_charger"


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
    if recordings and recordings.homes and rng.random() < _REAL_HOME_SHARE:
        series = _on_real_home(series, recordings.homes, rng)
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
    owned = [np.isfinite(parts[kind]).any() if kind in parts else -1 for kind in OWNABLE]
    return inputs.channels(mains[rows], known[rows]), watts[rows[inputs.REACH :]], np.array(owned)


def _on_real_home(
    simulated: PowerSeries, homes: list[PowerSeries], rng: np.random.Generator
) -> PowerSeries:
    """Return some days of a real home, with a few of the simulated home's appliances added.

    A kind that the real home may have, but does not meter, is NaN.
    """
    weights = np.sqrt([len(home.index) for home in homes])
    home = homes[rng.choice(len(homes), p=weights / weights.sum())]
    first = rng.integers(max(len(home.index) - _MINUTES, 1))
    home = home.take(slice(first, np.searchsorted(home.index, home.index[first] + _MINUTES)))
    scale, unknown = rng.lognormal(0, 0.08), np.full(len(home.index), np.nan)
    mains = scale * home.mains + rng.uniform(0, 150)
    appliances = {kind: unknown for kind in KINDS if kind not in _LACKED_BY_REAL_HOMES}
    appliances |= {kind: scale * watts for kind, watts in home.appliances.items()}
    for kind, watts in simulated.appliances.items():
        if rng.random() < 0.4:
            added = np.interp(
                home.index - home.index[0], simulated.index - simulated.index[0], watts
            )
            mains, appliances[kind] = mains + added, appliances.get(kind, 0) + added
    return replace(home, mains=mains, appliances=appliances)
