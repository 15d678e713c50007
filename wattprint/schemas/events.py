"""Switching events: one at a time, and as the blocks that pass between transforms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from wattprint.schemas.records import Span
from wattprint.schemas.waveforms import MAX_PHASES

SIGNATURE_SHAPE = 42, 128
"""The rows and points of a signature, which ``wattprint.signal.signatures`` describes."""


class Event(NamedTuple):
    """One load that switches, or that runs when the samples begin.

    Attributes:
        time_ns: The start of the cycle in which the load switched, in Unix nanoseconds.
        change: ``on``, ``off``, or ``running`` for a load that was on when the samples began.
        watts: The load's whole active power. It is positive for ``off`` too.
        signatures: (rows, points) cycles of the voltage and of the load's current. After
            ``FollowLoads`` only the first two rows are left, which are the mean cycles.
        var: The load's reactive power.
        phase: The phases or legs that it draws from, such as ``2`` or ``1+2+3``.
        clarity: From 0 to 1. It is below 1 if there are only a few cycles on a side of the event.
        clamp: The number of the phase whose clamp decided ``change``. It is negative if that clamp
            was taken to be reversed, and 0 if the change does not depend on any clamp.
        evidence: For each phase, the log odds from this event that its clamp is not reversed.
        onset_ns: When the step was detected. That decides the window to which the event belongs.
        noise: The RMS amperes by which the signature's current differs between blocks of cycles.
        appliance: The load's name, once it has one.
        confidence: The confidence in that name, from 0 to 1.
    """

    time_ns: int
    change: str
    watts: float
    signatures: np.ndarray
    var: float = 0.0
    phase: str = "1"
    clarity: float = 1.0
    clamp: int = 0
    evidence: Sequence[float] = (0.0,) * MAX_PHASES
    onset_ns: int = 0
    noise: float = 0.0
    appliance: str = ""
    confidence: float = 0.0


_NAMES = "appliance", "confidence"
_TYPES: dict[str, type] = {"signatures": np.float32, "change": str, "phase": str, "appliance": str}
_TYPES |= dict.fromkeys(["time_ns", "clamp", "onset_ns"], np.int64)


@dataclass(frozen=True, eq=False)
class Events:
    """The n events in one window of a meter's waveforms, and the meter's power in that window.

    Each attribute of ``Event`` is here an array with n entries. ``ExtractCycles`` leaves
    ``images``, ``features``, ``appliance`` and ``confidence`` as None for the later transforms.

    Attributes:
        meter: The meter's name.
        searched: The time that was searched for events.
        images: (n, 3, size, size) colour V-I images.
        features: (n, features) numbers for the classifier.
        power: (seconds, 2, phases) the watts and var on each phase, from the second in which
            ``searched`` starts. It is NaN in a second that is mostly missing.
        notes: What the user should know about these events.
    """

    meter: str
    searched: Span
    time_ns: np.ndarray
    change: np.ndarray
    watts: np.ndarray
    signatures: np.ndarray
    var: np.ndarray
    phase: np.ndarray
    clarity: np.ndarray
    clamp: np.ndarray
    evidence: np.ndarray
    onset_ns: np.ndarray
    noise: np.ndarray
    appliance: np.ndarray | None = None
    confidence: np.ndarray | None = None
    images: np.ndarray | None = None
    features: np.ndarray | None = None
    power: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 1)))
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, meter: str, searched: Span, events: Sequence[Event], named: bool = False) -> Self:
        """Return a block of these events. Their appliances are kept only if they are ``named``."""
        columns: dict[str, Any] = {
            name: np.array([event[k] for event in events], _TYPES.get(name, np.float64))
            for k, name in enumerate(Event._fields)
            if named or name not in _NAMES
        }
        if not events:
            columns["signatures"] = columns["signatures"].reshape(0, *SIGNATURE_SHAPE)
        columns["evidence"] = columns["evidence"].reshape(-1, MAX_PHASES)
        return cls(meter, searched, **columns)

    def __len__(self) -> int:
        return len(self.time_ns)

    def rows(self) -> Iterator[Event]:
        """Yield the events one at a time."""
        columns = (getattr(self, name) for name in Event._fields)
        lists = (c if c is self.signatures else c.tolist() for c in columns if c is not None)
        return (Event(*row) for row in zip(*lists, strict=True))
