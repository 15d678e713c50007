"""A summary of a signature: the harmonics of its current and voltage, its inrush and its noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wattprint.signal.cycle_power import BLOCK_CYCLES
from wattprint.signal.signatures import CURRENT, CYCLES, START, STEADY, VOLTAGE, has_start

HARMONICS = 15
"""The number of harmonics that are used. A meter that samples at 2 kHz shows this many."""
ORDERS = np.arange(1, HARMONICS + 1)
_STAGES = slice(1, 4), slice(4, 10), slice(10, CYCLES)
_START_COLUMNS = 2 + len(_STAGES)
COLUMNS = 4 * HARMONICS + _START_COLUMNS + 1
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Spectra:
    """The spectra of n events. The supply's voltage level affects only the size of the current."""

    voltage: np.ndarray
    """The (n, HARMONICS) voltage phasors, relative to the fundamental."""
    current: np.ndarray
    """The (n, HARMONICS) current phasors, in RMS amperes divided by the square root of the volts.
    On this scale, a heater moves by only 5% if the supply or its calibration is off by 10%."""
    start: np.ndarray
    """The (n, 5) inrush: whether it was seen, then its peak and its power in three stages, relative
    to the steady state."""
    noise: np.ndarray
    """The (n,) standard deviation of the steady current, on the scale of ``current``."""

    @classmethod
    def of(cls, signatures: np.ndarray) -> Self:
        """Return the spectra of (n, rows, points) signatures."""
        count, _, points = signatures.shape
        blocks = signatures[:, STEADY][:, : CYCLES // BLOCK_CYCLES * BLOCK_CYCLES]
        blocks = blocks.reshape(count, CYCLES // BLOCK_CYCLES, BLOCK_CYCLES, points).mean(axis=2)
        cycles = np.concatenate([signatures[:, [VOLTAGE, CURRENT]], blocks], 1, dtype=np.float64)
        voltage, currents, _ = _phasors(cycles)
        noise = np.sqrt(currents[:, 1:].var(axis=1, ddof=1).sum(axis=1))
        return cls(voltage, currents[:, 0], _starts(signatures), noise)

    @classmethod
    def of_cycles(cls, cycles: np.ndarray, noise: np.ndarray) -> Self:
        """Return the spectra of (n, 2, points) mean cycles, with (n,) amperes of noise."""
        voltage, currents, volts = _phasors(cycles.astype(np.float64))
        starts = np.zeros((len(cycles), _START_COLUMNS))
        return cls(voltage, currents[:, 0], starts, noise / np.sqrt(volts[:, 0]))

    @classmethod
    def from_table(cls, table: np.ndarray) -> Self:
        """Return the spectra for which ``table`` gave this (n, COLUMNS) array."""
        phasors = np.ascontiguousarray(table[:, : 4 * HARMONICS], np.float64).view(np.complex128)
        rest = table[:, 4 * HARMONICS :]
        return cls(phasors[:, :HARMONICS], phasors[:, HARMONICS:], rest[:, :-1], rest[:, -1])

    def table(self) -> np.ndarray:
        """Return the spectra as an (n, COLUMNS) array of real numbers."""
        phasors = np.ascontiguousarray(np.hstack([self.voltage, self.current]))
        return np.column_stack([phasors.view(np.float64), self.start, self.noise])

    @cached_property
    def size(self) -> np.ndarray:
        """The (n,) norm of each event's current phasors."""
        return np.linalg.norm(self.current, axis=1) + _TINY

    @cached_property
    def shape(self) -> np.ndarray:
        """The current phasors over ``size``, less the distortion that the supply gives a heater."""
        shape = self.current / self.size[:, None]
        shape[:, 1:] -= shape[:, :1].real * self.voltage[:, 1:]
        return shape

    @cached_property
    def distortion(self) -> np.ndarray:
        """The (n,) norm of ``shape`` without its fundamental."""
        return np.linalg.norm(self.shape[:, 1:], axis=1)

    @cached_property
    def unlike_heater(self) -> np.ndarray:
        """How far each load is from being a resistor, from 0 to 1."""
        return np.clip(np.hypot(self.shape[:, 0].imag, self.distortion) / 0.08 - 0.6, 0, 1)

    def descriptors(self) -> np.ndarray:
        """Return the classifier's (n, descriptors) features, mostly on logarithmic scales."""
        shape, fundamental = self.shape, self.shape[:, 0]
        wave = np.fft.irfft(np.hstack([0 * shape[:, :1], shape]), 64, norm="forward")
        strengths = np.column_stack(
            [abs(shape[:, [1, 2, 4, 6]]), np.linalg.norm(shape[:, 8:], axis=1), self.distortion]
        )
        odd = np.ascontiguousarray(shape[:, [2, 4, 6]]).view(np.float64)
        return np.column_stack(
            [
                np.log(self.size),
                np.log(self.size * (abs(fundamental.real) + 0.01)),
                np.arcsinh(fundamental.imag / 0.05),
                np.arcsinh(fundamental.imag * self.size / 0.002),
                fundamental.real,
                np.log(abs(wave).max(axis=1) + 0.01),
                np.log(strengths + 0.01),
                np.arcsinh(odd / 0.05),
                self.start,
            ]
        )


def _phasors(cycles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the voltage, the currents and the RMS volts of (n, 1 + currents, points) cycles."""
    phasors = np.fft.rfft(cycles)[..., ORDERS] * (np.sqrt(2) / cycles.shape[-1])
    fundamental = phasors[:, 0, :1]
    volts = abs(fundamental) + _TINY
    phasors *= np.exp(-1j * np.angle(fundamental) * ORDERS)[:, None]
    return phasors[:, 0] / volts, phasors[:, 1:] / np.sqrt(volts)[:, None], volts


def _starts(signatures: np.ndarray) -> np.ndarray:
    starts, seen = np.zeros((len(signatures), _START_COLUMNS)), has_start(signatures)
    if seen.any():
        started = signatures[seen].astype(np.float64)
        power = np.einsum("ncp,np->nc", started, started[:, VOLTAGE])
        ratios = power[:, START] / (abs(power[:, CURRENT, None]) + _TINY)
        peaks = [abs(started[:, rows]).max(axis=(1, 2)) + _TINY for rows in (START, STEADY)]
        stages = [np.arcsinh(5 * (ratios[:, stage].mean(axis=1) - 1)) for stage in _STAGES]
        starts[seen] = np.column_stack([seen[seen], np.log(peaks[0] / peaks[1]), *stages])
    return starts
