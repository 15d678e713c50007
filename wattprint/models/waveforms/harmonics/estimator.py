"""Identification from harmonics, size and inrush, with an answer for what was never taught."""

from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn.utils.validation import check_is_fitted

from wattprint.models.settings import Samples, Seed
from wattprint.models.waveforms.folds import undersample
from wattprint.models.waveforms.harmonics.familiarity import (
    coordinates,
    modes,
    reaches,
    squared_distances,
)
from wattprint.models.waveforms.harmonics.spectra import COLUMNS, Spectra
from wattprint.models.waveforms.harmonics.sums import Library
from wattprint.models.waveforms.harmonics.variations import vary
from wattprint.models.waveforms.identifier import (
    Identifier,
    TrainingSet,
    checked_examples,
    supply_range,
)
from wattprint.models.waveforms.kernel_ridge import KernelRidgeClassifier, laplacian_kernel

_ROWS, _FEWEST_ROWS = 4, 150
"""The training rows that augmentation makes of an example, and the fewest for an appliance."""
_STEEPNESS = 10.0


class HarmonicIdentifier(Identifier):
    """Names an appliance from its harmonics, by kernel ridge regression, or says ``unknown``.

    If the labels are numbers, it says -1 for unknown (or a lower number if -1 is a label), because
    scikit-learn's metrics cannot mix numbers and words. ``predict_proba`` assumes that the
    appliance is a known one. The model keeps its examples, so that ``add`` can teach it more.

    Parameters
    ----------
    max_centres : int
        As in ``KernelRidgeClassifier``. The time to name an event grows with it.
    max_samples : int
        With more examples than this, the largest classes are undersampled.
    random_state : int or None
        The seed for undersampling and augmentation.
    """

    method = "harmonics"
    layout: ClassVar = {
        "examples": ("examples", "columns"),
        "labels": ("examples",),
        "groups": ("examples",),
        "places": ("examples", "places"),
        "reach": ("appliances",),
        "scales": ("descriptors",),
        "centres": ("centres", "descriptors"),
        "weights": ("centres", "appliances"),
    }

    reach_shares_: np.ndarray | float = 1.0
    """Each example's reach, as a share of its appliance's. Older models have no such array."""

    def __init__(
        self, max_centres: Samples = 1000, max_samples: Samples = 4000, random_state: Seed = 0
    ) -> None:
        self.max_centres = max_centres
        self.max_samples = max_samples
        self.random_state = random_state

    def axis_sizes(self) -> dict[str, int]:
        """Return the sizes of the saved arrays, which the definition of ``Spectra`` determines."""
        none = Spectra.from_table(np.empty((0, COLUMNS)))
        widths = {"places": coordinates(none).shape[1], "descriptors": none.descriptors().shape[1]}
        return super().axis_sizes() | widths | {"columns": COLUMNS}

    def add(
        self, signatures: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None
    ) -> Self:
        """Learn more appliances, or more recordings of known ones, from arguments as in ``fit``."""
        check_is_fitted(self)
        signatures, groups = checked_examples(signatures, labels, groups)
        if self.supply_v_:
            volts = [*self.supply_v_, *supply_range(signatures)]
            self.supply_v_ = [min(volts), max(volts)]
        known = self.spellings()
        labels = np.array([known.get(str(label).casefold(), str(label)) for label in labels])
        names = np.append(np.array(self.appliances_)[self.labels_.astype(int)], labels)
        table = np.vstack([self.examples_, Spectra.of(signatures).table()])
        groups = np.append(self.groups_, groups + self.groups_.max() + 1)
        self._learn_table(table, self._set_classes(names), groups)
        return self

    def _learn(self, examples: TrainingSet) -> None:
        self._learn_table(Spectra.of(examples.signatures).table(), examples.labels, examples.groups)

    def _learn_table(self, table: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
        rng = np.random.default_rng(self.random_state)
        kept = undersample(labels, self.max_samples, rng)
        kept = kept[np.argsort(labels[kept], kind="stable")]
        table, labels, groups = table[kept], labels[kept], groups[kept]
        self.examples_, self.places_ = table, coordinates(Spectra.from_table(table))
        self.labels_, self.groups_ = labels.astype(np.float64), groups.astype(np.float64)
        classes = (labels == label for label in range(len(self.classes_)))
        own = [reaches(table[rows_of_class], groups[rows_of_class]) for rows_of_class in classes]
        self.reach_ = np.array([reach.max() for reach in own])
        self.reach_shares_ = np.concatenate([reach / reach.max() for reach in own])

        copies = np.maximum(_ROWS, -(-_FEWEST_ROWS // np.bincount(labels)))[labels] - 1
        copied = np.repeat(np.arange(len(table)), copies)
        varied = vary(Spectra.from_table(table[copied]), labels[copied], rng)
        descriptors = np.vstack([Spectra.from_table(table).descriptors(), varied.descriptors()])
        rows = np.append(np.arange(len(table)), copied)
        classifier = KernelRidgeClassifier(self.max_centres, self.random_state)
        classifier.fit(descriptors, labels[rows], groups[rows])
        self.scales_, self.centres_ = classifier.scales_, classifier.centres_
        self.weights_ = classifier.weights_

    def extract(self, signatures: np.ndarray, images: np.ndarray) -> np.ndarray:
        """Return the signatures' ``Spectra.table``. The images are not used."""
        return Spectra.of(signatures).table()

    def classify(self, features: np.ndarray) -> np.ndarray:
        """Return the (n, classes) probabilities, assuming that each appliance is a known one."""
        return self._scores_and_nearness(features)[0]

    def name(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) appliances, or ``unknown``, and the (n,) confidences in those answers."""
        scores, nearness = self._scores_and_nearness(features)
        best = scores.argmax(axis=1)
        known = expit(nearness[np.arange(len(best)), best])
        names = np.where(known > 0.5, self.classes_[best], self.unknown)
        return names, np.where(known > 0.5, known * scores.max(axis=1), 1 - known)

    def library(self) -> Library:
        """Return the modes of each appliance, which are the clusters of its examples."""
        return Library.of(
            [
                (name, table)
                for label, name in enumerate(self.appliances_)
                for table in modes(self.examples_[self.labels_ == label])
            ]
        )

    def _scores_and_nearness(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n, classes) probabilities, and the log odds of being within reach of each."""
        spectra = Spectra.from_table(features)
        firsts = np.searchsorted(self.labels_, np.arange(len(self.classes_)))
        squares = squared_distances(spectra, self.places_) / np.square(self.reach_shares_)
        gaps = np.minimum.reduceat(squares, firsts, axis=1)
        nearness = _STEEPNESS * (1 - np.sqrt(gaps) / self.reach_)
        logits = (
            laplacian_kernel(spectra.descriptors(), self.scales_, self.centres_) @ self.weights_
        )
        return softmax(logits + log_expit(nearness), axis=1), nearness
