"""The tools with which an appliance is simulated: random draws, and a trace of its power.

All times are in minutes. Each appliance is a function that takes a ``Dice``, and whether the supply
is split-phase at 120 V, draws one make of that appliance, and returns it as an ``Appliance``.
"""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattprint.data.simulator.habits import spell_means

HOUR, DAY = 60, 1440


class Dice(random.Random):
    """A seeded source of single random numbers, at which NumPy's generators are slow."""

    def chance(self, share: float) -> bool:
        """Return True with the probability ``share``."""
        return self.random() < share

    def size(self, low: float, high: float) -> float:
        """Draw from the log-uniform distribution between two bounds."""
        return low * (high / low) ** self.random()

    def about(self, value: float, spread: float = 0.1) -> float:
        """Draw from a log-normal distribution with the median ``value`` and sigma ``spread``."""
        return value * math.exp(self.gauss(0, spread))


class Trace:
    """An appliance's power, which is built up by appending one stretch after another.

    Attributes:
        now: The minute at which the next stretch starts. It begins half a day before zero.
    """

    def __init__(self, dice: Dice) -> None:
        self.dice, self.now = dice, -DAY / 2
        self._spells: list[tuple[float, float, float]] = []
        self._clips: list[tuple[np.ndarray, np.ndarray]] = []

    def wait(self, minutes: float) -> None:
        """Append a pause."""
        self.now += minutes

    def run(self, minutes: float, watts: float) -> None:
        """Append a stretch at constant power."""
        self._spells.append((self.now, minutes, watts))
        self.now += minutes

    def play(self, watts: np.ndarray, step: float) -> None:
        """Append a recording, whose (n,) ``watts`` each last for ``step`` minutes."""
        edges = self.now + step * np.arange(len(watts) + 1)
        self._clips.append((edges, np.r_[0, step * watts.cumsum(dtype=float)]))
        self.now = float(edges[-1])

    def settle(self, minutes: float, watts: float, excess: float, tau: float) -> None:
        """Append a run whose ``excess`` share of power decays with the time constant ``tau``."""
        done, step = 0.0, 0.7
        while done < minutes:
            length = min(step, minutes - done)
            self.run(length, watts * (1 + excess * math.exp(-(done + length / 2) / tau)))
            done, step = done + step, step * 1.5

    def cycle(self, minutes: float, on: float, off: float, watts: float, low: float = 0) -> None:
        """Append thermostat cycles: ``off`` minutes at ``low`` watts, then ``on`` at ``watts``."""
        end, dice = self.now + minutes, self.dice
        while self.now < end:
            self.run(dice.about(off), low)
            self.run(dice.about(on), watts)

    def waver(self, minutes: float, watts: float, spread: float, every: float = 1.5) -> None:
        """Append a run whose power is drawn around ``watts`` about every ``every`` minutes."""
        end = self.now + minutes
        while self.now < end:
            length = min(every * (0.3 + 1.4 * self.dice.random()), end - self.now + 1e-3)
            self.run(length, self.dice.about(watts, spread))

    def watts(self, minutes: int, sampled: bool = False) -> np.ndarray:
        """Return (minutes,) the mean watts in each minute, or if ``sampled`` in its first 2 s."""
        edges = np.arange(minutes + 1.0)
        if sampled:
            edges = (edges[:-1, None] + [0, 1 / 30]).ravel()
        watts = spell_means(self._spells, edges) if self._spells else np.zeros(len(edges) - 1)
        for times, energy in self._clips:
            watts = watts + np.diff(np.interp(edges, times, energy)) / np.diff(edges)
        return watts[:: 1 + sampled]


class Appliance(NamedTuple):
    """One make of an appliance.

    Attributes:
        use: Appends one use to a trace.
        per_day: The mean number of uses a day. If it is infinite, each use follows on the last.
        motor_w: Up to this much of its power is a motor's, which also draws reactive power.
        at_meals: Whether it is mostly used around meals.
        standby_w: What it draws all the time.
    """

    use: Callable[[Trace], None]
    per_day: float = math.inf
    motor_w: float = 0
    at_meals: bool = False
    standby_w: float = 0
