"""Simulated chargers of e-bikes and scooters, healthy and faulty, as the power at their plug.

A charger holds its current while the pack's voltage rises, so its power climbs. It then holds the
voltage, and its power tapers. A lithium charger cuts off there, and a lead-acid one goes to float.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

Shape = Literal["lithium", "phosphate", "lead_acid", "ramp", "stairs", "linear", "stages"]
"""How a charge goes. The first three follow their cells' voltage curves. The others always start at
the same power, and taper exponentially, in many small steps, linearly, or in three large steps."""
TRAINING_SHAPES: tuple[Shape, ...] = "lithium", "phosphate", "lead_acid", "ramp", "stairs"
UNSEEN_SHAPES: tuple[Shape, ...] = "linear", "stages"
"""The shipped detector of chargers has neither learnt from these, nor been tuned on them."""

Ending = Literal["full", "unplugged", "stuck", "endless"]
"""A stuck charge stays at full power. An endless one stalls partway down its taper."""

_DAY = 1440
_FILLED = [0, 0.1, 0.3, 0.6, 0.85, 0.95, 1]
_VOLTS = {
    "lithium": [3.3, 3.58, 3.7, 3.9, 4.08, 4.16, 4.2],
    "phosphate": [3.1, 3.28, 3.34, 3.37, 3.42, 3.48, 3.62],
    "lead_acid": [12.0, 12.3, 12.6, 13.0, 13.6, 14.1, 14.5],
}
"""The voltage under charge at each share, in ``_FILLED``, of the constant-current stage."""


class SimulatedCharge(NamedTuple):
    """One charge: its first minute, how it ends, and its watts (minutes,) without any float."""

    start: int
    ending: Ending
    watts: np.ndarray


class _Traits(NamedTuple):
    """What a charger and its owner are like. Powers are shares of the charger's highest."""

    bulk_min: float
    """How long the constant-current stage takes for an empty pack."""
    least_depth: float
    rise: float
    """The share by which the power climbs, or for a voltage curve, decides how steep that is."""
    taper_min: float
    """The taper's time constant."""
    bend: float
    """The exponent of time in the taper. Above 1 the knee is rounded, and below 1 it is sharp."""
    cut_off: float
    resting: float
    """What it draws after the taper, until it is unplugged."""
    ripple: float
    unplugged: float
    """The share of the charges that are cut short."""
    usual_hour: float
    hours_spread: float


@dataclass(frozen=True)
class EbikeCharger:
    """A simulated charger with its pack and its owner's habits.

    Args:
        top_w: Its highest power, which it draws just before the taper.
        shape: How its charges go.
        seed: Decides the rest, such as the pack's size and the usual hour.
    """

    top_w: float
    shape: Shape = "lithium"
    seed: int = 0

    @cached_property
    def traits(self) -> _Traits:
        """What the seed has decided."""
        rng, is_lead = np.random.default_rng([self.seed, 2]), self.shape == "lead_acid"

        def size(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        taper_min = {"phosphate": (6, 20), "lead_acid": (35, 110)}.get(self.shape, (12, 55))
        return _Traits(
            bulk_min=float(np.clip(60 * size(300, 1100) / self.top_w, 70 + 70 * is_lead, 400)),
            least_depth=rng.uniform(0.3, 0.85),
            rise=rng.uniform(0, 0.24),
            taper_min=size(*taper_min),
            bend=size(0.75, 1.6) if rng.random() < 0.6 else 1,
            cut_off=size(0.1, 0.3) if is_lead else size(0.03, 0.2),
            resting=size(0.02, 0.09) if is_lead else rng.uniform(0, 3) / self.top_w,
            ripple=size(0.001, 0.015),
            unplugged=rng.uniform(0, 0.35),
            usual_hour=rng.uniform(17, 24),
            hours_spread=float(rng.choice([1, 3, 24])),
        )

    @cached_property
    def full_wh(self) -> float:
        """The energy of a healthy charge from empty."""
        return float(np.r_[self._bulk(1), self._taper()].sum() * self.top_w / 60)

    def power(
        self, days: int, charges: int, faulty: float = 0, take: int = 0
    ) -> tuple[np.ndarray, list[SimulatedCharge]]:
        """Simulate the charger.

        Args:
            days: How many days to simulate, from a midnight on.
            charges: On how many of them a charge starts, unless the one before is still going on.
            faulty: The share of the charges that are stuck or endless.
            take: Each value gives different days of the same charger.

        Returns:
            The mean watts (days * 1440,) in each minute, and the charges.
        """
        rng, traits = np.random.default_rng([self.seed, take, 3]), self.traits
        watts, listed, free = np.zeros(days * _DAY), [], 0
        hours = rng.normal(traits.usual_hour, traits.hours_spread, charges) % 24
        for day, hour in zip(np.sort(rng.choice(days, charges, False)), hours, strict=True):
            start = max(int(day * _DAY + 60 * hour), free)
            ending: Ending = "unplugged" if rng.random() < traits.unplugged else "full"
            if rng.random() < faulty:
                ending = "stuck" if rng.random() < 0.5 else "endless"
            curve = self._charge(ending, rng)
            if (stop := start + len(curve)) <= len(watts):
                free = stop + int(rng.uniform(60, 480))
                watts[start:stop] = curve
                watts[stop:free] = (ending == "full") * traits.resting * self.top_w
                listed.append(SimulatedCharge(start, ending, curve))
        return watts, listed

    def _charge(self, ending: Ending, rng: np.random.Generator) -> np.ndarray:
        """Return the watts in each minute of one charge, which starts partway through the first."""
        bulk, taper = self._bulk(rng.uniform(self.traits.least_depth, 1)), self._taper()
        full_min = 60 * self.full_wh / self.top_w
        if ending == "unplugged":
            shares = np.r_[bulk, taper][: max(int(rng.uniform(0.45, 1.1) * len(bulk)), 30)]
        elif ending == "stuck":
            stuck_min = min(rng.uniform(1.8, 3.5) * full_min + 90, 1200)
            shares = np.r_[bulk, np.ones(int(stuck_min - bulk.sum()))]
        elif ending == "endless":
            left = np.zeros(int(min(rng.uniform(1.7, 2) * (180 + 2 * full_min), 1400)) - len(bulk))
            left[: len(taper)] = taper[: len(left)]
            shares = np.r_[bulk, np.maximum(left, rng.uniform(0.2, 0.6))]
        else:
            shares = np.r_[bulk, taper]
        late = rng.random()
        level = self.top_w * rng.normal(1, 0.008)
        watts = level * np.convolve(shares, [1 - late, late])
        return watts * rng.normal(1, self.traits.ripple, len(watts))

    def _bulk(self, depth: float) -> np.ndarray:
        """Return the constant-current stage for this share of a full one, as shares of the top."""
        minutes, rise = int(depth * self.traits.bulk_min), self.traits.rise
        if volts := _VOLTS.get(self.shape):
            curve = np.interp(np.linspace(1 - depth, 1, minutes), _FILLED, volts) / volts[-1]
            return curve ** (0.8 + 1.5 * rise)
        return np.linspace(1 - rise, 1, minutes)

    def _taper(self) -> np.ndarray:
        """Return the constant-voltage stage, as shares of the highest power."""
        traits = self.traits
        minutes = np.arange(int(traits.taper_min * (-np.log(traits.cut_off)) ** (1 / traits.bend)))
        if self.shape == "linear":
            return np.linspace(1, traits.cut_off, len(minutes))
        if self.shape == "stages":
            return 0.6 ** (1 + 3 * minutes // len(minutes))
        if self.shape == "stairs":
            minutes = minutes + (stair := max(len(minutes) // 10, 2)) - minutes % stair
        return np.exp(-((minutes / traits.taper_min) ** traits.bend))
