"""A household: which appliances it has, when it uses them, and what its meter reads."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from wattprint.data.simulator.households import charging, cold, kitchen, supply, wet
from wattprint.data.simulator.households.trace import DAY, HOUR, Appliance, Dice, Trace
from wattprint.data.simulator.households.unlisted import unlisted
from wattprint.schemas import PowerSeries
from wattprint.schemas.records import SOLAR

_START = 28_401_120  # 2024-01-01, UTC, in minutes
# The name in results, the appliance, and the share of homes that have it on 120 V and on 230 V.
_OWNED = [
    ("fridge", cold.fridge, 0.96, 0.96),
    ("freezer", cold.freezer, 0.25, 0.35),
    ("microwave", kitchen.microwave, 0.9, 0.75),
    ("kettle", kitchen.kettle, 0.15, 0.85),
    ("dishwasher", wet.dishwasher, 0.7, 0.6),
    ("washer_dryer", wet.washer, 0.8, 0.9),
    ("washer_dryer", wet.dryer, 0.65, 0.4),
    ("oven", kitchen.oven, 0.55, 0.65),
    ("water_heater", charging.water_heater, 0.2, 0.15),
    ("heat_pump", cold.heat_pump, 0.35, 0.14),
    ("car_charger", charging.car_charger, 0.13, 0.13),
    ("ebike_charger", charging.ebike_charger, 0.12, 0.12),
]


_RECORDED_SHARE = 0.35
"""The share of a 230 V home's appliances that a real one stands in for, where there is one."""


class RecordedDevices(Protocol):
    """Real devices by their role: the name of a simulated appliance, or "" for an unlisted one."""

    @property
    def devices(self) -> Mapping[str, Any]: ...

    def stand_in(self, role: str, simulated: Appliance, dice: Dice) -> Appliance: ...


@dataclass(frozen=True)
class Household:
    """A simulated household, drawn from a far wider range of homes than ``Home``.

    Args:
        seed: Decides everything: the supply, the appliances, their makes and the habits.
        recorded: Real devices, to stand in for some of the simulated ones.
    """

    seed: int = 0
    recorded: RecordedDevices | None = None

    @property
    def volts(self) -> int:
        """The supply's voltage. 120 stands for a split-phase supply, with large loads on 240 V."""
        return 230 if self.seed % 2 else 120

    def power(self, days: int) -> PowerSeries:
        """Simulate ``days`` of minute means, in watts, of mains and of each appliance that it has.

        Mains may have gaps, solar panels and a battery, and may read apparent power. The
        panels' negative share of mains is in ``measured``.
        """
        dice, rng, minutes = Dice(self.seed), np.random.default_rng(self.seed), days * DAY
        split_phase = self.volts == 120
        loads = [
            (name, self._real_or(make(dice, split_phase), make.__name__, dice))
            for name, make, *shares in _OWNED
            if dice.chance(shares[not split_phase])
        ]
        loads += [("", load) for load in unlisted(dice, split_phase)]
        if self.recorded:
            count, blank = dice.randint(0, 4), Appliance(lambda trace: None)
            loads += [("", self.recorded.stand_in("", blank, dice)) for _ in range(count)]
        if dice.chance(0.1):  # A holiday home, a workshop, or a meter on part of a house.
            kept = dice.uniform(-0.1, 0.6)
            loads = [load for load in loads if dice.chance(kept)]
        routine, sampled = _Routine(dice, days), dice.chance(0.08)
        # A heater's power goes with the square of the voltage, which wanders.
        level = 1 + dice.size(0.002, 0.02) * supply.drift(rng, minutes, dice.size(4, 120))
        legs = np.zeros((1 + split_phase, minutes), complex)
        legs += _standing(dice, rng, minutes) * (1 + 1j * dice.uniform(-0.5, 0.7)) / len(legs)
        appliances: dict[str, np.ndarray] = {}
        for name, load in loads:
            watts = routine.watts(load, sampled) * level
            # A motor's power factor is near 1 with a capacitor, and 0.55 to 0.8 without.
            reactive = dice.uniform(0.05, 0.5) if dice.chance(0.5) else dice.uniform(0.75, 1.5)
            power = watts + 1j * reactive * np.minimum(watts, load.motor_w)
            if watts.max() > 2100:
                legs += power / len(legs)
            else:
                legs[dice.randrange(len(legs))] += power
            if name:
                appliances[name] = appliances.get(name, 0) + watts

        mains, sunny = legs.real.sum(axis=0), dice.chance(0.1)
        solar = {SOLAR: -supply.solar(dice, rng, minutes)} if sunny else {}
        mains += solar.get(SOLAR, 0)
        if dice.chance(0.35 if sunny else 0.09):
            mains += supply.storage(dice, mains)
        elif not sunny and dice.chance(0.45):  # A clamp with no voltage reads apparent power.
            mains = np.abs(legs).sum(axis=0)
        if dice.chance(
            0.25
        ):  # A reading that holds until the next one spills into the next minute.
            late = dice.uniform(0, 0.4)
            for watts in mains, *appliances.values():
                watts[1:] += late * (watts[:-1] - watts[1:])
        mains = supply.metered(dice, rng, mains)
        meter, index = f"simulated_household_{self.seed}", _START + np.arange(minutes)
        series = PowerSeries(meter, 60, index, mains, appliances, measured=solar)
        return series.take(np.isfinite(mains))

    def _real_or(self, simulated: Appliance, role: str, dice: Dice) -> Appliance:
        """All devices were recorded on 230 V. Only cabinets and microwaves are alike on 120 V."""
        suits = self.volts == 230 or role in ("fridge", "freezer", "microwave")
        if self.recorded and suits and role in self.recorded.devices:
            share = _RECORDED_SHARE * min(len(self.recorded.devices[role]) / 6, 1)
            if dice.chance(share if self.volts == 230 else share / 3):
                return self.recorded.stand_in(role, simulated, dice)
        return simulated


class _Routine:
    """A household's days. Uses gather around meals, and while someone is up and at home."""

    def __init__(self, dice: Dice, days: int) -> None:
        self.dice, self.days, self.bustle = dice, days, dice.size(0.55, 1.5)
        self.meals: list[float] = []
        self.spells: list[tuple[float, float]] = []
        for day in range(days):
            for hour, share, hours in (7.5, 0.85, 1.5), (12.5, 0.5, 3), (18.5, 0.95, 4.5):
                if dice.chance(share):
                    meal = day * DAY + dice.gauss(hour, 1) * HOUR
                    self.meals.append(meal)
                    self.spells += [(meal - 40, meal + dice.about(hours, 0.3) * HOUR)] * int(hours)

    def watts(self, load: Appliance, sampled: bool) -> np.ndarray:
        """Return (minutes,) an appliance's watts as this household uses it."""
        trace, minutes = Trace(self.dice), self.days * DAY
        if math.isinf(load.per_day):
            while trace.now < minutes:
                load.use(trace)
        else:
            for start in sorted(self._starts(load)):
                trace.now = max(trace.now + self.dice.uniform(1, 10), start)
                load.use(trace)
        return trace.watts(minutes, sampled) + load.standby_w

    def _starts(self, load: Appliance) -> Iterator[float]:
        """Yield the minutes at which the appliance is started, in no order."""
        dice, left = self.dice, load.per_day * self.days * self.bustle
        while (left := left - dice.expovariate(1)) > 0:
            if not self.meals or dice.chance(0.08) or load.per_day > 8:
                yield dice.uniform(0, self.days * DAY)
            elif load.at_meals and dice.chance(0.65):
                yield dice.gauss(dice.choice(self.meals), 25)
            else:
                yield dice.uniform(*dice.choice(self.spells))


def _standing(dice: Dice, rng: np.random.Generator, minutes: int) -> np.ndarray:
    """Return (minutes,) the watts of the standing load, which drifts a little."""
    slow = dice.size(0.005, 0.15) * supply.drift(rng, minutes, dice.size(20, 400))
    quick = dice.size(0.002, 0.05) * supply.drift(rng, minutes, dice.size(1, 8))
    watts = dice.size(20, 500) if dice.chance(0.92) else dice.size(3, 3000)
    return watts * np.exp((slow + quick) * dice.choice([1, 1, 1, 0.1]))
