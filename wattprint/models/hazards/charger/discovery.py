"""Discovering a home's charger from its mains alone.

Many loads switch on and off like a charger, but few taper. So chargers of every size are sought by
their tapers first. The likeliest is then searched for again by its outline, which also finds the
charges that were unplugged early.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from wattprint.models.hazards.charger.calibration import alert_threshold
from wattprint.models.hazards.charger.model import Charger
from wattprint.models.hazards.charger.proposals import TAPERED
from wattprint.models.hazards.charger.search import (
    CLEAR_TAPER,
    LIKELY,
    POWERS_W,
    Charge,
    Outline,
    Search,
    distinct,
)
from wattprint.models.hazards.charger.window import WINDOW_MIN, jump_w, on_grid
from wattprint.models.hazards.history import LEARNING_RUNS
from wattprint.schemas.records import DAY_S

_MOST_DAYS = 56
"""Only the latest readings are searched, up to this many days of them."""
_LEAD_MIN, _STRIDE_MIN = 4 * 60, 14 * 60
"""Each window is searched for the charges that start in the stride that follows its lead."""
_NEEDED, _NEEDED_A_DAY, _STEEPNESS = 1.4, 0.04, 2.5
"""A charger is as likely as not at these points, and these more for each day that was searched."""
_SURE = 0.9
"""Only charges with this probability show how large a charge can be."""


def find_charger(mains: np.ndarray, index: np.ndarray, interval_s: int) -> Charger:
    """Look for the charger of an e-bike or a scooter, of about 100 to 700 W, in one home's mains.

    Args:
        mains: (n,) finite watts.
        index: (n,) their rising interval numbers.
        interval_s: The length of an interval. Nothing is found unless it is 1 to 15 whole minutes.

    Returns:
        The likeliest charger. Its ``found`` says whether there is one.
    """
    if not (unknown := Charger(interval_s)).can_be_sought or not len(mains):
        return unknown
    latest = slice(-_MOST_DAYS * DAY_S // interval_s, None)
    searches = _searches(mains[latest], index[latest], interval_s // 60)
    days = len(mains[latest]) * interval_s / DAY_S
    tapers = [_charges(searches, Outline.of_any(top_w), TAPERED) for top_w in POWERS_W]
    points = np.array([sum(map(_points, charges)) for charges in tapers])
    best = int(points.argmax())
    probability = float(expit(_STEEPNESS * (points[best] - _NEEDED - _NEEDED_A_DAY * days)))
    if probability <= LIKELY:
        return replace(unknown, probability=probability)

    near = slice(max(best - 2, 0), best + 3)
    top_w = float(np.exp(np.average(np.log(POWERS_W[near]), weights=points[near] ** 2)))
    outline = _outline(top_w, tapers[best])
    outline = _outline(top_w, _charges(searches, outline, TAPERED) or tapers[best])
    charges = _charges(searches, outline)
    tapered = [c for c in charges if c.proposal["ending"] == TAPERED and c.probability > _SURE]
    charger = Charger(
        interval_s,
        probability,
        0.0,
        *outline,
        largest_wh=max([outline.usual_wh, *(charge.energy_wh for charge in tapered)]),
        threshold=1.0,
    )
    charges = charger.credible(charges)
    charger = replace(
        charger,
        kwh_per_day=sum(charge.energy_wh for charge in charges) / 1000 / days,
        charges=max(len(charges), LEARNING_RUNS),
    )
    return replace(charger, threshold=alert_threshold(charger, mains, index))


def _searches(mains: np.ndarray, index: np.ndarray, minutes: int) -> list[Search]:
    """Return windows whose strides together cover the readings."""
    lead, stride, window = _LEAD_MIN // minutes, _STRIDE_MIN // minutes, WINDOW_MIN // minutes
    firsts = np.unique(index // stride) * stride - lead
    return [Search(on_grid(mains, index, first, first + window), minutes) for first in firsts]


def _charges(searches: list[Search], outline: Outline, ending: int | None = None) -> list[Charge]:
    """Return the charges of a charger with this outline, each once. Any ending may be asked for."""
    found = []
    for search in searches:
        first = _LEAD_MIN // search.minutes
        possible = search.charges(outline, first, first + _STRIDE_MIN // search.minutes, ending)
        found += [charge for charge in distinct(possible) if charge.rows.start >= first]
    return found


def _points(charge: Charge) -> float:
    """Return what a tapering charge counts for. Doubtful ones and poor tapers count little."""
    return charge.probability**2 * float(
        np.clip(charge.proposal["taper_fit"] / CLEAR_TAPER, 0.01, 1.5)
    )


def _outline(top_w: float, charges: list[Charge]) -> Outline:
    """Return the outline of a charger with this highest power, from its tapering charges."""
    weights = np.array([_points(charge) for charge in charges])

    def median(values: np.ndarray | list[float]) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    starts_w = np.array([jump_w(charge.window, charge.rows.start) for charge in charges])
    start_w = float(np.clip(median(starts_w), 0.68 * top_w, 1.15 * top_w))
    spread_w = np.hypot(1.2 * median(abs(starts_w - start_w)), 0.02 * top_w)
    log_tapers = np.log([charge.proposal["taper_min"] for charge in charges])
    return Outline(
        max(top_w, start_w),
        start_w,
        min(float(spread_w), 0.08 * top_w),
        float(np.exp(np.average(log_tapers, weights=weights))),
        median([charge.energy_wh for charge in charges]),
    )
