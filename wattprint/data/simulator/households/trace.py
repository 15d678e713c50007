"""The means by which an appliance is described: chance, and a trace of its power.

All times are in minutes.
"""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattprint.data.simulator.habits import spell_means

HOUR, DAY = 60, 1440


class Dice(random.Random):
    """Single draws, which NumPy's generators are slow at."""

    def chance(self, share: float) -> bool:
        return self.random() < share

    def size(self, low: float, high: float) -> float:
        """Even on a logarithmic scale."""
        return low * (high / low) ** self.random()

    def about(self, value: float, spread: float = 0.1) -> float:
        return value * math.exp(self.gauss(0, spread))


class Trace:
    """An appliance's power, written from left to right."""

    def __init__(self, dice: Dice) -> None:
        self.dice, self.now = dice, -DAY / 2
        self._spells: list[tuple[float, float, float]] = []

    def wait(self, minutes: float) -> None:
        self.now += minutes

    def run(self, minutes: float, watts: float) -> None:
        self._spells.append((self.now, minutes, watts))
        self.now += minutes

    def settle(self, minutes: float, watts: float, excess: float, tau: float) -> None:
        """Start with an ``excess`` share of power, which decays with the time constant ``tau``."""
        done, step = 0.0, 0.7
        while done < minutes:
            length = min(step, minutes - done)
            self.run(length, watts * (1 + excess * math.exp(-(done + length / 2) / tau)))
            done, step = done + step, step * 1.5

    def cycle(self, minutes: float, on: float, off: float, watts: float, low: float = 0) -> None:
        """A thermostat's switching. It begins with a pause."""
        end, dice = self.now + minutes, self.dice
        while self.now < end:
            self.run(dice.about(off), low)
            self.run(dice.about(on), watts)

    def waver(self, minutes: float, watts: float, spread: float, every: float = 1.5) -> None:
        end = self.now + minutes
        while self.now < end:
            length = min(every * (0.3 + 1.4 * self.dice.random()), end - self.now + 1e-3)
            self.run(length, self.dice.about(watts, spread))

    def watts(self, minutes: int, sampled: bool = False) -> np.ndarray:
        """The mean in each minute from zero on, or if ``sampled`` in its first two seconds."""
        if sampled:
            edges = np.arange(minutes)[:, None] + [0, 1 / 30]
            return spell_means(self._spells, edges.ravel())[::2]
        return spell_means(self._spells, np.arange(minutes + 1))


class Appliance(NamedTuple):
    use: Callable[[Trace], None]
    """Writes one use."""
    per_day: float = math.inf
    """With no limit, each use follows on the last."""
    motor_w: float = 0
    """Up to this much of its power is a motor's, which also draws reactive power."""
    at_meals: bool = False
    standby_w: float = 0
