"""Measuring a trained network's skill on simulated and real homes, for the model to store."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wattprint.data.simulator import Household
from wattprint.models import Starter
from wattprint.models.power.starter import kinds, network
from wattprint.models.power.starter.evidence import RATES_MIN
from wattprint.models.power.starter.tiles import Tiles
from wattprint.schemas import PowerSeries
from wattprint.schemas.inventory import KINDS
from wattprint.signal.grid import to_grid, values_at

_DAYS = 3
_LEAST_MINUTES_IN_USE, _LEAST_HOMES = 30, 2


def simulated_skill(model: Starter, seeds: range) -> np.ndarray:
    """Return ``Starter.skill_`` for a model's network, from one household for each seed."""
    homes = [replace(Household(seed).power(_DAYS), measured={}) for seed in seeds]
    # The shape is (without and with an inventory, rates, homes, kinds, 3).
    means = np.array(
        [
            [[_means(model, home, minutes, listed) for home in homes] for minutes in RATES_MIN]
            for listed in (False, True)
        ]
    )
    estimated, true, right = np.nan_to_num(np.moveaxis(means, (-1, 2), (0, 1)))
    little_w = np.apply_along_axis(_lowest_tenth, 0, estimated * (true > 0))
    little = estimated < little_w
    shares = [(right, estimated), (right, true), (right * little, estimated * little)]
    first, second, third = (part.sum(0) / np.maximum(whole.sum(0), 1e-9) for part, whole in shares)
    return np.stack([first, second, little_w, third], axis=-1)


def real_skill(model: Starter, homes: Sequence[PowerSeries]) -> np.ndarray:
    """Return ``Starter.real_skill_`` for a model's network, which must not have seen the homes."""
    skill = np.zeros((len(RATES_MIN), len(KINDS), 4))
    used = np.array([[is_in_use(home, kind) for kind in KINDS] for home in homes])
    for rate, minutes in enumerate(RATES_MIN):
        means = np.array([_means(model, home, minutes, False) for home in homes])
        for kind in np.flatnonzero(used.sum(axis=0) >= _LEAST_HOMES):
            estimated, true, overlap = means[used[:, kind], kind].T
            right, found = overlap / np.maximum(estimated, 1e-9), overlap / true
            least = np.quantile(np.minimum(right, found), 0.1)
            skill[rate, kind] = len(true), np.median(right), np.median(found), least
    return skill


def is_in_use(home: PowerSeries, kind: str) -> bool:
    """Return whether a home's sub-meter shows the kind running for long enough to be scored."""
    watts = home.appliances.get(kind, np.zeros(0))
    return int(np.count_nonzero(watts > 2 * kinds.RUNNING_W)) >= _LEAST_MINUTES_IN_USE


def _lowest_tenth(watts: np.ndarray) -> float:
    return np.quantile(watts[watts > 0], 0.1) if watts.any() else 0.0


def _means(model: Starter, home: PowerSeries, interval_min: int, listed: bool) -> np.ndarray:
    """Return the (kinds, 3) mean watts that were estimated, that were drawn, and their overlap."""
    index, mains = to_grid(home.time_ns, home.mains, 60 * interval_min)
    drawn = [home.appliances.get(kind, 0 * home.mains) for kind in KINDS]
    true = np.column_stack(
        [values_at(to_grid(home.time_ns, watts, 60 * interval_min), index) for watts in drawn]
    )
    ownership = np.where([kind in home.appliances for kind in KINDS], 1, -1) * listed
    outputs = Tiles(mains, index, np.arange(len(index)), interval_min).outputs(
        network.unpack(model.weights_), np.r_[np.zeros(network.PROFILE), ownership]
    )
    estimated = kinds.decide(outputs, ownership, model.thresholds_)
    estimated = np.minimum(estimated, np.maximum(mains, 0)[:, None]) + 0 * true
    return np.nanmean([estimated, true, np.minimum(estimated, true)], axis=1).T
