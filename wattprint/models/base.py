"""What the pipeline and the model folder expect of an estimator."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from wattprint.schemas.records import Kind


class Model(BaseEstimator):
    method: ClassVar[str]
    """The name by which commands and model folders know it."""
    kind: ClassVar[Kind]

    layout: ClassVar[Mapping[str, tuple[str, ...]]]
    """Each learnt array (attribute ``<name>_``) with the names of its axes. These arrays, the
    parameters and ``appliances_`` are all that is saved."""

    appliances_: list[str]

    def axis_sizes(self) -> dict[str, int]:
        """The sizes of those axes in ``layout`` that follow from parameters and appliances."""
        return {"appliances": len(self.appliances_)}

    def sampling(self) -> dict[str, int]:
        """The sampling that the model was trained at."""
        raise NotImplementedError


class Identifier(ClassifierMixin, Model):
    """Names an appliance from its signature, in three stages that the pipeline runs apart.

    Signatures are (n, 2, points): a cycle of voltage and current, from a rising zero crossing.
    """

    kind = "waveform"
    classes_: np.ndarray

    def fit(self, signatures: np.ndarray, labels: np.ndarray) -> Self:
        raise NotImplementedError

    def encode(self, signatures: np.ndarray) -> np.ndarray:
        """(n, 3, size, size) V-I images."""
        raise NotImplementedError

    def extract(self, images: np.ndarray) -> np.ndarray:
        """(n, features)."""
        raise NotImplementedError

    def classify(self, features: np.ndarray) -> np.ndarray:
        """(n, classes) scores that sum to one."""
        raise NotImplementedError

    def predict_proba(self, signatures: np.ndarray) -> np.ndarray:
        return self.classify(self.extract(self.encode(signatures)))

    def predict(self, signatures: np.ndarray) -> np.ndarray:
        best = self.predict_proba(signatures).argmax(axis=1)
        return self.classes_[best]
