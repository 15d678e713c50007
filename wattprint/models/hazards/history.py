"""What a battery has done while healthy, and the limits that follow from that and its ratings."""

from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from wattprint.models.hazards import rules
from wattprint.models.hazards.rules import (
    CYCLING,
    ENDLESS,
    FAST_CHARGE,
    FULL_POWER,
    HAZARD_COUNT,
    LOSS,
    NO_TAPER,
    OVER_DISCHARGE,
    OVERCHARGE,
    TAPER_ENERGY,
)
from wattprint.schemas.records import DAY_S
from wattprint.schemas.site import Ratings
from wattprint.signal.compiled import kernel

LEARNING_S, LEARNING_RUNS = 3 * DAY_S, 3
"""No limit is drawn from a history that is shorter than this, or has fewer deep charges."""
LEAST_GIVEN_BACK = 0.02
"""A battery that gave back no more than this share of what it took in is taken for a charger."""

_CEILING_S = 900
"""A run shows the battery's highest power if it stays there for this long."""
_LONGEST_HOURS, _CHARGE_EFFICIENCY, _ROUND_TRIP, _CYCLES = 24, 0.8, 0.75, 4
"""The defaults for limits that neither the ratings nor the history give."""
_IDLE_SHARE, _LEAST_IDLE_W, _LEAST_ESTIMATED_IDLE_W = 0.03, 5, 60
"""A battery rests below this share of its power, and below these watts if measured or estimated."""
TOLERANCE, _WIDE_TOLERANCE = 1.1, 1.25
"""How far a limit may be passed. Power gets the wide one if it is estimated or its limit learnt."""
_UNPROVEN_POWER = 1.6
"""The limit, as a multiple of the highest power so far, until enough runs have stayed there."""
_USUALLY_TAPERS = 0.8
"""A taper is expected once this share of the deep charges have had one."""

HISTORY = np.dtype(
    [
        ("seconds", np.float64),  # How long the battery has been followed.
        ("top_w", np.float64, 2),  # The highest power of its charges, and of its discharges.
        ("ceilings", np.float64, 2),  # How many runs stayed at that power.
        ("swing_wh", np.float64),  # The largest net energy in or out.
        ("deep_charges", np.float64),  # How many charges took in over a third of that.
        ("tapers", np.float64),  # How many of those tapered.
        ("untapered_wh", np.float64),  # The most energy that it took in before a taper.
        ("cycles", np.float64),  # The most cycles in quick succession.
        ("in_wh", np.float64),
        ("out_wh", np.float64),
    ]
)
RATINGS = np.dtype([(name, np.float64) for name in Ratings.__struct_fields__])
"""``Ratings`` as a record for compiled loops, with -1 for a rating that is left out."""


@lru_cache(maxsize=1024)
def ratings_array(ratings: Ratings) -> np.ndarray:
    """Return ratings as a (1,) ``RATINGS`` array, which is shared and must not be changed."""
    values = msgspec.structs.astuple(ratings)
    return np.array([tuple(-1 if value is None else value for value in values)], RATINGS)


@kernel
def remember(history: Any, tally: Any) -> None:
    """Add a healthy run that is about to end to a ``HISTORY`` record."""
    side = int(tally.direction < 0)
    # Storage that the sun charges may reach new highs with the season. But once a charger's power
    # is known it is not raised, or a charger that slowly worsens would be learnt as healthy.
    if history.out_wh or side or history.ceilings[side] < LEARNING_RUNS:
        if FULL_POWER * tally.peak_w > history.top_w[side]:
            history.ceilings[side] = 0
        history.top_w[side] = max(history.top_w[side], tally.peak_w)
    history.ceilings[side] += (
        tally.peak_w >= FULL_POWER * history.top_w[side] and tally.full_s >= _CEILING_S
    )
    swing_wh = tally.drawn_wh if side else tally.stored_wh
    if swing_wh > 2 * history.swing_wh:  # The earlier charges were not deep after all.
        history.deep_charges = history.tapers = 0
    history.swing_wh = max(history.swing_wh, swing_wh)
    if side:
        history.out_wh += tally.run_wh
        return
    history.in_wh += tally.run_wh
    history.untapered_wh = max(history.untapered_wh, tally.full_wh)
    if tally.run_wh > history.swing_wh / 3:
        history.deep_charges += 1
        history.tapers += tally.run_wh > TAPER_ENERGY * tally.full_wh


@kernel
def learnt_margin(charges: float) -> float:
    """Return a learnt capacity as a multiple of the largest of this many charges.

    A few charges may all have been top-ups, so the margin starts wide and narrows.
    """
    return 1.05 + 3 / charges


@kernel
def set_limits(limits: Any, history: Any, ratings: Any, estimated: bool) -> None:
    """Work out a battery's limits from its ratings, and from its history where they are left out.

    The less a history shows, the looser are the limits that are drawn from it.

    Args:
        limits: The ``LIMITS`` record to fill in.
        history: The battery's ``HISTORY`` record.
        ratings: Its ``RATINGS`` record.
        estimated: True if its power is estimated from mains, and False if it is measured.
    """
    is_known = history.seconds >= LEARNING_S and history.deep_charges >= LEARNING_RUNS
    for hazard in range(HAZARD_COUNT):
        limits.limit[hazard], limits.learnt[hazard] = np.inf, ratings.capacity_wh < 0
    _set_sizes(limits, history, ratings, estimated)
    _set_charge_limits(limits, history, ratings, is_known)
    _set_wear_limits(limits, history, ratings, is_known)
    for hazard in range(HAZARD_COUNT):
        limits.trigger[hazard] = limits.limit[hazard]
    limits.trigger[OVER_DISCHARGE] *= TOLERANCE
    for hazard in (NO_TAPER, OVERCHARGE):
        limits.trigger[hazard] *= TOLERANCE if limits.learnt[hazard] else 1
    _set_power_limits(limits, history, ratings, is_known, estimated)
    if ratings.max_discharge_w == 0:
        limits.limit[OVER_DISCHARGE] = limits.trigger[OVER_DISCHARGE] = np.inf


@kernel
def _set_sizes(limits: Any, history: Any, ratings: Any, estimated: bool) -> None:
    """Set the battery's kind and usual powers, and what counts as a run, a streak and a pause."""
    rated_wh, top_w = ratings.capacity_wh, max(history.top_w[0], history.top_w[1])
    limits.charge_w = ratings.max_charge_w
    if limits.charge_w < 0:
        limits.charge_w = history.top_w[0] if history.top_w[0] else max(rated_wh / 4, 0)
    limits.discharge_w = ratings.max_discharge_w if ratings.max_discharge_w > 0 else top_w
    limits.charge_only = ratings.max_discharge_w == 0 or (
        ratings.max_discharge_w < 0 and history.out_wh <= LEAST_GIVEN_BACK * history.in_wh
    )
    least_w = _LEAST_ESTIMATED_IDLE_W if estimated else _LEAST_IDLE_W
    size_w = min(limits.charge_w, rated_wh) if rated_wh > 0 else limits.charge_w
    limits.idle_w = max(_IDLE_SHARE * size_w, least_w)
    limits.certain_w = max(0.3 * limits.charge_w * estimated, limits.idle_w)
    limits.sustain_s, limits.dip_s = (600, 0) if estimated else (300, 120)
    limits.cut_out_s = rules.BREAK_S if estimated else 1200
    limits.calm_s = 7200 if estimated else 1800  # A charge may be lost from sight in mains.


@kernel
def _set_charge_limits(limits: Any, history: Any, ratings: Any, is_known: bool) -> None:
    """Set the capacity, and the limits on a run's energy and duration."""
    rated_wh = ratings.capacity_wh
    limits.capacity_wh = rated_wh if rated_wh > 0 else np.inf
    if rated_wh > 0:
        efficiency = ratings.charge_efficiency
        limits.limit[OVERCHARGE] = rated_wh / (efficiency if efficiency > 0 else _CHARGE_EFFICIENCY)
        limits.limit[OVER_DISCHARGE] = rated_wh
    elif is_known:
        limits.capacity_wh = history.swing_wh * learnt_margin(history.deep_charges)
        limits.limit[OVERCHARGE] = limits.limit[OVER_DISCHARGE] = limits.capacity_wh
    if is_known and history.tapers >= _USUALLY_TAPERS * history.deep_charges:
        margin = TOLERANCE if rated_wh > 0 else limits.capacity_wh / history.swing_wh
        limits.limit[NO_TAPER] = max(TOLERANCE * rated_wh, margin * history.untapered_wh)
    if ratings.max_charge_hours > 0:
        limits.limit[ENDLESS], limits.learnt[ENDLESS] = ratings.max_charge_hours, False
    elif limits.capacity_wh == np.inf and ratings.max_charge_w > 0:
        limits.limit[ENDLESS], limits.learnt[ENDLESS] = _LONGEST_HOURS, False


@kernel
def _set_wear_limits(limits: Any, history: Any, ratings: Any, is_known: bool) -> None:
    """Set the limits on cycles in quick succession and on the round trip's efficiency."""
    if is_known or ratings.max_charge_w > 0:
        limits.limit[CYCLING] = max(_CYCLES, 1.5 * history.cycles)
    limits.learnt[CYCLING] = limits.limit[CYCLING] > _CYCLES
    expected = 0.85 * history.out_wh / (history.in_wh + limits.capacity_wh)
    limits.learnt[LOSS] = ratings.min_round_trip < 0 and expected > _ROUND_TRIP
    least = max(min(expected, 0.85), _ROUND_TRIP)
    limits.limit[LOSS] = 100 * (ratings.min_round_trip if ratings.min_round_trip > 0 else least)


@kernel
def _set_power_limits(
    limits: Any, history: Any, ratings: Any, is_known: bool, estimated: bool
) -> None:
    """Set the limits on the power of a charge and of a discharge, with their tolerances."""
    top_w = max(history.top_w[0], history.top_w[1])
    for side in range(2):
        hazard = FAST_CHARGE + side
        rated_w = ratings.max_discharge_w if side else ratings.max_charge_w
        limits.learnt[hazard] = rated_w < 0
        if rated_w > 0:
            limits.limit[hazard] = rated_w
        elif is_known and rated_w < 0:
            # Storage that follows the sun or the load may never have shown what it can do.
            is_proven = history.ceilings[side] >= LEARNING_RUNS
            limits.limit[hazard] = history.top_w[side] if is_proven else _UNPROVEN_POWER * top_w
        tolerance = _WIDE_TOLERANCE if estimated or rated_w < 0 else TOLERANCE
        limits.trigger[hazard] = limits.limit[hazard] * tolerance
