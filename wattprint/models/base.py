"""What the pipeline and the model folder expect of an estimator."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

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


class Disaggregator(RegressorMixin, Model):
    """Splits mains power among appliances.

    Readings are mean watts over intervals of ``interval_s`` seconds. A gap is a NaN in ``mains``,
    or a jump in ``index``, the number of each reading's interval.
    """

    kind = "power"
    interval_s: int

    @property
    def context(self) -> int:
        """How many intervals, on either side, an estimate depends on."""
        raise NotImplementedError

    @property
    def cycle(self) -> int:
        """Adding a multiple of this to ``index`` changes no estimate."""
        raise NotImplementedError

    def fit(
        self,
        mains: np.ndarray,
        watts: np.ndarray,
        index: np.ndarray | None = None,
        appliances: Sequence[str] | None = None,
    ) -> Self:
        raise NotImplementedError

    def predict(
        self, mains: np.ndarray, index: np.ndarray | None = None, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """(n, appliances) watts, NaN where mains is.

        With the mask ``wanted``, only those rows are worked out and given. The rest is context.
        """
        raise NotImplementedError

    def sampling(self) -> dict[str, int]:
        return {"interval_s": self.interval_s}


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
