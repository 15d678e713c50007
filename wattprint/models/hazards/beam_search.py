"""Following a battery through mains alone, by a beam search over what it has been doing.

Each hypothesis explains every step of mains as a move of the battery plus a step of the rest of the
home, and keeps a tally for the rules. The evidence for a hazard is the weight of the hypotheses
that show it, against the weight of those that do not. So the uncertainty of the estimate is part
of each decision, and what a later reading reveals counts from the start of the charge.
"""

from typing import Any

import numpy as np

from wattprint.models.hazards import rules
from wattprint.models.hazards.episodes import (
    EPISODE,
    FAMILY,
    FAMILY_COUNT,
    age_episodes,
    has_news,
    note_hazard,
)
from wattprint.models.hazards.moves import MODES, MOVE, MOVES, RISING, Reading, expand
from wattprint.models.hazards.rules import CYCLING, FAST_CHARGE, HAZARD_COUNT
from wattprint.models.hazards.scales import bin_of, sharpened
from wattprint.signal.compiled import kernel

BEAM_WIDTH = 16
_PRUNE_BELOW = -16
"""A move is pruned if its log weight lies this far below the best one's."""
_BRIDGE_S = 900
"""Readings up to this far apart are joined by a step. A longer pause is a gap."""
_CERTAIN = 4
"""A critical alert needs log odds that are this much higher than those of a warning."""
_BUSY_W = 1000
"""The activity that is assumed of the home over missing readings."""
_CYCLE_COUNTS = 8
"""Hypotheses with different counts of cycles are kept apart, up to this many counts."""
_SAFETY_HAZARDS = (1 << CYCLING) - 1
"""The bits of the hazards that are about safety and not about wear."""

ESTIMATED = np.dtype(
    [
        ("count", np.int64),  # The number of hypotheses in the beam.
        ("last", np.int64),  # The interval of the latest reading, which is not yet explained.
        ("last_w", np.float64),
        ("previous", np.int64),  # The interval of the reading before that.
        ("previous_w", np.float64),
        ("previous_step_w", np.float64),  # The step that led to it.
        ("sharpened_w", np.float64),  # Its value after sharpening.
        ("episodes", EPISODE, FAMILY_COUNT),
    ]
)
"""The state of the search, apart from its hypotheses. It runs one reading behind, because a
reading can be sharpened only once the next is known."""


@kernel
def follow_mains(
    states: np.ndarray,
    beam: np.ndarray,
    index: np.ndarray,
    mains: np.ndarray,
    interval_s: int,
    limits: np.ndarray,
    tables: np.ndarray,
    thresholds: np.ndarray,
    backpointers: np.ndarray,
    log_odds: np.ndarray,
) -> int:
    """Advance the search through readings of mains, up to the first with news of an episode.

    Args:
        states: (1,) ``ESTIMATED``. It is updated in place.
        beam: (BEAM_WIDTH,) ``HYPOTHESIS`` records, best first. They are updated in place.
        index: (n,) rising interval numbers.
        mains: (n,) watts.
        interval_s: The length of an interval.
        limits: (1,) ``LIMITS``.
        tables: (1,) ``TABLES``: what was learnt of the home and the battery.
        thresholds: The log odds that an alert of each fault must exceed.
        backpointers: Empty, or else (n, BEAM_WIDTH, 2). If it is not empty, no alert is raised.
            Each row then gets each hypothesis's watts and parent at the reading before that row.
        log_odds: (n, HAZARD_COUNT), or empty. It is filled in along with ``backpointers``.

    Returns:
        The row at which an episode began, turned critical or ended, or else ``n``.
    """
    state, limit = states[0], limits[0]
    parents, moves = np.empty_like(beam), np.empty(MOVES * BEAM_WIDTH, MOVE)
    order, keys = np.empty(len(moves), np.int64), np.empty(BEAM_WIDTH, np.int64)
    bridge = max(_BRIDGE_S // interval_s, 1)
    for row in range(len(index)):
        apart, count = state.last - state.previous, state.count
        watts, step_w = _shift_readings(state, index[row], mains[row], bridge)
        if not count:
            state.count = 1
            continue

        is_joined = 0 < apart <= bridge
        for k in range(count):
            parents[k] = beam[k]
            if not is_joined:
                rules.skip_gap(parents[k], float(max(abs(apart) - 1, 0) * interval_s), limit)
                parents[k].move.held_s = _BRIDGE_S
            elif apart > 1:
                parents[k].move.activity_w = _BUSY_W
        seconds = float(interval_s * (apart if is_joined else 1))
        reading = Reading(watts, step_w, interval_s / 60)
        move_count = expand(parents[:count], reading, limit, tables[0], moves)
        count = _prune(moves[:move_count], parents, seconds, limit, beam, order, keys)
        state.count, shown = count, 0
        episodes, time_s = state.episodes, (index[row] + 1) * interval_s
        age_episodes(episodes, beam[0], seconds, (state.previous + 1) * interval_s, limit)

        for k in range(count):
            shown |= beam[k].hazards
            if len(backpointers):
                backpointers[row, k, 0] = beam[k].move.watts
                backpointers[row, k, 1] = beam[k].move.parent
        for hazard in range(HAZARD_COUNT if shown else 0):
            if shown >> hazard & 1:
                best, evidence = _weigh_hazard(beam[:count], hazard)
                if len(backpointers):
                    log_odds[row, hazard] = evidence
                elif evidence > thresholds[hazard]:
                    tally, is_certain = beam[best], evidence > thresholds[hazard] + _CERTAIN
                    if note_hazard(episodes, tally, hazard, limit, time_s, interval_s, is_certain):
                        break
        if has_news(episodes):
            return row
    return len(index)


@kernel
def best_path(backpointers: np.ndarray) -> np.ndarray:
    """Backtrack from the best final hypothesis, and return its watts (n,). The last is NaN."""
    watts, place = np.full(len(backpointers), np.nan), 0
    for row in range(len(backpointers) - 1, 0, -1):
        watts[row - 1], place = backpointers[row, place, 0], int(backpointers[row, place, 1])
    return watts


@kernel
def _shift_readings(state: Any, interval: int, new_w: float, bridge: int) -> tuple[float, float]:
    """Store a new reading. Return the sharpened watts of the one before, and its step or NaN."""
    watts, is_joined = state.last_w, 0 < state.last - state.previous <= bridge
    if is_joined and interval == state.last + 1:
        watts = sharpened(state.sharpened_w, state.previous_step_w, state.previous_w, watts, new_w)
    step_w = watts - state.sharpened_w if is_joined else np.nan
    state.sharpened_w, state.previous_step_w = watts, state.last_w - state.previous_w
    state.previous = state.last if state.count else interval - bridge - 1
    state.previous_w, state.last, state.last_w = state.last_w, interval, new_w
    return watts, step_w


@kernel
def _prune(
    moves: np.ndarray,
    parents: np.ndarray,
    seconds: float,
    limits: Any,
    beam: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Fill the beam with the best moves, best first, and return their number.

    Moves that lead to nearly the same state are merged. However unlikely they are, the best healthy
    move, the best at rest and the best that charges too fast always stay, so that each can be
    weighed. ``order`` and ``keys`` are scratch space.
    """
    best = healthy = resting = fast = np.float32(-np.inf)
    for move in moves:
        weight, hazards = move.weight, parents[move.parent].hazards
        best = max(best, weight)
        healthy = healthy if hazards & _SAFETY_HAZARDS else max(healthy, weight)
        resting = resting if move.watts else max(resting, weight)
        if move.watts > limits.trigger[FAST_CHARGE] or hazards >> FAST_CHARGE & 1:
            fast = max(fast, weight)
    listed = 0
    for number in range(len(moves)):  # An insertion sort is quickest, since few moves pass.
        weight = moves[number].weight
        is_reserved = weight == healthy or weight == resting or weight == fast  # Never pruned.
        if weight > best + _PRUNE_BELOW or is_reserved:
            place = listed
            while place and moves[order[place - 1]].weight < weight:
                order[place] = order[place - 1]
                place -= 1
            order[place] = number
            listed += 1

    count = 0
    for number in order[:listed]:
        move = moves[number]
        weight, parent = move.weight, parents[move.parent]
        reserved = (-np.inf < healthy < weight) + (-np.inf < resting < weight)
        if count + reserved + (-np.inf < fast < weight) >= BEAM_WIDTH:
            continue
        key = (bin_of(float(move.watts)) * MODES + move.mode << HAZARD_COUNT) + parent.hazards
        key, twin = _CYCLE_COUNTS * key + min(int(parent.cycles), _CYCLE_COUNTS - 1), 0
        while twin < count and keys[twin] != key:
            twin += 1
        move.weight -= best
        if twin < count:
            beam[twin].move.weight += np.log1p(np.exp(move.weight - beam[twin].move.weight))
            continue
        beam[count], keys[count] = parent, key
        _apply(move, beam[count], seconds, limits)
        count += 1
    return count


@kernel
def _apply(move: Any, hypothesis: Any, seconds: float, limits: Any) -> None:
    """Extend a hypothesis by a move, and bring its tally and its hazards up to date."""
    hypothesis.move, watts = move, float(move.watts)
    # If the power was too high and drops back, that was likelier a load which came and went.
    if move.held_s <= seconds and abs(watts) > limits.idle_w and move.mode != RISING:
        hypothesis.fast_w = 0
    if rules.ends_run(hypothesis, watts, seconds, limits):
        rules.end_run(hypothesis, limits)
    rules.advance(hypothesis, watts, seconds, limits)
    hypothesis.hazards = rules.exceeded(hypothesis, limits)


@kernel
def _weigh_hazard(beam: np.ndarray, hazard: int) -> tuple[int, float]:
    """Return the place of the best hypothesis that shows a hazard, and the hazard's log odds.

    The odds are against the hypotheses that show no hazard of the same family.
    """
    family = 0
    for other in range(HAZARD_COUNT):
        family |= (FAMILY[other] == FAMILY[hazard]) << other
    best, showing, healthy = -1, 1e-30, 1e-30
    for k in range(len(beam)):
        if beam[k].hazards >> hazard & 1:
            showing += np.exp(float(beam[k].move.weight))
            best = k if best < 0 else best
        elif not beam[k].hazards & family:
            healthy += np.exp(float(beam[k].move.weight))
    return best, np.log(showing / healthy)
