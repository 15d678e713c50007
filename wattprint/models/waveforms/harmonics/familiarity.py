"""Novelty detection: how far an event lies from the recordings of each appliance.

Distances are scaled so that 1 is as much as a single appliance varies with its supply and its use.
"""

import numpy as np

from wattprint.models.waveforms.harmonics.spectra import Spectra

_COMPARED = [1, 2, 4, 6, 8]
"""The harmonics 2, 3, 5, 7 and 9."""
_NOISE, _MAX_BLUR = 4.0, 0.6
_COVERED, _MARGIN = 0.95, 1.5
_NEIGHBOURS, _LOCAL_MARGIN = 2, 2.0
_OUTLIER = 3.5
"""An example this far from every other group is a freak, which says nothing of its surroundings."""
_MIN_GROUPS, _MAX_REACH = 6, 4.0
_MAX_MODES = 6
_BATCH = 1024


def coordinates(spectra: Spectra) -> np.ndarray:
    """Return the (n, 12) coordinates for distances: log size, phase, and five complex harmonics."""
    harmonics = np.ascontiguousarray(spectra.shape[:, _COMPARED]).view(np.float64)
    return np.column_stack([np.log(spectra.size), np.angle(spectra.shape[:, 0]), harmonics])


def squared_distances(spectra: Spectra, examples: np.ndarray) -> np.ndarray:
    """Return the (events, examples) squared distances. ``examples`` is from ``coordinates``."""
    events = coordinates(spectra)
    tolerance = np.empty_like(events)
    tolerance[:, 0] = 0.12 + 0.11 * spectra.unlike_heater
    tolerance[:, 1] = 0.07 + 0.15 * np.hypot(events[:, 1], spectra.distortion)
    tolerance[:, 2:] = (0.1 + 0.4 * spectra.distortion)[:, None]
    blur = np.minimum(_NOISE * spectra.noise / spectra.size, _MAX_BLUR)
    weights = 1 / (tolerance**2 + blur[:, None] ** 2)
    squares = weights @ np.square(examples).T - (2 * weights * events) @ examples.T
    squares += (weights * events**2).sum(axis=1, keepdims=True)
    return np.maximum(squares, 0, out=squares)


def modes(table: np.ndarray) -> list[np.ndarray]:
    """Divide an appliance's rows of ``Spectra.table`` into its commonest clusters."""
    spectra = Spectra.from_table(table)
    near, clusters = squared_distances(spectra, coordinates(spectra)) < 1, list[np.ndarray]()
    while near.any() and len(clusters) < _MAX_MODES:
        members = near[near.sum(axis=1).argmax()].copy()
        clusters.append(table[members])
        near[members], near[:, members] = False, False
    return clusters


def reaches(table: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return, for each example of an appliance, the distance up to which an event is like it.

    ``table`` is the examples' ``Spectra.table``, and ``groups`` says where each is from. A reach
    exceeds 1 only if many groups differ by that much, as the fridges of several houses do. A few
    recordings in different modes, or one unusual group, do not widen it. And where the groups lie
    close together it stays narrow, however they scatter elsewhere.
    """
    names = np.unique(groups)
    if len(names) < _MIN_GROUPS:
        return np.ones(len(table))
    examples, parts = coordinates(Spectra.from_table(table)), []
    for first in range(0, len(table), _BATCH):
        batch = slice(first, first + _BATCH)
        squares = squared_distances(Spectra.from_table(table[batch]), examples)
        squares[groups[batch, None] == groups] = np.inf
        parts.append(np.sort(squares, axis=1)[:, [0, _NEIGHBOURS - 1]])
    nearest, neighbourhood = np.sqrt(np.concatenate(parts)).T
    neighbourhood[nearest > _OUTLIER] = 0
    typical = [np.quantile(nearest[groups == name], 0.75) for name in names]
    few = len(names) < 2 * _MIN_GROUPS
    usual = sorted(typical)[-2] if few else np.quantile(typical, _COVERED)
    return np.clip(np.minimum(_MARGIN * usual, _LOCAL_MARGIN * neighbourhood), 1, _MAX_REACH)
