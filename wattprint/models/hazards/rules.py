"""The hazard rules: running totals of a battery's power, and how they stand against its limits.

A *run* is one charge or one discharge. The state of charge is never known, so each count is a
bound that errs towards health: a healthy battery cannot drift into an alert.
"""

from typing import Any

import numpy as np

from wattprint.schemas.alerts import TITLES
from wattprint.signal.compiled import kernel

HAZARDS = tuple(hazard for hazard in TITLES if hazard != "silent")
"""The hazards that show in a battery's power."""
HAZARD_COUNT = len(HAZARDS)
FAST_CHARGE, FAST_DISCHARGE, NO_TAPER, OVERCHARGE, ENDLESS, OVER_DISCHARGE = range(6)
"""The faults that are about safety."""
CYCLING, LOSS, FORBIDDEN = range(6, HAZARD_COUNT)
"""The two faults that are about wear, and a charge that is no fault but breaks the site's rule."""

FULL_POWER = 0.85
"""The share of a run's peak that counts as full power."""
TAPER_ENERGY = 1.03
"""A charge has tapered if its energy passed this many times what it took in at full power."""
BREAK_S = 300
"""A pause this long ends a run."""
CYCLE_S = 5400
"""Cycles follow rapidly on each other when they start less than this apart."""

_TAPERED_POWER = 0.4
"""A taper is finished once the power is below this share of the run's peak."""
_STRONG_POWER = 0.4
"""A cycle needs this share of the battery's usual power."""
_PULSE_S, _PULSE_SHARE = 180, 0.02
"""A charge that is shorter than this, or adds less than this share of the capacity, is no cycle."""
_RESUME_S, _SWAP_S = 3600, 900
"""A gap longer than ``_RESUME_S`` ends the run of storage. One longer than ``_SWAP_S`` ends that of
a pack, which may have been swapped."""
_ROOM_PER_WH = 1 / 0.6
"""Each Wh out makes room for this many, so that a worn battery does not seem overcharged."""
_KEPT_AFTER_RUN = 0.9
"""At most this share of the capacity is carried over from one run's energy to the next."""
_LEAST_FORBIDDEN_WH = 20
"""A smaller charge, such as a top-up pulse or a phone's, is not alerted as forbidden."""
_GAP_POWER = 1.25
"""In a gap, the battery may have run at this many times its usual power."""
_SPARE_HOURS, _STORAGE_HOURS = 3, 18
"""By default, a charge may last ``_SPARE_HOURS`` plus twice the time to fill the battery. Storage
gets at least ``_STORAGE_HOURS``, because the sun may charge it from dawn to dusk."""

TALLY_FIELDS = [
    (name, np.float32)
    for name in (
        # The current run:
        "direction",  # 1 in a charge, -1 in a discharge and 0 between runs.
        "last_w",  # The latest power.
        "pause_s",  # How long it has been at rest.
        "run_s",
        "run_wh",
        "peak_w",
        "full_s",  # The time spent at full power.
        "full_wh",  # What run_wh was when it was last at full power.
        "tapered",
        "streak_s",  # The current stretch above the limit of power.
        "streak_wh",
        "fast_w",  # The mean power of the run's latest streak that lasted long enough.
        "fast_s",  # The time since that streak began.
        # The state of charge:
        "stored_wh",  # The net energy in since it was emptiest.
        "stored_s",
        "drawn_wh",  # The net energy out since it was fullest.
        "drawn_s",
        # Cycling:
        "armed",  # Whether a strong charge would be a new cycle.
        "strong_s",  # How long it has been charging strongly.
        "cycles",  # The number of cycles in quick succession.
        "cycle_s",  # The time since the latest of them began.
        "cycles_s",  # The time since the first of them began.
        "cycles_wh",  # The energy taken in since then.
        # Efficiency, since its losses were last within the limit:
        "in_wh",
        "out_wh",
        "loss_s",
    )
]
"""The fields of a *tally*: the running totals that the rules keep for one battery."""

LIMITS = np.dtype(
    [
        ("limit", np.float64, HAZARD_COUNT),  # Each hazard's limit, or infinity if none is known.
        ("trigger", np.float64, HAZARD_COUNT),  # The limit with its tolerance.
        ("learnt", np.int8, HAZARD_COUNT),  # Whether the limit comes from the history.
        ("charge_only", np.bool_),  # True for a pack that is charged here and used elsewhere.
        ("capacity_wh", np.float64),
        ("idle_w", np.float64),  # Up to this power, the battery is at rest.
        ("certain_w", np.float64),  # A weaker charge may be something else in the home.
        ("charge_w", np.float64),  # Its usual power, whether or not that is a limit.
        ("discharge_w", np.float64),
        ("sustain_s", np.float64),  # How long the power must stay past its limit.
        ("dip_s", np.float64),  # How long it may drop below the limit meanwhile.
        ("cut_out_s", np.float64),  # How long a pack's unfinished charge may pause.
        ("calm_s", np.float64),  # How long it must do something else for an episode to end.
    ]
)


@kernel
def has_limits(limits: Any) -> bool:
    """Whether any limit of power, energy or duration is known."""
    return limits.limit[:CYCLING].min() < np.inf


@kernel
def forbid_charging(limits: Any, is_forbidden: bool) -> None:
    """Make each charge of a pack a hazard, if it is forbidden. Fixed storage is not meant."""
    if is_forbidden and limits.charge_only:
        limits.limit[FORBIDDEN], limits.trigger[FORBIDDEN] = 0, _LEAST_FORBIDDEN_WH


@kernel
def ends_run(tally: Any, watts: float, seconds: float, limits: Any) -> bool:
    """Whether this power, held for this long, shows that the current run is over."""
    if not tally.direction:
        return False
    if abs(watts) <= limits.idle_w:
        unfinished = limits.charge_only and not tally.tapered
        return tally.pause_s + seconds >= (limits.cut_out_s if unfinished else BREAK_S)
    # Full power after a finished taper is the next pack.
    swapped = limits.charge_only and tally.tapered and watts > FULL_POWER * tally.peak_w
    return swapped or watts * tally.direction < 0


@kernel
def end_run(tally: Any, limits: Any) -> None:
    """Clear the run's totals. Any excess of energy has had its alert, and is not carried over."""
    most_wh = _KEPT_AFTER_RUN * limits.capacity_wh
    tally.stored_wh = 0 if limits.charge_only else min(tally.stored_wh, most_wh)
    tally.drawn_wh = min(tally.drawn_wh, most_wh)
    tally.direction = tally.pause_s = tally.run_s = tally.run_wh = tally.peak_w = tally.full_s = 0
    tally.full_wh = tally.streak_s = tally.streak_wh = tally.fast_w = tally.fast_s = 0
    tally.tapered = 0


@kernel
def advance(tally: Any, watts: float, seconds: float, limits: Any) -> None:
    """Add a stretch at one power to a tally. If it :func:`ends_run`, call :func:`end_run` first.

    Args:
        tally: A record with the ``TALLY_FIELDS``. It is updated in place.
        watts: The battery's power, positive while it charges.
        seconds: How long the power lasted.
        limits: The battery's ``LIMITS`` record.
    """
    _count_run(tally, watts, seconds, limits)
    _count_streak(tally, watts, seconds, limits)
    tally.last_w = watts
    _count_energy(tally, watts, seconds, limits)
    _count_cycles(tally, watts, seconds, limits)


@kernel
def _count_run(tally: Any, watts: float, seconds: float, limits: Any) -> None:
    """Update the run's length, energy and peak, and note whether it has tapered."""
    size_w, size_wh = abs(watts), abs(watts * seconds / 3600)
    if size_w > limits.idle_w:
        tally.direction, tally.pause_s = np.sign(watts), 0
        tally.run_wh += size_wh
        held_w = min(size_w, tally.last_w * tally.direction)  # One reading makes no peak.
        if FULL_POWER * held_w > tally.peak_w:
            tally.full_s = 0
        tally.peak_w = max(tally.peak_w, held_w)
        if size_w >= FULL_POWER * tally.peak_w:
            tally.full_s += seconds
            tally.full_wh = tally.run_wh
    else:
        tally.pause_s += seconds
    if tally.direction:
        tally.run_s += seconds
        tally.fast_s += seconds
    is_low = size_w < _TAPERED_POWER * tally.peak_w
    if is_low and tally.run_wh - size_wh > TAPER_ENERGY * tally.full_wh:
        tally.tapered = 1


@kernel
def _count_streak(tally: Any, watts: float, seconds: float, limits: Any) -> None:
    """Update the stretch above the limit of power, which a single short dip does not end."""
    size_w = abs(watts)
    trigger_w = limits.trigger[FAST_CHARGE if tally.direction > 0 else FAST_DISCHARGE]
    tally.streak_s += seconds
    tally.streak_wh += abs(watts * seconds / 3600)
    mean_w = tally.streak_wh * 3600 / tally.streak_s
    is_dip = seconds <= limits.dip_s and abs(tally.last_w) > trigger_w and mean_w > trigger_w
    if size_w <= trigger_w and not is_dip:
        tally.streak_s = tally.streak_wh = 0
    elif size_w > trigger_w and tally.streak_s >= limits.sustain_s and tally.streak_s > seconds:
        tally.fast_w, tally.fast_s = mean_w, tally.streak_s


@kernel
def _count_energy(tally: Any, watts: float, seconds: float, limits: Any) -> None:
    """Update the bounds on the state of charge, and the energy in and out.

    Power at rest may be standby or a sensor's offset, so it only ever counts towards health.
    """
    wh, is_active = watts * seconds / 3600, abs(watts) > limits.idle_w
    in_wh, out_wh = max(wh, 0), max(-wh, 0)
    tally.stored_s = seconds + (tally.stored_s if tally.stored_wh else 0)
    tally.drawn_s = seconds + (tally.drawn_s if tally.drawn_wh else 0)
    certain_in_wh = in_wh * (is_active and max(tally.peak_w, watts) > limits.certain_w)
    tally.stored_wh = max(tally.stored_wh + certain_in_wh - out_wh * _ROOM_PER_WH, 0)
    tally.drawn_wh = max(tally.drawn_wh + out_wh * is_active - in_wh * _ROOM_PER_WH, 0)
    tally.in_wh += certain_in_wh
    tally.out_wh += out_wh
    tally.loss_s += seconds
    # The energy of an overcharge is lost too, but that has an alert of its own.
    is_excused = limits.charge_only or tally.stored_wh > limits.limit[OVERCHARGE]
    if is_excused or tally.out_wh >= tally.in_wh * limits.limit[LOSS] / 100:
        tally.in_wh = tally.out_wh = tally.loss_s = 0


@kernel
def _count_cycles(tally: Any, watts: float, seconds: float, limits: Any) -> None:
    """Count a cycle when a strong charge follows a strong discharge, or a pack's rest."""
    is_active = abs(watts) > limits.idle_w
    tally.cycle_s += seconds
    tally.cycles_s += seconds
    tally.cycles_wh += max(watts, 0) * is_active * seconds / 3600
    if tally.cycle_s > CYCLE_S:
        tally.cycles = 0
    is_strong = is_active and watts > _STRONG_POWER * limits.charge_w
    tally.strong_s = (tally.strong_s + seconds) * is_strong
    # Some chargers top up in pulses.
    is_pulse = tally.strong_s * watts / 3600 < _PULSE_SHARE * limits.capacity_wh < np.inf
    if watts < -_STRONG_POWER * limits.discharge_w or (limits.charge_only and not is_active):
        tally.armed = 1
    elif tally.armed and tally.strong_s >= _PULSE_S and not is_pulse:
        if not tally.cycles:
            tally.cycles_s, tally.cycles_wh = tally.strong_s, tally.strong_s * watts / 3600
        tally.armed, tally.cycle_s = 0, 0
        tally.cycles += 1


@kernel
def skip_gap(tally: Any, seconds: float, limits: Any) -> None:
    """Pass over a gap, assuming whichever charge or discharge in it would avoid an alert."""
    if seconds > (_SWAP_S if limits.charge_only else _RESUME_S):
        end_run(tally, limits)
        tally.last_w = 0
    if not limits.charge_only:
        most_wh = _GAP_POWER * max(limits.charge_w, limits.discharge_w) * seconds / 3600
        tally.stored_wh = max(tally.stored_wh - most_wh * _ROOM_PER_WH, 0)
        tally.drawn_wh = max(tally.drawn_wh - most_wh * _ROOM_PER_WH, 0)
        tally.out_wh += most_wh
    tally.streak_s = tally.streak_wh = 0
    tally.run_s += seconds * abs(tally.direction)
    tally.fast_s += seconds
    tally.stored_s += seconds
    tally.drawn_s += seconds
    tally.loss_s += seconds
    tally.cycle_s += seconds
    tally.cycles_s += seconds


@kernel
def measure(tally: Any, hazard: int, limits: Any) -> tuple[float, float, float]:
    """Return a hazard's observed value, its limit, and the seconds for which it has built up.

    The value and the limit are in the hazard's unit: W, Wh, hours, cycles or percent.
    """
    limit, charging = limits.limit[hazard], tally.direction > 0
    if hazard == FAST_CHARGE:
        return tally.fast_w * charging, limit, tally.fast_s
    if hazard == FAST_DISCHARGE:
        return tally.fast_w * (tally.direction < 0), limit, tally.fast_s
    if hazard == NO_TAPER:
        return tally.full_wh * charging, limit, tally.run_s
    if hazard == OVERCHARGE:
        return tally.stored_wh, limit, tally.stored_s
    if hazard == OVER_DISCHARGE:
        return tally.drawn_wh, limit, tally.drawn_s
    if hazard == FORBIDDEN:
        return tally.run_wh * charging, limit, tally.run_s
    if hazard == CYCLING:
        return tally.cycles, limit, tally.cycles_s
    if hazard == ENDLESS:
        if limit == np.inf and charging:
            limit = _SPARE_HOURS + 2 * limits.capacity_wh / max(tally.peak_w, 1)
            limit = limit if limits.charge_only else max(limit, _STORAGE_HOURS)
        return (tally.run_s - tally.pause_s) / 3600 * charging, limit, tally.run_s
    if charging:
        return 100.0, limit, 0.0
    # All that it could still hold counts as given back.
    held_wh = max(limits.capacity_wh - tally.drawn_wh, 0)
    return 100 * min((tally.out_wh + held_wh + 1e-3) / (tally.in_wh + 1e-3), 1), limit, tally.loss_s


@kernel
def hazard_energy_wh(tally: Any, hazard: int) -> float:
    """Return the energy that went in or out while a hazard built up."""
    if hazard in (FAST_CHARGE, FAST_DISCHARGE):
        return tally.streak_wh
    if hazard == OVERCHARGE:
        return tally.stored_wh
    if hazard == OVER_DISCHARGE:
        return tally.drawn_wh
    return tally.cycles_wh if hazard == CYCLING else tally.in_wh if hazard == LOSS else tally.run_wh


@kernel
def exceeded(tally: Any, limits: Any) -> int:
    """Return a bit mask of the hazards whose limits are passed, by their places in ``HAZARDS``."""
    bits = 0
    for hazard in range(HAZARD_COUNT):
        observed, limit, _ = measure(tally, hazard, limits)
        if hazard == LOSS:
            bits |= (observed < limits.trigger[LOSS]) << hazard
        else:
            bits |= (observed > (limit if hazard == ENDLESS else limits.trigger[hazard])) << hazard
    return bits
