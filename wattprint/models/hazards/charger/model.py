"""What is known of one home's charger, and its power in that home's mains."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wattprint.models.hazards import rules
from wattprint.models.hazards.charger.search import LIKELY, Charge, Outline, Search
from wattprint.models.hazards.charger.window import WINDOW_MIN, on_grid
from wattprint.models.hazards.history import HISTORY, LEARNING_S, ratings_array, set_limits
from wattprint.schemas.site import Ratings
from wattprint.signal.context import Context
from wattprint.signal.runs import group_rows

_COARSEST_S = 900
"""No charger is sought in readings that are further apart than this."""
_BLOCK_MIN, _AHEAD_MIN = 60, 6 * 60
"""The rows of each block share a window, which goes on for ``_AHEAD_MIN`` after the block."""
_CREDIBLE, _SMALLEST = 0.6, 0.3
"""A charge needs this probability, and this share of the usual energy. A fridge runs for less."""
_OVERLONG, _OVERLONG_NEEDS = 1.25, 0.9
"""Faults are rare. So a charge of this many times the largest healthy one needs the probability of
an alert, or this if that is higher."""
_REMEMBERED_BLOCKS = 4096
_blocks: dict[bytes, np.ndarray] = {}
"""The latest blocks' watts, by a digest of their input, since a stream asks row by row."""


@dataclass(frozen=True)
class Charger:
    """The outcome of :func:`find_charger` for one home. Only if it is ``found`` is there a charger.

    Attributes:
        interval_s: The interval of the readings that it was sought in.
        probability: How likely the home is to have a charger.
        kwh_per_day: Its mean energy.
        top_w: Its highest power.
        start_w: The power at which it usually starts.
        start_spread_w: How far that varies.
        taper_min: The time constant of its taper.
        usual_wh: The median energy of its charges.
        largest_wh: The energy of its largest healthy charge.
        charges: How many charges were seen.
        threshold: The probability that an alert needs. It is 1 if the home is too noisy to watch.
    """

    interval_s: int = 60
    probability: float = 0.0
    kwh_per_day: float = 0.0
    top_w: float = 0.0
    start_w: float = 0.0
    start_spread_w: float = 0.0
    taper_min: float = 0.0
    usual_wh: float = 0.0
    largest_wh: float = 0.0
    charges: int = 0
    threshold: float = 0.0

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        """Rebuild a charger from the result of :meth:`to_array`."""
        interval_s, *sizes, charges, threshold = array.tolist()
        return replace(cls(int(interval_s), *sizes), charges=int(charges), threshold=threshold)

    def to_array(self) -> np.ndarray:
        """Return the attributes as finite numbers, for saving."""
        return np.array([*vars(self).values()], np.float64)

    @property
    def found(self) -> bool:
        """Whether the home has a charger."""
        return self.probability > LIKELY

    @property
    def can_be_sought(self) -> bool:
        """Whether the readings are a whole number of minutes apart, and close enough."""
        return self.interval_s % 60 == 0 and self.interval_s <= _COARSEST_S

    @property
    def is_too_noisy(self) -> bool:
        """Whether the home's other loads would hide a stuck charge, or pass for one."""
        return self.threshold >= 1

    @property
    def outline(self) -> Outline:
        """What the search is told of it."""
        return Outline(self.top_w, self.start_w, self.start_spread_w, self.taper_min, self.usual_wh)

    @property
    def context(self) -> Context:
        """The readings that :meth:`watts` depends on. A charge is best known by how it ends."""
        window, block, ahead = self._lengths
        return Context(window - ahead - 1, ahead + block - 1, window)

    def watts(self, mains: np.ndarray, index: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Estimate the charger's power.

        Args:
            mains: (n,) finite watts, at this charger's interval.
            index: (n,) their rising interval numbers.
            rows: (m,) the rising positions to estimate. The other readings are context.

        Returns:
            (m,) watts, which never exceed mains.
        """
        watts, (window, block, ahead) = np.zeros(len(rows)), self._lengths
        for same_block in group_rows(index[rows] // block) if self.found and len(rows) else ():
            intervals = index[rows[same_block]]
            stop = (intervals[0] // block + 1) * block + ahead
            dense = on_grid(mains, index, stop - window, stop)
            watts[same_block] = self._block_watts(dense)[intervals % block]
        return np.minimum(watts, np.maximum(mains[rows], 0))

    def credible(self, charges: list[Charge]) -> list[Charge]:
        """Return those of some possible charges that are likely enough to report."""
        overlong_wh, needed = _OVERLONG * self.largest_wh, min(self.threshold, _OVERLONG_NEEDS)
        return [
            charge
            for charge in charges
            if charge.energy_wh > _SMALLEST * self.usual_wh
            and charge.probability > (needed if charge.energy_wh > overlong_wh else _CREDIBLE)
        ]

    def limits(self, ratings: Ratings) -> np.ndarray:
        """Return (1,) ``LIMITS`` from these ratings, and from its history for any left out."""
        history, limits = np.zeros(1, HISTORY), np.zeros(1, rules.LIMITS)
        if self.found:
            history["seconds"], history["top_w"][0, 0] = LEARNING_S, self.top_w
            history["swing_wh"] = history["untapered_wh"] = self.largest_wh
            history["deep_charges"] = history["tapers"] = self.charges
        set_limits(
            limits[0], history[0], ratings_array(Ratings(max_discharge_w=0).over(ratings))[0], False
        )
        return limits

    @property
    def _lengths(self) -> tuple[int, int, int]:
        """The rows in a window, in a block, and in the window after its block."""
        window, block, ahead = (
            max(60 * minutes // self.interval_s, 1)
            for minutes in (WINDOW_MIN, _BLOCK_MIN, _AHEAD_MIN)
        )
        return window, math.gcd(block, 60), ahead  # A model repeats after 60 intervals.

    def _block_watts(self, mains: np.ndarray) -> np.ndarray:
        """Return the charger's watts in the block of a window of mains."""
        key = hashlib.sha256(repr(self).encode() + mains.tobytes()).digest()
        if (watts := _blocks.get(key)) is None:
            window, block, ahead = self._lengths
            first, stop = window - ahead - block, window - ahead
            charges = Search(mains, self.interval_s // 60).charges(self.outline, first, stop)
            dense = np.zeros(window)
            for charge in reversed(self.credible(charges)):
                dense[charge.rows] = charge.watts
            if len(_blocks) >= _REMEMBERED_BLOCKS:
                _blocks.clear()
            watts = _blocks[key] = dense[first:stop].copy()
        return watts
