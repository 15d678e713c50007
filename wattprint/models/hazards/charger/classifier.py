"""The small neural network that gives each proposed charge its probability."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

SHIPPED = Path(__file__).with_name("classifier.npz")
_LARGEST = 30.0


class Classifier(NamedTuple):
    """A multilayer perceptron with two hidden layers of rectified units."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    last: np.ndarray
    last_bias: np.ndarray

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Judge proposals by their (n, FEATURES) features.

        Returns:
            (2, n) the probability that each is a charge, near enough, and the probability that it
            is the best of the proposals for that charge.
        """
        hidden = np.maximum(as_inputs(features) @ self.first + self.first_bias, 0)
        hidden = np.maximum(hidden @ self.second + self.second_bias, 0)
        return expit(hidden @ self.last + self.last_bias).T


def as_inputs(features: np.ndarray) -> np.ndarray:
    """Compress the features' long tails, and put 0 in place of those that are not known."""
    return np.arcsinh(np.where(np.isfinite(features), features, 0).clip(-_LARGEST, _LARGEST))


@cache
def shipped_classifier() -> Classifier:
    """Return the classifier that comes with the package."""
    with np.load(SHIPPED) as arrays:
        return Classifier(**{name: array.astype(np.float64) for name, array in arrays.items()})
