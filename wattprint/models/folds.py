"""Dealing labelled samples into folds."""

from collections.abc import Iterator

import numpy as np


def deal_folds(
    labels: np.ndarray, groups: np.ndarray, count: int, seed: int | None = 0
) -> np.ndarray:
    """Each sample's fold. A group is never divided, and each class is spread as far as it goes.

    Unlike scikit-learn's splitters, it takes classes and groups that are fewer than the folds.
    """
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(firsts))
    order = order[np.argsort(labels[firsts][order], kind="stable")]
    return (np.argsort(order) % count)[numbers]


def inner_splits(labels: np.ndarray, folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Masks of the rows to train on, and of the held rows whose class is among those."""
    for fold in np.unique(folds):
        train = folds != fold
        held = ~train & np.isin(labels, labels[train])
        if held.any() and len(np.unique(labels[train])) > 1:
            yield train, held
