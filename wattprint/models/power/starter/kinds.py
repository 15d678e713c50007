"""The constants for each kind of appliance, and the step from the network's outputs to watts."""

from typing import NamedTuple

import numpy as np

from wattprint.schemas.inventory import KINDS

_USUAL_W = {
    "fridge": 130,
    "freezer": 100,
    "microwave": 900,
    "kettle": 1500,
    "dishwasher": 700,
    "washer_dryer": 1000,
    "oven": 1500,
    "water_heater": 3000,
    "heat_pump": 1500,
    "car_charger": 4000,
    "ebike_charger": 150,
}
USUAL_W = np.array([_USUAL_W[kind] for kind in KINDS], np.float32)
FORMAT_1_THRESHOLDS = np.array(
    [0.5, 0.8, 0.4, 0.65, 0.5, 0.7, 0.65, 0.85, 0.9, 0.9, 0.9], np.float32
)
"""The ``thresholds_`` of a model folder in format 1, which did not store them."""
FEATURELESS = "water_heater", "car_charger"
"""These kinds look like any large heater or charging battery, so only regular use reveals them."""
FRIDGE = KINDS.index("fridge")
RUNNING_W, STANDBY_W = 30.0, 10.0
_LEAST_STANDBY_W = 1.5
_THRESHOLD_IF_OWNED, _RAMP = 0.5, 0.1


class Outputs(NamedTuple):
    """The network's outputs for some rows."""

    probability: np.ndarray
    """The (rows, kinds) probability that each kind is running."""
    watts: np.ndarray
    """The (rows, kinds) power of each kind if it is running."""
    standby_w: np.ndarray
    """The (rows,) power of the fridge if it is not running."""
    features: np.ndarray
    """The (rows, width) activations of the last hidden layer."""


def decide(outputs: Outputs, ownership: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the (rows, kinds) estimates in watts. A doubtful use is left to ``other``.

    ``ownership`` has 1 for each kind that the home has, -1 for each that it lacks, and 0 where that
    is not known. ``thresholds`` has the probability from which each kind counts as running.
    """
    probability, watts, standby_w, _ = outputs
    thresholds = np.where(ownership > 0, np.minimum(thresholds, _THRESHOLD_IF_OWNED), thresholds)
    running = np.clip((probability - thresholds) / _RAMP + 0.5, 0, 1)
    estimates = running * np.maximum(watts, 0)
    estimates[:, FRIDGE] += (1 - running[:, FRIDGE]) * standby_w * (standby_w > _LEAST_STANDBY_W)
    return estimates * (ownership >= 0)
