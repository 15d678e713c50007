"""Scoring identifiers. A recording counts once, by its largest event."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone
from sklearn.metrics import precision_recall_fscore_support

from wattprint.data import Signatures
from wattprint.models import Identifier
from wattprint.schemas import InputError

_RANDOM_FOLDS = 5


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    recordings: int


@dataclass(frozen=True)
class IdentificationScores:
    method: str
    split: str
    recordings: int
    accuracy: float
    macro_f1: float
    appliances: dict[str, ClassScores]


def score_identifier(model: Identifier, signatures: Signatures) -> IdentificationScores:
    main = signatures[signatures.main]
    return _scores(model, "all of the data given", main.appliance, model.predict(main.cycles))


def validate_identifier(
    model: Identifier,
    signatures: Signatures,
    most_folds: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> IdentificationScores:
    """Train a copy for each fold, and score all their predictions together.

    Each group is a fold, or they are dealt into ``most_folds``. Without groups, recordings are
    dealt out at random, which flatters the model.
    """
    folds, split = assign_folds(signatures, most_folds)
    count = folds.max() + 1
    truth, predicted = [], []
    for fold in range(count):
        progress(fold, count)
        train, test = signatures[folds != fold], signatures[(folds == fold) & signatures.main]
        if len(set(train.appliance)) < 2:
            raise InputError(f"with {split}, fewer than two appliances are left to train on")
        truth.append(test.appliance)
        predicted.append(clone(model).fit(train.cycles, train.appliance).predict(test.cycles))
    progress(count, count)
    return _scores(model, split, np.concatenate(truth), np.concatenate(predicted))


def assign_folds(signatures: Signatures, most: int | None = None) -> tuple[np.ndarray, str]:
    """Each signature's fold, and the split in words. A recording is never divided."""
    groups, folds = np.unique(signatures.group, return_inverse=True)
    if len(groups) > 1:
        if most is None or len(groups) <= most:
            return folds, f"one group of {len(groups)} left out"
        return folds % most, f"{len(groups)} groups left out in {most} folds"
    main = signatures[signatures.main]
    order = np.random.default_rng(0).permutation(len(main))
    order = order[np.argsort(main.appliance[order], kind="stable")]
    dealt = np.zeros(signatures.recording.max() + 1, np.int64)
    dealt[main.recording[order]] = np.arange(len(main)) % _RANDOM_FOLDS
    return dealt[signatures.recording], "random folds (optimistic: the data has no two groups)"


def _scores(
    model: Identifier, split: str, truth: np.ndarray, predicted: np.ndarray
) -> IdentificationScores:
    names = np.unique(truth)
    precision, recall, f1, counts = precision_recall_fscore_support(
        truth, predicted, labels=names, average=None, zero_division=0
    )
    rows = zip(precision.tolist(), recall.tolist(), f1.tolist(), map(int, counts), strict=True)
    return IdentificationScores(
        model.method,
        split,
        recordings=len(truth),
        accuracy=float(np.mean(truth == predicted)),
        macro_f1=float(f1.mean()),
        appliances={str(name): ClassScores(*row) for name, row in zip(names, rows, strict=True)},
    )
