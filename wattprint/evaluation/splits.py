"""Dividing meters' readings into those to train on and those to score."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wattprint.schemas import InputError, PowerSeries
from wattprint.schemas.records import BATTERY

Meters = Sequence[PowerSeries]


@dataclass(frozen=True)
class Split:
    description: str
    folds: list[tuple[Meters, Meters]]
    """The meters to train on and those to score, for each."""


def in_time(meters: Meters) -> Split:
    return Split("the last 20% of the time held out", [_cut(meters, 0.8, 1)])


def rolling(meters: Meters) -> Split:
    """Each of the last three sixths is scored by a model of all that came before it."""
    folds = [_cut(meters, *shares) for shares in pairwise([3 / 6, 4 / 6, 5 / 6, 1])]
    return Split("rolling over the last half of the time", folds)


def across_houses(meters: Meters) -> Split:
    """Each meter is scored by a model of the others, on the appliances that they share."""
    folds: list[tuple[Meters, Meters]] = []
    names = [metered([series]) for series in meters]
    houses = Counter(name for own in names for name in own)
    for series, own in zip(meters, names, strict=True):
        if any(houses[name] > 1 for name in own):
            folds.append(([other for other in meters if other is not series], [series]))
    if not folds:
        raise InputError("a split across houses needs two meters that have an appliance in common")
    return Split(f"one meter of {len(meters)} left out at a time", folds)


def given(train: Meters, test: Meters) -> Split:
    """Refuses test readings that are also there to train on."""
    for series in test:
        for other in train:
            _, own, theirs = np.intersect1d(series.index, other.index, True, return_indices=True)
            same = series.mains[own] == other.mains[theirs]
            if len(own) > 10 and same.mean() > 0.9:
                raise InputError(
                    f"{len(own):,} readings of {series.meter} are in the training data too, as "
                    f"{other.meter}; test on other times or meters"
                )
    return Split("on the test data given", [(train, test)])


SPLITS: dict[str, Callable[[Meters], Split]] = {
    "time": in_time,
    "rolling": rolling,
    "houses": across_houses,
}


def metered(meters: Meters) -> list[str]:
    """The appliances that have a reading, with the battery last."""
    columns = (column for series in meters for column in series.appliances.items())
    names = dict.fromkeys(name for name, watts in columns if np.isfinite(watts).any())
    return sorted(names, key=lambda name: name == BATTERY)


def _cut(meters: Meters, start: float, stop: float) -> tuple[Meters, Meters]:
    cuts = [(s, int(len(s.index) * start), int(len(s.index) * stop)) for s in meters]
    if not any(0 < first < last for _, first, last in cuts):
        raise InputError(f"{meters[0].meter} has too few readings to split")
    earlier = [series.take(slice(first)) for series, first, _ in cuts]
    return earlier, [series.take(slice(first, last)) for series, first, last in cuts]
