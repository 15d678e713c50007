"""Following a battery whose power is measured."""

from typing import Any

import numpy as np

from wattprint.models.hazards import rules
from wattprint.models.hazards.episodes import (
    EPISODE,
    FAMILY,
    FAMILY_COUNT,
    age_episodes,
    close_episode,
    has_news,
    note_hazard,
)
from wattprint.models.hazards.history import (
    HISTORY,
    LEARNING_S,
    remember,
    set_limits,
)
from wattprint.models.hazards.rules import TALLY_FIELDS
from wattprint.schemas.records import BATTERY_BRIDGE, BATTERY_INTERVAL_S
from wattprint.signal.compiled import kernel

_BRIDGE_S, _LONGEST_BRIDGE_S = 900, BATTERY_BRIDGE * BATTERY_INTERVAL_S
"""A reading holds for ``_BRIDGE_S``, or up to ``_LONGEST_BRIDGE_S`` if the meter is that slow."""
_MOST_STANDBY_W, _REST_S = 25, 1800
"""A charger's standby is a draw of up to these watts that lasts for this long."""
_DOUBTS = 3
"""A learnt capacity gives way once this many charges have passed it and still tapered."""

MEASURED = np.dtype(
    [
        ("last", np.int64),  # The interval of the latest reading.
        ("spacing_s", np.float64),  # The time between the last two readings.
        ("rest_w", np.float64),  # The mean of the current low draw.
        ("rest_s", np.float64),  # How long that has lasted.
        ("standby_w", np.float64),
        ("doubts", np.int64),  # How many charges passed a learnt capacity and still tapered.
        ("has_limits", np.bool_),
        ("has_charged", np.bool_),
        ("has_alerted", np.bool_),
        ("is_forbidden", np.bool_),  # Whether the site forbids charging. The caller sets it.
        ("tally", TALLY_FIELDS),
        ("history", HISTORY),
        ("episodes", EPISODE, FAMILY_COUNT),
    ]
)


@kernel
def follow_measured(
    states: np.ndarray,
    index: np.ndarray,
    watts: np.ndarray,
    interval_s: int,
    ratings: np.ndarray,
    limits_out: np.ndarray,
    alerting: bool,
) -> int:
    """Apply the rules to a battery's readings, up to the first at which an episode has news.

    Args:
        states: (1,) ``MEASURED``. It is updated in place.
        index: (n,) rising interval numbers.
        watts: (n,) the battery's power, positive while it charges.
        interval_s: The length of an interval.
        ratings: (1,) ``RATINGS``.
        limits_out: (1,) ``LIMITS``, which gets the limits that hold after the last reading.
        alerting: If False, no alert is raised and every run is learnt as healthy.

    Returns:
        The row at which an episode began, turned critical or ended, or else ``n``.
    """
    state, limits = states[0], limits_out[0]
    tally, episodes = state.tally, state.episodes
    _set_limits(limits, state, ratings)
    for row in range(len(index)):
        spacing_s = float((index[row] - state.last) * interval_s)
        time_s = (index[row] + 1) * interval_s
        # A slow meter's reading, or that of a logger which writes only changes, holds for a while.
        bridge_s = min(max(1.5 * state.spacing_s, _BRIDGE_S), _LONGEST_BRIDGE_S)
        if not 0 < spacing_s <= max(bridge_s, interval_s):
            rules.skip_gap(tally, abs(spacing_s) - interval_s, limits)
        elif spacing_s > interval_s:
            # But it takes two readings to show that power stayed too high.
            high = max(watts[row], limits.trigger[rules.FAST_CHARGE])
            low = min(watts[row], -limits.trigger[rules.FAST_DISCHARGE])
            held_w = min(max(tally.last_w, low), high)
            _advance(state, held_w, spacing_s - interval_s, time_s - interval_s, ratings, limits)
        state.last, state.spacing_s = index[row], spacing_s if spacing_s <= _LONGEST_BRIDGE_S else 0
        _advance(state, watts[row], float(interval_s), time_s, ratings, limits)
        bits = rules.exceeded(tally, limits) * alerting
        for hazard in range(rules.HAZARD_COUNT):
            if bits >> hazard & 1 and note_hazard(episodes, tally, hazard, limits, time_s, 0, True):
                break  # An alert is known by its time, so any other waits for the next reading.
        if has_news(episodes):
            state.has_alerted = True
            _note_status(state, limits)
            return row
    _note_status(state, limits)
    return len(index)


@kernel
def _note_status(state: Any, limits: Any) -> None:
    """Record whether the battery has limits yet, and whether it has been seen to charge."""
    charging = state.tally.direction > 0 and state.tally.peak_w > 0
    state.has_charged = charging or state.history.top_w[0] > 0 or state.has_alerted
    state.has_limits = rules.has_limits(limits)


@kernel
def _advance(
    state: Any, watts: float, seconds: float, time_s: int, ratings: np.ndarray, limits: Any
) -> None:
    """Add a stretch at one power that ends at ``time_s``, and learn from any run that it ends."""
    tally, history = state.tally, state.history
    limits_changed = history.seconds < LEARNING_S
    if limits.charge_only:
        limits_changed |= _note_standby(state, watts, seconds, limits)
    history.seconds += seconds
    # A run that had an alert is not learnt as normal.
    normal = True
    for family in range(FAMILY[rules.LOSS]):
        normal &= not state.episodes[family].open
    if normal and tally.cycles > history.cycles and tally.cycle_s + seconds > rules.CYCLE_S:
        history.cycles, limits_changed = tally.cycles, True
    if rules.ends_run(tally, watts, seconds, limits):
        # But if such runs keep tapering, the history had shown only partial charges.
        fast = state.episodes[FAMILY[rules.FAST_CHARGE]].open
        doubtful = not normal and not fast and tally.tapered and limits.learnt[rules.OVERCHARGE]
        state.doubts += doubtful
        if normal or (doubtful and state.doubts >= _DOUBTS):
            remember(history, tally)
        rules.end_run(tally, limits)
        limits_changed = True
    if limits_changed:
        _set_limits(limits, state, ratings)
    rules.advance(tally, watts, seconds, limits)
    age_episodes(state.episodes, tally, seconds, time_s, limits)


@kernel
def _note_standby(state: Any, watts: float, seconds: float, limits: Any) -> bool:
    """Learn a charger's standby, and return whether it has changed.

    The standby is what the charger draws before a charge, or else at the first reading.
    """
    most_w = min(_MOST_STANDBY_W, limits.charge_w / 4) if limits.charge_w else _MOST_STANDBY_W / 2
    if 0 <= watts <= most_w:
        state.rest_s += seconds
        state.rest_w += (watts - state.rest_w) * min(seconds / min(state.rest_s, _REST_S), 1)
        if state.history.seconds:
            return False
    else:
        rested, state.rest_s = state.rest_s >= _REST_S, 0
        if not rested:
            return False
        rules.end_run(state.tally, limits)
        close_episode(state.episodes[FAMILY[rules.OVERCHARGE]])
        close_episode(state.episodes[FAMILY[rules.FORBIDDEN]])
    state.standby_w = state.rest_w
    return True


@kernel
def _set_limits(limits: Any, state: Any, ratings: np.ndarray) -> None:
    """Work out the limits, and count anything near the charger's standby as rest."""
    set_limits(limits, state.history, ratings[0], False)
    rules.forbid_charging(limits, state.is_forbidden)
    limits.idle_w = limits.certain_w = max(limits.idle_w, 1.5 * state.standby_w)
