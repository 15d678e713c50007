"""Learning from a user's corrections: telling readings like the marked ones from all others.

A small perceptron gets the network's last hidden layer and StepNet's features of the readings
nearby. For each appliance it gives the watts that a mark would add, and whether a mark would take
the network's estimate away. Unmarked readings teach it to do neither, so it changes little else.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from wattprint.models.power.levels import find_levels
from wattprint.models.power.starter.pulses import Edges
from wattprint.models.power.stepnet import network, surroundings
from wattprint.schemas.inventory import NamedLoad
from wattprint.signal.context import Context
from wattprint.signal.runs import true_runs

Corrector = dict[str, Any]
"""The ``names`` of the corrected appliances, those of them that are ``added`` to, and the
perceptron's ``layers`` and ``levels``."""

_UNMARKED_ROWS, _LEAST_MARKED_SHARE = 12_000, 0.02
_MOST_TEMPLATES, _SHORTEST_BLOCK_S, _SAME_ENERGY = 100, 1800, 0.8
_LEVELS, _WIDTHS, _STEPS = 16, (64, 32), 800
_CAUTION = 1.5
"""This is taken off the log odds of adding watts, as a marked stretch holds other loads too."""
_REMOVED = 1000.0
"""The target that stands for an estimate being taken away. The perceptron's levels are in watts."""
_BEFORE_S, _AFTER_S, _BASELINE_S = 14_400, 3600, 1800


class Mark(NamedTuple):
    """Says that an appliance was running, or was not, from one Unix second up to another."""

    start_s: float
    stop_s: float
    appliance: str
    on: bool


def features_of(
    hidden: np.ndarray, mains: np.ndarray, index: np.ndarray, rows: np.ndarray, interval_s: int
) -> np.ndarray:
    """Return the perceptron's inputs for some rows, given the (rows, width) ``hidden`` layer."""
    context = Context(max(_BEFORE_S // interval_s, 24), _AFTER_S // interval_s)
    nearby = surroundings.surroundings(mains, rows, *context.bounds(index, rows), context.before)
    return np.hstack([hidden, network.compress(nearby)], dtype=np.float32)


def learn(
    marks: Sequence[Mark],
    time_s: np.ndarray,
    mains: np.ndarray,
    features: np.ndarray,
    estimates: dict[str, np.ndarray],
) -> Corrector:
    """Learn from some marks. Where they contradict each other, the later one wins.

    Parameters
    ----------
    time_s, mains : (n,) arrays
        The middle of each reading in Unix seconds, and its watts.
    features : (n, width) array
        From ``features_of``.
    estimates : dict of (n,) arrays
        The network's watts for each kind.
    """
    names = sorted(
        {mark.appliance for mark in marks} | {k for k in estimates if estimates[k].any()}
    )
    added, removed = np.zeros((2, len(names), len(mains)), np.float32)
    is_marked = np.zeros(len(mains), bool)
    for mark in marks:
        rows, own = slice(*np.searchsorted(time_s, mark[:2])), names.index(mark.appliance)
        added[own, rows] = _excess(mark, time_s, mains, estimates)[rows] if mark.on else 0
        removed[own, rows], is_marked[rows] = 0, True
        # If this was the oven, then the dishwasher that the network saw here was wrong.
        for name in {*estimates} - {mark.appliance, "fridge"} if mark.on else {mark.appliance}:
            if name in names and name in estimates:
                removed[names.index(name), rows] = _REMOVED * (estimates[name][rows] > 0)

    rng, marked, unmarked = np.random.default_rng(0), *map(np.flatnonzero, (is_marked, ~is_marked))
    unmarked = rng.permutation(unmarked)[:_UNMARKED_ROWS]
    repeats = max(round(_LEAST_MARKED_SHARE * len(unmarked) / max(len(marked), 1)), 1)
    chosen = np.r_[unmarked, marked.repeat(repeats)]
    targets = np.vstack([added, removed]).T[chosen]
    levels = find_levels(targets, _LEVELS)
    positions, widths = network.level_positions(targets, levels), (*_WIDTHS, levels.size)
    with threadpool_limits(1, "blas"):
        layers = network.train(features[chosen], positions, widths, _STEPS, rng)
    layers[-1][-1, : levels.size // 2] -= _CAUTION * (levels[: len(names)] > 0).ravel()
    running = [name for name, watts in zip(names, added, strict=True) if watts.any()]
    return {"names": names, "added": running, "layers": layers, "levels": levels}


def corrected(
    corrector: Corrector, features: np.ndarray, estimates: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the (n,) ``estimates`` with the corrections, given the (n, width) ``features``."""
    outputs = network.estimate(features, corrector["layers"], corrector["levels"])
    result = dict(estimates)
    for name, added, removed in zip(corrector["names"], *np.vsplit(outputs.T, 2), strict=True):
        if name in estimates or name in corrector["added"]:
            result[name] = np.maximum(added, estimates.get(name, 0) * (1 - removed / _REMOVED))
    return result


def with_repeats(marks: Sequence[Mark], edges: Edges) -> list[Mark]:
    """Return the marks, after one for each repeat of a marked use that is a plain block of power.

    Nobody marks every use of a pump on a timer, and the unmarked ones would outvote the marked.
    """
    time_s, repeats = (edges.index + 0.5) * edges.interval_s, []
    for mark in [mark for mark in marks if mark.on][-_MOST_TEMPLATES:]:
        rows = slice(*np.searchsorted(time_s, mark[:2]))
        excess = _excess(mark, time_s, edges.mains, {})[rows]
        block = excess[excess > excess.max(initial=0) / 2]
        if len(block) * edges.interval_s >= _SHORTEST_BLOCK_S:
            load = NamedLoad(float(np.median(block)), len(block) * edges.interval_s / 60)
            if (found := edges.follow(load))[rows].sum() > _SAME_ENERGY * excess.sum():
                spans_s = time_s[true_runs(found > 0) - [0, 1]] + np.array([0, 1])
                repeats += [
                    mark._replace(start_s=start, stop_s=stop) for start, stop in spans_s.tolist()
                ]
    return [*dict.fromkeys(repeats), *marks]


def _excess(
    mark: Mark, time_s: np.ndarray, mains: np.ndarray, estimates: dict[str, np.ndarray]
) -> np.ndarray:
    """Return the (n,) watts by which mains, without the fridge, is above its level near a mark."""
    load = mains - (0 if mark.appliance == "fridge" else estimates.get("fridge", 0))
    low, start, stop, high = np.searchsorted(
        time_s, [mark.start_s - _BASELINE_S, *mark[:2], mark.stop_s + _BASELINE_S]
    )
    around = np.r_[load[low:start], load[stop:high]]
    return np.maximum(
        load - (np.quantile(around, 0.3) if len(around) else load[start:stop].min()), 0
    )
