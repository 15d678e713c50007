"""Statistics of sliding windows along the rows of an array.

SciPy has them, but on the few hundred cycles of a live window its calls cost more than the work.
"""

import numpy as np

from wattprint.signal.compiled import kernel


@kernel
def sliding_means(values: np.ndarray, size: int) -> np.ndarray:
    """Return the moving average (rows, n - size + 1) over windows of ``size`` in (rows, n).

    Each window is summed anew, so that its rounding does not depend on where the row starts.
    """
    means = np.zeros((len(values), values.shape[1] - size + 1))
    for row in range(len(values)):
        total = means[row]
        for shift in range(size):
            part = values[row, shift:]
            for k in range(len(total)):
                total[k] += part[k] * (1 / size)
    return means


@kernel
def sliding_rank(values: np.ndarray, size: int, rank: int) -> np.ndarray:
    """Apply a rank filter to (rows, n) values, and return (rows, n - size + 1).

    Each result is the value that has ``rank`` others below it, in a window of ``size`` values.
    """
    ranked = np.empty((len(values), values.shape[1] - size + 1))
    window, rest = np.empty(size), np.empty(size + 1)
    for row in range(len(values)):
        window[:] = np.inf
        rest[0], rest[size] = -np.inf, np.inf
        for k in range(values.shape[1]):
            new, old = values[row, k], values[row, k - size] if k >= size else np.inf
            # Both loops keep the window sorted without a branch, so they run on vector units.
            for at in range(size - 1):
                lower, higher = window[at], window[at + 1]
                rest[at + 1] = lower if lower < old else higher
            for at in range(size):
                lower, higher = rest[at], rest[at + 1]
                capped = new if new < higher else higher
                window[at] = lower if lower > capped else capped
            if k >= size - 1:
                ranked[row, k - size + 1] = window[rank]
    return ranked


def extended(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """Pad each row of (rows, n) by repeating its first value and its last."""
    return values.take(np.arange(-before, values.shape[1] + after), axis=1, mode="clip")


def mirrored(values: np.ndarray, reach: int) -> np.ndarray:
    """Pad each row of (rows, n) with its reflection, by ``reach`` values at both ends."""
    last = max(values.shape[1] - 1, 1)
    positions = last - abs(np.arange(-reach, values.shape[1] + reach) % (2 * last) - last)
    return values.take(positions, axis=1, mode="clip")
