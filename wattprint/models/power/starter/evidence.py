"""Deciding which kinds of appliance the starter model reports for a home."""

import numpy as np

from wattprint.models.power.starter import kinds
from wattprint.schemas.inventory import KINDS
from wattprint.schemas.records import DAY_S
from wattprint.schemas.trust import Skill
from wattprint.signal.runs import consecutive_runs

RATES_MIN = 1, 5, 15
"""The intervals at which the network's skill is measured. It is not used for coarser readings."""

_MIN_RIGHT, _MIN_RIGHT_IF_UNSURE, _MIN_FOUND = 0.5, 0.8, 0.2
_MAX_PAUSE_S = 600
"""A use goes on across a pause of up to this length."""
_SEVERAL_USES = 3
_MIN_CONFIDENCE, _MIN_CONFIDENCE_IF_SEVERAL = 0.75, 0.6
_HABIT_DAYS, _HABIT_SHARE_OF_DAYS = 4, 0.1
_LIKELY = {"heat_pump": 0.25, "water_heater": 0.9, "car_charger": 0.9}
"""The probability from which a home is taken to have a kind. Real heat pumps are less plain to see
than the simulated ones."""


def count_uses(
    outputs: kinds.Outputs, estimates: np.ndarray, index: np.ndarray, interval_s: int
) -> np.ndarray:
    """Return a (kinds, 2) array of each kind's uses, and its energy-weighted mean probability.

    ``outputs`` are the network's at the interval numbers ``index``, and ``estimates`` what
    ``kinds.decide`` makes of them. A featureless kind counts only if it runs on enough days to be
    a habit.
    """
    evidence = np.zeros((len(KINDS), 2))
    days = index * interval_s // DAY_S
    habit_days = max(_HABIT_DAYS, _HABIT_SHARE_OF_DAYS * len(np.unique(days)))
    for number, kind in enumerate(KINDS):
        watts, probability = estimates[:, number], outputs.probability[:, number]
        running = watts > kinds.RUNNING_W
        if len(np.unique(days[running])) >= (habit_days if kind in kinds.FEATURELESS else 1):
            uses = consecutive_runs(index[running], max(_MAX_PAUSE_S // interval_s, 1))
            evidence[number] = len(uses), np.average(probability, weights=watts * running)
    return evidence


def ownership_features(
    profile: np.ndarray,
    outputs: kinds.Outputs,
    mains: np.ndarray,
    index: np.ndarray,
    interval_s: int,
) -> np.ndarray:
    """Return the figures of a home's history from which it is told what the home has.

    They are its profile, each kind's expected power, how sure the network is of the kind at its
    surest, and three signs of solar panels: how often and how much the home exports, and how much
    lower its lowest hour of the day is than its usual hour.
    """
    expected_w = (outputs.probability * np.maximum(outputs.watts, 0)).mean(axis=0)
    surest = np.quantile(outputs.probability, [0.97, 0.997], axis=0).ravel()
    hours = index * interval_s // 3600 % 24
    lows_w = np.array([np.quantile(mains[hours == hour], 0.1) for hour in np.unique(hours)])
    export_w = np.maximum(-mains, 0)
    solar = 100 * (export_w > 0).mean(), export_w.mean(), np.median(lows_w) - lows_w.min()
    return np.r_[profile, surest, np.log1p(np.r_[expected_w, solar])]


def likely_kinds(owned: np.ndarray | None) -> dict[str, bool]:
    """Return the kinds that a home is taken to have without being told, given ``Starter.owned_``.

    One run of these looks like any heater's, so the network finds it only if it expects it.
    """
    probabilities = dict(zip(KINDS, () if owned is None else owned[:, 0], strict=False))
    return {kind: True for kind, least in _LIKELY.items() if probabilities.get(kind, 0) >= least}


def is_present(kind: str, uses: float, confidence: float) -> bool:
    """Return whether a row of ``count_uses`` shows the kind. -1 uses means no history at all."""
    if uses < 0:
        return kind not in kinds.FEATURELESS
    return confidence >= (_MIN_CONFIDENCE_IF_SEVERAL if uses >= _SEVERAL_USES else _MIN_CONFIDENCE)


def is_enough(skill: Skill, unsure: bool) -> bool:
    """Return whether a kind is estimated well enough to be reported.

    ``unsure`` raises the bar, for coarse readings of a home that is not known to have the kind.
    """
    min_right = _MIN_RIGHT_IF_UNSURE if unsure else _MIN_RIGHT
    return skill.right >= min_right and skill.found >= _MIN_FOUND
