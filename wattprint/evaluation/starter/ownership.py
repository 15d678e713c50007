"""Fitting the logistic regression by which the starter model tells what a home has."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from wattprint.data.simulator import Household
from wattprint.models.power.starter import network
from wattprint.models.power.starter.evidence import ownership_features
from wattprint.models.power.starter.tiles import Tiles
from wattprint.schemas.inventory import KINDS, OWNABLE
from wattprint.signal.grid import to_grid

_DAYS, _INTERVALS_MIN = 7, (1, 15, 15, 5, 30)
_INVERSE_PENALTY = 0.1


def fit_ownership_layer(flat: np.ndarray, seeds: range) -> np.ndarray:
    """Return ``Starter.ownership_layer_`` for the flat weights, from a household for each seed."""
    features, owned = zip(*(_example(network.unpack(flat), seed) for seed in seeds), strict=True)
    scaler = StandardScaler().fit(features)
    layer = np.zeros((len(scaler.mean_) + 1, len(OWNABLE)))
    for column, has in zip(layer.T, np.array(owned).T, strict=True):
        if has.any() and not has.all():
            model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
            model.fit(scaler.transform(features), has)
            column[:-1] = model.coef_[0] / scaler.scale_
            column[-1] = model.intercept_[0] - scaler.mean_ @ column[:-1]
    return layer


def _example(weights: network.Weights, seed: int) -> tuple[np.ndarray, list[bool]]:
    home, minutes = Household(seed).power(_DAYS), _INTERVALS_MIN[seed % len(_INTERVALS_MIN)]
    index, mains = to_grid(home.time_ns, home.mains, 60 * minutes)
    tiles = Tiles(mains, index, np.arange(len(index)), minutes)
    profile = tiles.profile(weights)
    outputs = tiles.outputs(weights, np.r_[profile, np.zeros(len(KINDS))])
    owned = [name in home.appliances or name in home.measured for name in OWNABLE]
    return ownership_features(profile, outputs, mains, index, 60 * minutes), owned
