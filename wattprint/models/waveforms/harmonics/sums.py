"""Explaining a current as a sum of known signatures, for the loads that run together at a start.

Each mode of an appliance is a Gaussian over its harmonics, so a sum of modes is one too. A beam
search scores the sets of appliances, each with and without an unknown rest, and an appliance is
told if the sets that hold it have most of the probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from wattprint.models.waveforms.harmonics.spectra import ORDERS, Spectra

_COMPARED = [0, 1, 2, 4, 6, 8]
"""The harmonics 1, 2, 3, 5, 7 and 9, whose real and imaginary parts are compared."""
_GAIN = 0.04, 0.06
"""How far the size of a heater varies, and of any other load."""
_PHASE, _SHAPE, _SUPPLY = 0.012, 0.2, 0.006
"""How far a load's phase varies in radians, each harmonic as a share of itself, and each as a
share of the whole current, since the supply's own harmonics vary."""
_NOISE = 0.0002
"""The least noise, on the scale of ``Spectra.current``. It is 0.7 W at 230 V."""
_PART_COST, _REST_COST = 2.5, 4.0
"""The negative log prior of each appliance in a set, and of an unknown rest."""
_FITS = 40.0
"""A set within this squared Mahalanobis distance of a current leaves no rest."""
_LEAST_SHARE = 0.025
"""A smaller part of a current is not told, since it could be any error in the larger ones."""
_WIDTH, _MOST_PARTS, _TOLD = 10, 5, 0.7


class Part(NamedTuple):
    """An appliance within a sum, with its (HARMONICS,) phasors on the scale of ``Spectra``."""

    name: str
    confidence: float
    phasors: np.ndarray

    def current(self, voltage: np.ndarray) -> np.ndarray:
        """Return the (points,) amperes that it draws from this cycle of voltage."""
        supply = np.fft.rfft(voltage, norm="forward")[ORDERS]
        volts = np.sqrt(2) * abs(supply[0])
        phasors = self.phasors * np.exp(1j * np.angle(supply[0]) * ORDERS)
        phasors[1:] += self.phasors[0].real * supply[1:] / abs(supply[0])
        return np.fft.irfft(
            np.append(0, phasors) * np.sqrt(volts / 2), len(voltage), norm="forward"
        )


@dataclass(frozen=True, eq=False)
class Library:
    """The k modes of the known appliances.

    Attributes:
        names: (k,) each mode's appliance.
        phasors: (k, HARMONICS) its mean current, less the supply's distortion.
        covariances: (k, 12, 12) of the compared parts of that current.
    """

    names: np.ndarray
    phasors: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, modes: Sequence[tuple[str, np.ndarray]]) -> Self:
        """Return the library for some modes, each a name and rows of ``Spectra.table``."""
        means, covariances = [], []
        for _, table in modes:
            spectra = Spectra.from_table(table)
            phasors = spectra.shape * spectra.size[:, None]
            means.append(mean := phasors.mean(axis=0))
            gain = np.interp(spectra.unlike_heater.mean(), [0, 1], _GAIN)
            moves = _compared(np.array([gain * mean, 1j * _PHASE * ORDERS * mean]))
            spread = np.hypot(_SHAPE * abs(mean) * (ORDERS > 1), _SUPPLY * np.linalg.norm(mean))
            seen = _compared(phasors - mean) / np.sqrt(len(table))
            variances = _compared(spread * (1 + 1j)) ** 2
            covariances.append(moves.T @ moves + seen.T @ seen + np.diag(variances))
        return cls(np.array([name for name, _ in modes]), np.array(means), np.array(covariances))

    def explain(self, spectra: Spectra, name: str) -> tuple[list[Part], float]:
        """Find the appliances that can be told in one event's current.

        Returns:
            The parts, and the probability that the appliance ``name`` is in the current. There are
            no parts if none can be told, or if the current is that appliance's alone.
        """
        total, means = _compared(spectra.shape[0] * spectra.size[0]), _compared(self.phasors)
        noise = np.eye(len(total)) * (_NOISE**2 + spectra.noise[0] ** 2 / len(total))
        own = self.names == name
        sets, scores = self._search(total, means, noise)
        weights, best = softmax(scores), sets[scores.argmax()]
        present = min(float(weights[sets[:, own].any(axis=1)].sum()), 1)

        # The misfit of the best set is shared among its modes, by their variances.
        covariance = self.covariances[best].sum(axis=0) + noise
        misfit = total - means[best].sum(axis=0)
        is_whole = _distances(misfit[None], covariance[None])[0][0] < _FITS
        if is_whole and best.sum() == 1 and own.any():
            return [], present  # For a single load, the classifier is the better judge.
        pull, parts = np.linalg.solve(covariance, misfit) * is_whole, []
        for mode in np.flatnonzero(best):
            confidence = weights[sets[:, self.names == self.names[mode]].any(axis=1)].sum()
            phasors = self.phasors[mode].copy()
            phasors[_COMPARED] += (self.covariances[mode] @ pull).view(np.complex128)
            if confidence > _TOLD and phasors[0].real > _LEAST_SHARE * total[0]:
                parts.append(Part(str(self.names[mode]), min(float(confidence), 1), phasors))
        return sorted(parts, key=lambda part: -part.phasors[0].real), present

    def _search(
        self, total: np.ndarray, means: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (sets, k) modes in each set that was tried, and its log probability."""
        count, same_name = len(means), self.names[:, None] == self.names
        floor = np.eye(len(total)) * (_SUPPLY * np.linalg.norm(total)) ** 2
        beam = np.zeros((1, count), bool)
        found, scores = [beam], [_rest_scores(total[None], (noise + floor)[None])]
        for size in range(1, _MOST_PARTS + 1):
            # A set may not draw much more than the total, which keeps the search small.
            fits = (beam @ means[:, 0])[:, None] + means[:, 0] < 1.25 * total[0]
            rows, modes = np.nonzero(fits & ~(beam @ same_name))
            if not len(rows):
                break
            sets = beam[rows] | np.eye(count, dtype=bool)[modes]
            sets = np.array(list({row.tobytes(): row for row in sets}.values()))
            misfits = total - sets @ means
            covariances = np.tensordot(sets.astype(float), self.covariances, 1) + noise
            distances, log_sizes = _distances(misfits, covariances)
            whole, partial = (
                -(distances + log_sizes) / 2,
                _rest_scores(misfits, covariances + floor),
            )
            found.append(sets)
            scores.append(np.logaddexp(whole, partial) - size * _PART_COST)
            beam = sets[np.argsort(-scores[-1], kind="stable")[:_WIDTH]]
        return np.concatenate(found), np.concatenate(scores)


def _compared(phasors: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(phasors[..., _COMPARED]).view(np.float64)


def _distances(misfits: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared Mahalanobis distances (n,), and the log determinants (n,)."""
    solved = np.linalg.solve(covariances, misfits[..., None])[..., 0]
    return (misfits * solved).sum(axis=1), np.linalg.slogdet(covariances)[1]


def _rest_scores(misfits: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return the log probabilities (n,) that the misfits are an unknown load.

    Its harmonics have a scale-free prior, so each is as likely as one over its size. It cannot
    draw negative power, or harmonics far beyond its fundamental.
    """
    spread = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    sizes = np.hypot(misfits, spread)
    excess = np.maximum(abs(misfits[:, 1:]) - 2 * np.maximum(misfits[:, :1], 0), 0) / spread[:, 1:]
    negative = np.minimum(misfits[:, 0], 0) / spread[:, 0]
    penalty = ((excess**2).sum(axis=1) + negative**2) / 2
    return -np.log(2 * sizes).sum(axis=1) - penalty - _REST_COST
