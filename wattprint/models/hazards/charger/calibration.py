"""Trying out the watch on the home's own readings, to learn how sure an alert must be there."""

import numpy as np

from wattprint.models.hazards.charger.model import Charger
from wattprint.models.hazards.charger.search import Search
from wattprint.models.hazards.charger.watching import CERTAIN, ChargerWatcher, LatestWindow
from wattprint.models.hazards.charger.window import WINDOW_MIN, on_grid
from wattprint.models.hazards.rules import OVERCHARGE
from wattprint.schemas.site import Ratings
from wattprint.signal.runs import consecutive_runs

_LEAST_THRESHOLD = 0.8
_MARGIN = 0.7
"""The doubt that an alert may leave, as a share of the least that the home's own loads left."""
_TRIALS, _LEAST_FOUND = 24, 0.2
"""A home is too noisy if under this share of this many added stuck charges would be alerted."""
_TRIAL_SIZE = 1.3
"""The energy of an added charge, as a multiple of what raises an alert."""


def alert_threshold(charger: Charger, mains: np.ndarray, index: np.ndarray) -> float:
    """Return the probability that an alert about a charger needs, or 1 if the home is too noisy.

    The threshold lies above whatever these readings would raise. Nobody has vouched that they are
    healthy, though, so a fault in them that is beyond doubt does not raise it.

    Args:
        charger: The charger that was found in the readings.
        mains: (n,) finite watts.
        index: (n,) their rising interval numbers.
    """
    watcher = ChargerWatcher(charger, Ratings(), False)
    doubts = [1 - peak for peak in _peaks(watcher, mains, index) if peak < CERTAIN]
    threshold = max(_LEAST_THRESHOLD, 1 - _MARGIN * min(doubts, default=1))
    found = np.mean(_trials(watcher, mains, index) > threshold)
    return threshold if found >= _LEAST_FOUND else 1.0


def _peaks(watcher: ChargerWatcher, mains: np.ndarray, index: np.ndarray) -> list[float]:
    """Return the highest probability of each would-be episode in the readings."""
    latest, intervals, probabilities = LatestWindow(), [], []
    for start, stop in consecutive_runs(index, 1440 // watcher.minutes):
        for interval, search in latest.advance(
            index[start:stop], mains[start:stop], watcher.minutes
        ):
            if finding := watcher.overdue(search):
                intervals.append(interval)
                probabilities.append(finding.probability)
    episodes = consecutive_runs(np.array(intervals, np.int64), 60 // watcher.minutes)
    return [max(probabilities[start:stop]) for start, stop in episodes if stop > start]


def _trials(watcher: ChargerWatcher, mains: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Add a stuck charge at random times, and return (_TRIALS,) the probability that each gets."""
    charger, length = watcher.charger, WINDOW_MIN // watcher.minutes
    energy_wh = _TRIAL_SIZE * watcher.limits["trigger"][0, OVERCHARGE]
    rows = min(round(3600 * energy_wh / charger.top_w / charger.interval_s), 3 * length // 4)
    stuck = np.minimum(
        np.linspace(charger.start_w, 2 * charger.top_w - charger.start_w, rows), charger.top_w
    )
    probabilities = np.zeros(_TRIALS)
    for trial, last in enumerate(
        np.random.default_rng(0).choice(index[len(index) // 20 :], _TRIALS)
    ):
        window = on_grid(mains, index, last + 1 - length, last + 1)
        window[-rows:] += stuck
        if finding := watcher.overdue(Search(window, watcher.minutes)):
            probabilities[trial] = finding.probability
    return probabilities
