"""Grouping the readings that show a hazard into episodes, each of which is one alert."""

from typing import Any

import numpy as np

from wattprint.models.hazards.rules import (
    CYCLE_S,
    CYCLING,
    FAST_DISCHARGE,
    LOSS,
    OVER_DISCHARGE,
    hazard_energy_wh,
    measure,
)
from wattprint.schemas.records import DAY_S
from wattprint.signal.compiled import kernel

FAMILY = np.array([0, 1, 2, 2, 2, 3, 4, 5, 6])
"""The family of each hazard. A family has one episode at a time. A charge that goes on too long
passes three limits in turn, so those three hazards are one family."""
FAMILY_COUNT = 7
CRITICAL_RATIO = 1.5
"""A warning turns critical at this many times its limit."""
_CALM_S = np.array([0, 0, 0, 0, CYCLE_S, 14 * DAY_S, 0])
"""For each family, how long the hazard must be absent before its episode is over, if that is longer
than the ``calm_s`` of the battery's limits."""

EPISODE = np.dtype(
    [
        ("open", np.bool_),  # Whether the episode is going on.
        ("is_news", np.bool_),  # Whether it has just begun, turned critical or ended.
        ("hazard", np.int8),
        ("learnt", np.bool_),  # Whether the limit comes from the battery's history.
        ("calm_s", np.float32),  # How long the battery has done something else.
        ("observed", np.float64),  # The worst value so far.
        ("limit", np.float64),
        ("peak_w", np.float64),
        ("total_wh", np.float64),
        # In Unix seconds:
        ("since_s", np.int64),  # When the hazard began to build up.
        ("time_s", np.int64),  # When it was established.
        ("critical_s", np.int64),  # When it turned critical, or 0.
        ("end_s", np.int64),  # When the battery was last active in it.
    ]
)
"""The latest episode of one family. A battery has ``FAMILY_COUNT`` of them."""


@kernel
def note_hazard(
    episodes: Any, tally: Any, hazard: int, limits: Any, time_s: int, lag_s: int, is_certain: bool
) -> bool:
    """Open or prolong the episode of a hazard that a tally shows.

    Args:
        episodes: The battery's ``EPISODE`` records. They are updated in place.
        tally: The tally that shows the hazard.
        hazard: The hazard's place in ``HAZARDS``.
        limits: The battery's ``LIMITS`` record.
        time_s: The Unix second at which the latest reading ends.
        lag_s: How far the tally is behind that.
        is_certain: Whether the evidence is strong enough for the episode to turn critical.

    Returns:
        True if this opened an episode.
    """
    episode = episodes[FAMILY[hazard]]
    is_new = not episode.open
    if is_new and episode.is_news:  # The alert of the episode that has just ended comes first.
        return False
    observed, limit, age_s = measure(tally, hazard, limits)
    if is_new:
        episode.open = episode.is_news = True
        episode.since_s, episode.time_s = max(time_s - lag_s - round(age_s), 0), time_s
        episode.critical_s, episode.end_s = 0, time_s - lag_s
        episode.peak_w = episode.total_wh = 0
    is_grave = is_certain and hazard < CYCLING and observed >= CRITICAL_RATIO * limit
    turns_critical = is_grave and not episode.critical_s
    if turns_critical:
        episode.critical_s, episode.is_news = time_s, True
    is_worse = observed < episode.observed if hazard == LOSS else observed > episode.observed
    if is_new or turns_critical or (hazard == episode.hazard and is_worse):
        episode.hazard, episode.observed, episode.limit = hazard, observed, limit
        episode.learnt = limits.learnt[hazard]
    episode.calm_s = 0
    episode.peak_w = max(episode.peak_w, tally.peak_w, abs(tally.last_w))
    episode.total_wh = max(episode.total_wh, hazard_energy_wh(tally, hazard))
    return is_new


@kernel
def age_episodes(episodes: Any, tally: Any, seconds: float, time_s: int, limits: Any) -> None:
    """Add the tally's latest stretch, which ends at ``time_s``, to each open episode.

    An episode is closed once its battery has long done something else.
    """
    for family in range(FAMILY_COUNT):
        episode = episodes[family]
        if not episode.open:
            continue
        direction = -1 if episode.hazard in (FAST_DISCHARGE, OVER_DISCHARGE) else 1
        watts, is_about_runs = tally.last_w * direction, episode.hazard not in (CYCLING, LOSS)
        if watts > limits.idle_w and (is_about_runs or not episode.calm_s):
            episode.end_s, episode.peak_w = time_s, max(episode.peak_w, watts)
            episode.total_wh += is_about_runs * watts * seconds / 3600
        goes_on = is_about_runs and tally.direction == direction
        episode.calm_s = 0 if goes_on else episode.calm_s + seconds
        if episode.calm_s >= max(_CALM_S[family], limits.calm_s):
            close_episode(episode)


@kernel
def close_episode(episode: Any) -> None:
    """End an episode, if it is open."""
    episode.is_news |= episode.open
    episode.open = False


@kernel
def has_news(episodes: Any) -> bool:
    """Whether an episode has just begun, turned critical or ended."""
    found = False
    for family in range(FAMILY_COUNT):
        found |= episodes[family].is_news
    return found
