"""The kernel twin support vector machine, for any number of classes."""

from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from wattprint.signal.compiled import kernel

_TOLERANCE = 1e-5
_MAX_ROUNDS = _MAX_SWEEPS = 1000
_NEWCOMERS = 32
_SHARPNESS = 10.0


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", others, others)
    return np.maximum(squares - 2 * (rows @ others.T), 0)


def class_scores(
    rows: np.ndarray, samples: np.ndarray, gamma: float, weights: np.ndarray, biases: np.ndarray
) -> np.ndarray:
    """(n, classes) scores that sum to one, from the distances to each class's two planes."""
    likeness = np.exp(-gamma * squared_distances(rows, samples))
    own, rest = np.abs(likeness @ weights.transpose(1, 2, 0) + biases.T[:, None])
    return softmax(_SHARPNESS * rest / np.maximum(own + rest, 1e-300), axis=1)


def fit_planes(
    kernel_matrix: np.ndarray, labels: np.ndarray, c1: float, c2: float, ridge: float
) -> np.ndarray:
    """The two planes of each class against the rest.

    With ``F = [kernel_matrix, 1]``, a class's own plane minimises
    ``½‖F[own] u‖² + ½ ridge ‖u‖² + c1 Σ max(0, 1 + F[rest] u)``. Its twin swaps the two sides,
    with ``c2``. All the duals come from one product ``F Fᵀ`` and one inverse, so a class costs
    only a factor as large as itself.

    Parameters
    ----------
    kernel_matrix : (n, n) array
    labels : (n,) array of class numbers from 0

    Returns
    -------
    (classes, 2, n + 1) array
        Weights and bias of the class's plane, then of the rest's.
    """
    features = np.column_stack([kernel_matrix, np.ones(len(labels))])
    products = features @ features.T
    identity = np.eye(len(labels))
    inverse = cho_solve(cho_factor(products + ridge * identity), identity)
    mixes = np.zeros((labels.max() + 1, 2, len(labels)))
    for label, (own_mix, rest_mix) in enumerate(mixes):
        own, rest = np.flatnonzero(labels == label), np.flatnonzero(labels != label)
        small = identity[: len(own), : len(own)]

        # By Woodbury's identity, each dual's matrix is a Schur complement of the products.
        factor = np.linalg.cholesky(products[np.ix_(own, own)] + ridge * small)
        shadow = solve_triangular(factor, products[np.ix_(own, rest)], lower=True)
        duals = _solve_dual(products.take(rest, 0).take(rest, 1) - shadow.T @ shadow, c1 / ridge)
        own_mix[rest] = -duals
        own_mix[own] = solve_triangular(factor.T, shadow @ duals)

        complement = cho_solve(cho_factor(inverse[np.ix_(own, own)]), small)
        duals = _solve_dual(complement - ridge * small, c2 / ridge)
        rest_mix[:] = -(complement @ duals) @ inverse[own]
    return mixes @ features


def _solve_dual(matrix: np.ndarray, bound: float) -> np.ndarray:
    """Minimise ``½ x·matrix·x − Σ x`` over ``0 ≤ x ≤ bound``, until the duality gap closes.

    Few duals end up between their bounds. So each round works on just those and the worst of the
    rest, a problem small enough to stay in the processor's cache.
    """
    duals, slope = np.zeros(len(matrix)), np.ones(len(matrix))
    for _ in range(_MAX_ROUNDS):
        gaps = bound * np.maximum(slope, 0) - duals * slope
        if gaps.sum() <= _TOLERANCE * 0.5 * duals @ (1 + slope):
            break
        free = (duals > 0) & (duals < bound)
        some = np.argsort(-np.where(free, np.inf, gaps))[: np.count_nonzero(free) + _NEWCOMERS]
        rows, moved = matrix[some], duals[some]
        _descend(rows.take(some, 1), moved, slope[some], float(bound), 0.1 * gaps[some].sum())
        slope -= (moved - duals[some]) @ rows
        duals[some] = moved
    return duals


@kernel
def _descend(
    matrix: np.ndarray, duals: np.ndarray, slope: np.ndarray, bound: float, small_gap: float
) -> None:
    """Sweeps of coordinate descent, in place."""
    count = len(matrix)
    for _ in range(_MAX_SWEEPS):
        for k in range(count):
            move = min(max(slope[k] / max(matrix[k, k], 1e-12), -duals[k]), bound - duals[k])
            if move:
                duals[k] += move
                row = matrix[k]
                for j in range(count):
                    slope[j] -= move * row[j]
        gap = 0.0
        for k in range(count):
            gap += bound * max(slope[k], 0.0) - duals[k] * slope[k]
        if gap <= small_gap:
            break


class TwinSVM(ClassifierMixin, BaseEstimator):
    """Twin SVM with a Gaussian kernel, each class against the rest.

    Each class has a plane that runs close to it and away from the rest, and a twin that does the
    opposite. A sample goes to the class for which it is relatively nearest to the first.

    Parameters
    ----------
    c1, c2 : float
        The penalty on samples too close to the class's plane, and to its twin.
    width : float
        The kernel is ``exp(-d² / (width² · m))``, where ``m`` is the mean squared distance
        between training samples.
    ridge : float
        Added to the planes' Gram matrices, which are singular without it.

    Attributes
    ----------
    weights_, biases_ : (classes, 2, n) and (classes, 2) arrays
        Scaled so that a plane's value is the distance from it.
    """

    def __init__(
        self, c1: float = 1.0, c2: float = 1.0, width: float = 1.0, ridge: float = 0.01
    ) -> None:
        self.c1 = c1
        self.c2 = c2
        self.width = width
        self.ridge = ridge

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        if min(self.c1, self.c2, self.width, self.ridge) <= 0:
            raise ValueError("c1, c2, width and ridge must be positive")
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("cannot learn from one class; at least two are needed")
        self.samples_ = X
        self.gamma_ = 1 / (self.width**2 * (2 * X.var(axis=0).sum() or 1))
        kernel_matrix = np.exp(-self.gamma_ * squared_distances(X, X))
        planes = fit_planes(kernel_matrix, labels, self.c1, self.c2, self.ridge)
        weights = planes[..., :-1]
        squares = np.einsum("cpi,cpi->cp", weights @ kernel_matrix, weights)
        norms = np.sqrt(np.maximum(squares, 1e-24))
        self.weights_, self.biases_ = weights / norms[..., None], planes[..., -1] / norms
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """(n, classes) scores that sum to one. They rank, but are not calibrated."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return class_scores(X, self.samples_, self.gamma_, self.weights_, self.biases_)

    def predict(self, X: np.ndarray) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
