"""The base class of the methods that name an appliance from its waveforms."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from wattprint.models.base import Model, Progress, quiet
from wattprint.models.settings import checked_settings
from wattprint.models.waveforms.folds import undersample
from wattprint.schemas import InputError
from wattprint.schemas.records import UNKNOWN
from wattprint.schemas.storage import Storage
from wattprint.signal.cycles import POINTS
from wattprint.signal.images import encode_trajectories
from wattprint.signal.signatures import CYCLES, VOLTAGE, as_signatures

if TYPE_CHECKING:
    from wattprint.models.waveforms.harmonics.sums import Library

Checkpoint = tuple[Storage, str]
"""The file system and the path of the file from which an interrupted training can resume."""

_BATCH = 256
_SUPPLY_REACH = 1.15
"""A model holds up to this factor beyond the supply voltages that it was trained at."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The checked arguments of ``Identifier.fit``, as ``_learn`` receives them."""

    signatures: np.ndarray
    """An (n, rows, points) array, as ``wattprint.signal.signatures`` describes."""
    labels: np.ndarray
    """An (n,) array of positions in ``classes_``."""
    groups: np.ndarray
    """An (n,) array of group numbers from 0. Cross-validation should keep a group together."""
    progress: Progress
    checkpoint: Checkpoint | None

    def undersampled(self, limit: int, rng: np.random.Generator) -> Self:
        """Return at most ``limit`` examples, dropping those of the largest classes first."""
        rows = undersample(self.labels, limit, rng)
        columns = {name: getattr(self, name)[rows] for name in ("signatures", "labels", "groups")}
        return replace(self, **columns)


def checked_examples(
    signatures: np.ndarray, labels: np.ndarray, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Check the arguments of ``Identifier.fit``, and return the signatures and group numbers."""
    signatures = as_signatures(signatures)
    groups = np.arange(len(signatures)) if groups is None else groups
    for name, values in {"labels": labels, "groups": groups}.items():
        if len(values) != len(signatures):
            raise InputError(f"{len(values)} {name} for {len(signatures)} signatures")
    return signatures, np.unique(groups, return_inverse=True)[1]


def supply_range(signatures: np.ndarray) -> list[float]:
    """Return the lowest and highest RMS voltage of (n, rows, points) signatures."""
    volts = signatures[:, VOLTAGE].std(axis=1)
    return [round(float(volts.min()), 1), round(float(volts.max()), 1)]


class Identifier(ClassifierMixin, Model):
    """Names the appliance behind a switching event, from the event's signature.

    It works in three stages, which the pipeline runs as separate transforms: ``encode`` draws V-I
    images, ``extract`` computes features, and ``classify`` scores each class. A subclass implements
    ``_learn``, ``extract`` and ``classify``.

    ``wattprint.signal.signatures`` describes a signature. ``fit``, ``features`` and the ``predict``
    methods also take single cycles, as an (n, 2, points) array of volts and amperes.

    Attributes
    ----------
    classes_ : (classes,) array
        The sorted labels. ``appliances_`` holds the same as text.
    supply_v_ : list of two floats, or None
        The lowest and highest RMS voltage in training. It is None for a model that does not depend
        on the voltage, or that was saved without it.
    """

    kind = "waveform"
    classes_: np.ndarray
    supply_v_: list[float] | None = None

    def _learn(self, examples: TrainingSet) -> None:
        """Learn from the examples, and keep the result in attributes."""
        raise NotImplementedError

    def encode(self, signatures: np.ndarray) -> np.ndarray:
        """Return the (n, 3, size, size) colour V-I images of (n, rows, points) signatures."""
        return encode_trajectories(signatures[:, :2])

    def extract(self, signatures: np.ndarray, images: np.ndarray) -> np.ndarray:
        """Return (n, features) numbers from the signatures and their images. n may be 0."""
        raise NotImplementedError

    def classify(self, features: np.ndarray) -> np.ndarray:
        """Return (n, classes) scores for (n, features) features. Each row sums to one."""
        raise NotImplementedError

    def name(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) appliances for (n, features) features, and (n,) confidences up to 1."""
        scores = self.classify(features) if len(features) else np.empty((0, len(self.classes_)))
        return self.classes_[scores.argmax(axis=1)], scores.max(axis=1)

    def identify(
        self, signatures: np.ndarray, features: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what ``name`` does, but ``unknown`` for an event on a supply of another voltage.

        An appliance's current may rise with the voltage, fall, or be that of a model made for the
        other supply, so one load would pass for another of a different size.
        """
        names, confidence = self.name(features)
        if (suited := self.suits_supply(signatures[:, VOLTAGE].std(axis=1))).all():
            return names, confidence
        return np.where(suited, names, self.unknown), np.where(suited, confidence, 1.0)

    def suits_supply(self, volts: np.ndarray) -> np.ndarray:
        """Return whether the model holds at each of these RMS voltages."""
        low, high = self.supply_v_ or (0, np.inf)
        return (low / _SUPPLY_REACH <= volts) & (volts <= high * _SUPPLY_REACH)

    def supply_notes(self, signatures: np.ndarray) -> tuple[str, ...]:
        """Return a note if any of the (n, rows, points) signatures is on an unsuited supply."""
        volts = signatures[:, VOLTAGE].std(axis=1)
        if not self.supply_v_ or (suited := self.suits_supply(volts)).all():
            return ()
        low, high = self.supply_v_
        return (
            f"the supply voltage is about {round(np.median(volts[~suited]), -1):.0f} V, but the "
            f"model was trained at {low:.0f} to {high:.0f} V, so its events are unknown; check "
            "voltage_scale, or train on recordings from this supply",
        )

    @property
    def unknown(self) -> str | np.int64:
        """The answer for an unknown load. Among numbers it is -1, or lower if that is a label."""
        numbered = self.classes_.dtype.kind in "biuf"
        return np.int64(min(int(self.classes_[0]), 0) - 1) if numbered else UNKNOWN

    def library(self) -> Library | None:
        """Return the appliances' signatures, if the method keeps them, for explaining a sum."""
        return None

    def fit(
        self,
        signatures: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray | None = None,
        *,
        progress: Progress = quiet,
        checkpoint: Checkpoint | None = None,
    ) -> Self:
        """Learn the appliances from labelled signatures.

        Parameters
        ----------
        signatures : (n, rows, points) array, or (n, 2, points) single cycles
        labels : (n,) array of the appliances' names or numbers
        groups : (n,) array, optional
            Where each example is from, such as its house. Inner cross-validation never divides a
            group. By default each example is a group.
        progress : callable, optional
            Receives the amount of work done and the total.
        checkpoint : (storage, path), optional
            A costly method saves its state there as it goes, and resumes from it.
        """
        checked_settings(type(self), self.get_params(deep=False))
        signatures, groups = checked_examples(signatures, labels, groups)
        numbers = self._set_classes(labels)
        self.supply_v_ = supply_range(signatures)
        self._learn(TrainingSet(signatures, numbers, groups, progress, checkpoint))
        return self

    def features(self, signatures: np.ndarray) -> np.ndarray:
        """Return the (n, features) features of n signatures: ``encode`` and then ``extract``."""
        check_is_fitted(self)
        signatures = as_signatures(signatures)
        starts = range(0, len(signatures) or 1, _BATCH)
        batches = (signatures[start : start + _BATCH] for start in starts)
        return np.concatenate([self.extract(batch, self.encode(batch)) for batch in batches])

    def predict_proba(self, signatures: np.ndarray) -> np.ndarray:
        """Return the (n, classes) scores of n signatures, in the order of ``classes_``."""
        return self.classify(self.features(signatures))

    def predict(self, signatures: np.ndarray) -> np.ndarray:
        """Return the (n,) appliances of n signatures."""
        signatures = as_signatures(signatures)
        return self.identify(signatures, self.features(signatures))[0]

    def sampling(self) -> dict[str, int]:
        """Return the points in a cycle and the cycles in a signature, for ``model.json``."""
        return {"points_per_cycle": POINTS, "cycles": CYCLES}

    def _set_classes(self, labels: np.ndarray) -> np.ndarray:
        """Set ``classes_`` and ``appliances_``, and return each label's position in them."""
        classes, numbers = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError("a classifier needs recordings of at least two appliances")
        self.classes_, self.appliances_ = classes, [str(name) for name in classes]
        return numbers
