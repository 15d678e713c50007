"""Which way round a meter's current clamps are.

Negative power means either that a clamp is reversed or that the home exports. The sign of the
moment cannot tell which, but switchings can: a load that starts draws an inrush, lowers the
voltage and adds harmonics, whatever else flows. Each gives log odds, which a meter adds up.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from wattprint.schemas.events import Event
from wattprint.schemas.waveforms import MAX_PHASES
from wattprint.signal.compiled import kernel

_STRONG, _WEAK = 3.0, 1.5
"""The log odds from an inrush, a sag or a rest at zero, and at most from a gain in harmonics."""
_SURE, _MOST = 5.0, 20.0
"""At these log odds a direction is taken as known. The sum is capped so that it can still turn."""
_ONLY_NEGATIVE, _BOTH_SIGNS = -1.0, 2.0
"""The prior log odds for a phase that has only read negative power, and for one that reads both."""
_CLEAR_W = 3.0
_SUPPLY_OHMS = 0.02, 3.0
"""The range of the supply's resistance that a sag must fit."""


def has_inrush(change_w: np.ndarray, step_w: float) -> bool:
    """Whether the (cycles,) change in watts just after a step overshoots it by half or more."""
    return bool(len(change_w) and (change_w * np.sign(step_w)).max() > 1.5 * abs(step_w) + 30)


@kernel
def step_evidence(
    step_w: float, surges: bool, before_v: np.ndarray, after_v: np.ndarray, phasors: np.ndarray
) -> float:
    """Return the log odds, from one step, that the clamp is not reversed.

    Args:
        step_w: The change in power, with the sign that was measured.
        surges: Whether the step has an inrush.
        before_v, after_v: The RMS voltage of each cycle before the step, and after it.
        phasors: (2, 2, harmonics) before and after the step, the voltage and the RMS current.
    """
    odds_on, level = _STRONG * surges, before_v.mean()
    sag, flicker = level - after_v.mean(), np.hypot(before_v.std(), after_v.std())
    if abs(sag) > 3 * flicker and _SUPPLY_OHMS[0] < abs(sag * level / step_w) < _SUPPLY_OHMS[1]:
        odds_on += _STRONG * np.sign(sag)

    voltage, apparent = phasors[:, 0], phasors[:, 1] * level
    before_va, after_va = _norm(apparent[0]), _norm(apparent[1])
    if min(before_va, after_va) < min(0.1 * abs(step_w), 15):
        odds_on += _STRONG * np.sign(after_va - before_va)
    # A heater, and to some degree an inverter, only mirrors the supply's own harmonics.
    before = apparent[0, 1:] - (apparent[0, 0] / voltage[0, 0]).real * voltage[0, 1:]
    after = apparent[1, 1:] - (apparent[1, 0] / voltage[1, 0]).real * voltage[1, 1:]
    gain = (_norm(after) - _norm(before)) / (_norm(after - before) + 0.02 * abs(step_w) + 2)
    return np.sign(step_w) * (odds_on + _WEAK * gain)


@kernel
def _norm(phasors: np.ndarray) -> float:
    return np.sqrt((phasors.real**2 + phasors.imag**2).sum())


class Clamps(msgspec.Struct):
    """What a meter has shown so far of the clamp on each of its phases.

    Attributes:
        odds: The sum of the events' log odds that the clamp is not reversed.
        has_positive, has_negative: Whether the phase has read power of that sign.
    """

    odds: list[float] = msgspec.field(default_factory=lambda: [0.0] * MAX_PHASES)
    has_positive: list[bool] = msgspec.field(default_factory=lambda: [False] * MAX_PHASES)
    has_negative: list[bool] = msgspec.field(default_factory=lambda: [False] * MAX_PHASES)

    def observe(self, watts: Sequence[float], events: Sequence[Event]) -> None:
        """Take a reading of each phase as it was measured, and the events of that time."""
        for phase, reading in enumerate(watts):
            self.has_positive[phase] |= reading > _CLEAR_W
            self.has_negative[phase] |= reading < -_CLEAR_W
        for event in events:
            if event.clamp:
                phase = abs(event.clamp) - 1
                self.has_negative[phase] |= event.clamp < 0
                if event.change != "running" and not self.odds[phase]:
                    # With nothing else to go by, the first switching is likelier to be a start.
                    self.odds[phase] = _WEAK * np.sign(event.clamp).item()
                    self.odds[phase] *= 1 if event.change == "on" else -1
            added = zip(self.odds, event.evidence, strict=True)
            self.odds = [min(max(odds + more, -_MOST), _MOST) for odds, more in added]

    @property
    def directions(self) -> list[int]:
        """1 for each clamp that is the right way round, and -1 for each that is reversed."""
        if not any(self.has_negative):
            return [1] * MAX_PHASES
        return [-1 if odds < 0 else 1 for odds in self._posterior()]

    @property
    def is_sure(self) -> bool:
        """Whether every direction is known well enough not to wait for more switchings."""
        return not any(self.has_negative) or all(abs(odds) >= _SURE for odds in self._posterior())

    def _posterior(self) -> list[float]:
        """A phase that has never read negative power is not reversed, whatever its events say."""
        return [
            odds + (_BOTH_SIGNS if positive else _ONLY_NEGATIVE) if negative else _MOST
            for odds, positive, negative in zip(
                self.odds, self.has_positive, self.has_negative, strict=True
            )
        ]


def oriented(event: Event, directions: Sequence[int]) -> Event | None:
    """Return an event as it is with the clamps in these directions, or None if it is no load.

    A load's steady current is the same in either reading of a step, so only ``change``
    differs. What seemed to be ``running`` is then the home's export.
    """
    if not event.clamp or event.clamp * directions[abs(event.clamp) - 1] > 0:
        return event
    if event.change == "running":
        return None
    change = "off" if event.change == "on" else "on"
    return event._replace(change=change, clamp=-event.clamp)
