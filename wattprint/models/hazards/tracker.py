"""What a model keeps of its training data, so that it can follow a battery through mains."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from wattprint.models.hazards import rules
from wattprint.models.hazards.beam_search import BEAM_WIDTH, ESTIMATED, best_path, follow_mains
from wattprint.models.hazards.history import HISTORY, RATINGS, ratings_array, set_limits
from wattprint.models.hazards.measured import MEASURED, follow_measured
from wattprint.models.hazards.moves import HYPOTHESIS
from wattprint.models.hazards.tables import SHAPES, TABLES, Tables, learn_tables
from wattprint.schemas.site import Ratings

_WEAKEST_W = 150
"""A battery that charges at less than this gets no tracker."""
_LEAST_FOLLOWED = 0.3
"""In its training readings, a new tracker must find this share of the battery's energy, and this
share of what it finds must be the battery's."""

_THRESHOLDS = np.array([0.5, 3, 2.5, 3, 0.5, 3, -2, 4])
"""For each fault, the least log odds that an alert needs."""
_THRESHOLDS_PER_HALVING = np.array([2.5, 0, 1.5, 1.5, 1, 0, 2, 0])
"""What is added for each halving of the battery's power below that of common household loads."""
_COMMON_LOAD_W = 1100
_MARGIN = 2
"""A threshold also lies this far above the highest log odds in the healthy training data."""
_MOST_THRESHOLD = 30
"""A home that needs higher log odds than this for a charge that goes on too long is too noisy."""

_NO_BACKPOINTERS = np.empty((0, BEAM_WIDTH, 2), np.float32)
_NO_LOG_ODDS = np.empty((0, rules.HAZARD_COUNT), np.float32)


@dataclass(frozen=True, eq=False)
class BatteryTracker:
    """Estimates a battery's power from mains by a beam search, and weighs each hazard.

    A disaggregator would give an abnormal draw to ``other``. The tracker learns what the *rest of
    the home* does instead, and lets the battery do whatever explains the remainder. Make one with
    :meth:`learn`, or take a trained model's ``battery_``, and pass it to a ``Watcher``.

    Attributes:
        tables: What was learnt of the home's steps and levels, and of the battery's moves.
        thresholds: The log odds that an alert of each fault needs.
        history: (1,) ``HISTORY``: what the battery did in training.
        ratings: (1,) ``RATINGS``: the ratings that were given in training.
        interval_s: The interval of the readings that it works on.
        shapes: The shape of each array that :meth:`arrays` returns.
    """

    tables: Tables
    thresholds: np.ndarray
    history: np.ndarray
    ratings: np.ndarray
    interval_s: int

    shapes: ClassVar = SHAPES | {
        "bars": _THRESHOLDS.shape,  # The name of the thresholds in a saved model.
        "history": (HISTORY.itemsize // 8,),
        "ratings": (RATINGS.itemsize // 8,),
    }

    @classmethod
    def learn(
        cls,
        mains: np.ndarray,
        battery: np.ndarray,
        index: np.ndarray,
        interval_s: int,
        ratings: Ratings,
    ) -> Self | None:
        """Learn a tracker from readings in which the battery is healthy.

        Args:
            mains: (n,) watts, the battery's included.
            battery: (n,) the battery's watts, positive while it charges, and NaN where unknown.
            index: (n,) rising interval numbers.
            interval_s: The length of an interval.
            ratings: Those of the battery's limits that are known.

        Returns:
            None if the battery cannot be followed even in these readings. That happens if it is
            very small, or if it offsets the load so that mains hardly moves.
        """
        known = np.isfinite(battery)
        mains, battery, index = mains[known], battery[known], index[known]
        if battery.max() < _WEAKEST_W:
            return None
        state, rated = np.zeros(1, MEASURED), ratings_array(ratings)
        follow_measured(state, index, battery, interval_s, rated, np.zeros(1, rules.LIMITS), False)
        history = state["history"].copy()
        if (charge_w := history["top_w"][0, 0]) < _WEAKEST_W:
            return None
        tables = learn_tables(mains - battery, battery, index, interval_s, history["top_w"].max())
        halvings = max(np.log2(_COMMON_LOAD_W / charge_w), 0)
        thresholds = _THRESHOLDS + _THRESHOLDS_PER_HALVING * halvings
        tracker = cls(tables, thresholds, history, rated, interval_s)

        watts, log_odds = tracker.trace(mains, index, tracker.limits(Ratings()))
        followed = np.nansum(np.clip(watts * np.sign(battery), 0, np.abs(battery)))
        if followed < _LEAST_FOLLOWED * max(np.abs(battery).sum(), np.nansum(np.abs(watts))):
            return None
        thresholds = np.maximum(thresholds, log_odds.max(axis=0)[: rules.FORBIDDEN] + _MARGIN)
        return replace(tracker, thresholds=thresholds)

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], interval_s: int) -> Self:
        """Rebuild a tracker from the result of :meth:`arrays`, which must have the ``shapes``."""
        tables = Tables(*(np.ascontiguousarray(arrays[name], np.float32) for name in SHAPES))
        thresholds, history, ratings = (
            np.ascontiguousarray(arrays[name], np.float64)
            for name in ("bars", "history", "ratings")
        )
        return cls(tables, thresholds, history.view(HISTORY), ratings.view(RATINGS), interval_s)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all that the tracker has learnt as floating-point arrays, for saving."""
        return self.tables._asdict() | {
            "bars": self.thresholds,
            "history": self.history.view(np.float64),
            "ratings": self.ratings.view(np.float64),
        }

    @cached_property
    def digest(self) -> bytes:
        """A hash of all that the tracker has learnt, which saving and loading leave the same."""
        content = b"".join(array.tobytes() for array in self.arrays().values())
        return hashlib.sha256(content + str(self.interval_s).encode()).digest()

    @cached_property
    def _table_record(self) -> np.ndarray:
        return np.array([tuple(self.tables)], TABLES)

    @property
    def is_too_noisy(self) -> bool:
        """Whether the home's own loads looked so much like faults that it cannot be watched."""
        return bool(self.thresholds[rules.OVERCHARGE] > _MOST_THRESHOLD)

    def has_limits(self, ratings: Ratings) -> bool:
        """Whether these ratings or the training data give any limit of power, energy or time."""
        return bool(rules.has_limits(self.limits(ratings)[0]))

    def limits(self, ratings: Ratings) -> np.ndarray:
        """Return (1,) ``LIMITS`` for a meter with these ratings.

        What they leave out comes from the ratings given in training, and then from the history.
        """
        rated, limits = ratings_array(ratings).view(np.float64), np.zeros(1, rules.LIMITS)
        merged = np.where(rated < 0, self.ratings.view(np.float64), rated).view(RATINGS)
        set_limits(limits[0], self.history[0], merged[0], True)
        return limits

    def follow(
        self,
        state: np.ndarray,
        beam: np.ndarray,
        index: np.ndarray,
        mains: np.ndarray,
        limits: np.ndarray,
        backpointers: np.ndarray = _NO_BACKPOINTERS,
        log_odds: np.ndarray = _NO_LOG_ODDS,
    ) -> int:
        """Call :func:`follow_mains` with this tracker's interval, tables and thresholds."""
        learnt = self._table_record, self.thresholds
        return follow_mains(
            state, beam, index, mains, self.interval_s, limits, *learnt, backpointers, log_odds
        )

    def trace(
        self, mains: np.ndarray, index: np.ndarray, limits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Search readings from a fresh start, and raise no alerts.

        Args:
            mains: (n,) watts.
            index: (n,) rising interval numbers.
            limits: The result of :meth:`limits`.

        Returns:
            The battery's likeliest watts (n,), of which the last is NaN, and the log odds
            (n, HAZARD_COUNT) of each hazard as of each reading.
        """
        backpointers = np.zeros((len(mains), BEAM_WIDTH, 2), np.float32)
        log_odds = np.full((len(mains), rules.HAZARD_COUNT), -np.inf, np.float32)
        state, beam = np.zeros(1, ESTIMATED), np.zeros(BEAM_WIDTH, HYPOTHESIS)
        self.follow(state, beam, index, mains, limits, backpointers, log_odds)
        return best_path(backpointers), log_odds
