"""An event's signature: what the load that switched draws, apart from everything else.

A signature is a (``ROWS``, ``POINTS``) array. Each row is one cycle, from a rising zero crossing
of the voltage.
"""

import numpy as np

from wattprint.schemas import InputError
from wattprint.signal.compiled import kernel
from wattprint.signal.cycle_power import BLOCK_CYCLES
from wattprint.signal.cycles import POINTS

CYCLES = 20
"""How many single cycles are kept of the steady state, and how many of the start."""
VOLTAGE, CURRENT = 0, 1
"""The rows that hold the means over the steady state."""
STEADY = slice(2, 2 + CYCLES)
"""The rows that hold the current in single cycles of that state."""
START = slice(2 + CYCLES, 2 + 2 * CYCLES)
"""The rows with the current in the first cycles after a switch-on, or zeros if none was seen."""
ROWS = START.stop

_MIN_POINTS = 16


def signature(voltage: np.ndarray, steady: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Assemble a (ROWS, POINTS) signature, and remove the probes' offsets.

    Args:
        voltage: (POINTS,) volts over one cycle.
        steady: (n, POINTS) amperes in one or more cycles of the steady state.
        start: (m, POINTS) amperes in the first cycles after a switch-on. It may be empty.
    """
    rows = np.zeros((ROWS, POINTS), np.float32)
    offset = steady.mean()
    rows[VOLTAGE], rows[CURRENT] = voltage - voltage.mean(), steady.mean(axis=0) - offset
    rows[STEADY] = steady.take(range(CYCLES), axis=0, mode="wrap") - offset
    if len(start):
        rows[START] = rows[CURRENT]
        rows[START][: len(start)] = start[:CYCLES] - offset
    return rows


def together(running: np.ndarray, switched_on: np.ndarray) -> np.ndarray:
    """Return the signature of two loads at once, as the second starts. All are (ROWS, POINTS)."""
    both = switched_on.copy()
    both[CURRENT:] += running[CURRENT]
    return both


@kernel
def block_noise(signature: np.ndarray) -> float:
    """Return the RMS amperes by which a signature's steady current differs between its blocks."""
    count = CYCLES // BLOCK_CYCLES
    means = np.zeros((count, POINTS))
    for cycle in range(count * BLOCK_CYCLES):
        means[cycle // BLOCK_CYCLES] += signature[CURRENT + 1 + cycle]
    deviations = (means - means.sum(axis=0) / count) / BLOCK_CYCLES
    return np.sqrt((deviations**2).sum() / (POINTS * (count - 1)))


def has_start(signatures: np.ndarray) -> np.ndarray:
    """Return (n,) whether each of the signatures (n, ROWS, POINTS) holds a switch-on."""
    return np.count_nonzero(signatures[:, START.start], axis=1) > 0


def without_start(signatures: np.ndarray) -> np.ndarray:
    """Return a copy of signatures (n, ROWS, POINTS) as they would look at a switch-off."""
    steady = signatures.copy()
    steady[:, START] = 0
    return steady


def as_signatures(cycles: np.ndarray) -> np.ndarray:
    """Check signatures, or make them from single cycles.

    Args:
        cycles: (n, ROWS, POINTS) signatures, or (n, 2, points) volts and amperes over one cycle.
            Single cycles are resampled, and a reversed current is turned around.

    Returns:
        (n, ROWS, POINTS) float32 signatures.

    Raises:
        InputError: If the shape is neither of those, or a value is not finite.
    """
    cycles = np.asarray(cycles, np.float32)
    single = cycles.ndim == 3 and cycles.shape[1] == 2 and cycles.shape[2] >= _MIN_POINTS
    if not single and cycles.shape[1:] != (ROWS, POINTS):
        raise InputError(
            f"expected signatures of shape (n, {ROWS}, {POINTS}), or cycles of voltage and current "
            f"of shape (n, 2, {_MIN_POINTS} or more), but got {cycles.shape}"
        )
    if not np.isfinite(cycles).all():
        raise InputError("signatures must not contain NaN or infinity")
    if not single:
        return cycles
    spectra = np.fft.rfft(cycles, norm="forward")
    spectra[..., 0] = 0
    voltage, current = np.fft.irfft(spectra, POINTS, norm="forward").transpose(1, 0, 2)
    current[(voltage * current).sum(axis=1) < 0] *= -1
    signatures = np.zeros((len(cycles), ROWS, POINTS), np.float32)
    signatures[:, VOLTAGE], signatures[:, CURRENT : STEADY.stop] = voltage, current[:, None]
    return signatures
