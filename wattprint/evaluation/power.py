"""Training and scoring disaggregators."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from wattprint.evaluation.splits import Meters, Split, in_time, metered
from wattprint.models import Disaggregator
from wattprint.models.base import Progress, quiet
from wattprint.models.power.disaggregator import METERS_APART
from wattprint.models.power.readings import holds_labels, labels_message
from wattprint.schemas import InputError, ModelError, PowerSeries
from wattprint.schemas.site import Ratings
from wattprint.signal.rhythm import ON_W

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class ApplianceScores:
    """The errors of one appliance's estimates, with the mean absolute and RMS errors in watts."""

    mae_w: float
    rmse_w: float
    f1: float | None
    """The F1 of being above 50 W. It is None if neither the truth nor the estimate ever is."""
    energy_error: float | None
    """The error in total energy, as a share of the truth. A battery's counts in both directions."""
    zeros_mae_w: float
    """The error of always estimating zero."""


@dataclass(frozen=True)
class PowerScores:
    """A disaggregator's scores on one split. The means are over the appliances."""

    method: str
    split: str
    intervals: int
    mean_mae_w: float
    zeros_mean_mae_w: float
    appliances: dict[str, ApplianceScores]
    look_ahead_s: int
    train_s: float | None
    """The seconds that training took for one fold, or None for a model that was already trained."""
    predict_s: float
    """The seconds that estimating all of the intervals took."""


def without_labels(
    meters: Meters, on_note: Callable[[str], None] = _LOGGER.warning
) -> list[PowerSeries]:
    """Return the meters without their columns of on/off labels, and note each such column."""
    kept = []
    for series in meters:
        appliances = {}
        for name, column in series.appliances.items():
            if holds_labels(column, series.mains):
                on_note(f"{series.meter}: {labels_message(name)}, so it is left out")
            else:
                appliances[name] = column
        kept.append(replace(series, appliances=appliances))
    return kept


def fit_disaggregator(
    model: Disaggregator, meters: Meters, ratings: Ratings | None = None
) -> Disaggregator:
    """Fit a model on several meters at once, at their interval, and return it.

    No window or state carries over from one meter to the next. An appliance that a meter does not
    list counts as not metered there, rather than as off.

    Parameters
    ----------
    model : Disaggregator
    meters : sequence of PowerSeries
        The meters' mains and appliances, as from ``wattprint.data.load_power``.
    ratings : Ratings, optional
        The battery's limits, if they are known.
    """
    meters = without_labels(meters)
    if not (names := metered(meters)) and model.needs_submeters:
        raise InputError(
            f"{meters[0].meter} has mains alone; {model.method} needs each appliance's watts too"
        )
    if "interval_s" in model.get_params(deep=False):
        model.set_params(interval_s=meters[0].interval_s)
    elif model.interval_s != meters[0].interval_s:
        raise ModelError(
            f"{model.method} is fixed at intervals of {model.interval_s} s, and the data's are "
            f"{meters[0].interval_s} s; give its constructor the parameter interval_s"
        )
    mains, index = np.concatenate([series.load for series in meters]), []
    watts, start = np.full((len(mains), len(names)), np.nan, order="F"), 0
    for number, series in enumerate(meters):
        model.check_interval(series.interval_s)
        index.append(series.index + number * METERS_APART)
        for name, column in zip(names, watts.T, strict=True):
            column[start : start + len(series.index)] = series.appliances.get(name, np.nan)
        start += len(series.index)
    return model.fit(mains, watts, np.concatenate(index), names, ratings)


def score_disaggregator(
    model: Disaggregator, meters: Meters, split: str = "all of the data given"
) -> PowerScores:
    """Score a fitted model on each appliance that it and the meters share, wherever it is metered.

    ``split`` is the description of the data to put in the scores.
    """
    tally = _Tally()
    tally.add(model, without_labels(meters))
    return tally.scores(model, split, None)


def validate_disaggregator(
    model: Disaggregator,
    data: Meters | Split,
    progress: Progress = quiet,
) -> PowerScores:
    """Train a clone of the model for each fold, and score all the folds' estimates together.

    Parameters
    ----------
    model : Disaggregator
    data : Split, or sequence of PowerSeries
        Meters are split in time, with the last 20% held out.
    progress : callable
        Receives the number of folds done and their total.
    """
    split = data if isinstance(data, Split) else in_time(data)
    tally, train_s = _Tally(), 0.0
    progress(0, len(split.folds))
    for done, (train, test) in enumerate(split.folds, 1):
        start = time.perf_counter()
        trained = fit_disaggregator(clone(model), train)
        train_s += time.perf_counter() - start
        tally.add(trained, test)
        progress(done, len(split.folds))
    return tally.scores(trained, split.description, train_s / len(split.folds))


class _Tally:
    """Collects each appliance's true and estimated watts, under the data's first name for it."""

    def __init__(self) -> None:
        self.pairs: dict[str, list[np.ndarray]] = defaultdict(list)
        self.spellings: dict[str, str] = {}
        self.intervals, self.predict_s, self.meter = 0, 0.0, ""

    def add(self, model: Disaggregator, meters: Meters) -> None:
        model.predict(np.zeros(1))  # Compiled code is loaded outside the time taken.
        for series in meters:
            model.check_interval(series.interval_s)
            start = time.perf_counter()
            suited = model.for_meter(series.meter)
            estimates = suited.predict(series.load, series.index)
            self.predict_s += time.perf_counter() - start
            self.intervals, self.meter = self.intervals + len(estimates), series.meter
            truths = {name.casefold(): watts for name, watts in series.appliances.items()}
            self.spellings = {name.casefold(): name for name in series.appliances} | self.spellings
            for name, estimate in zip(suited.appliances_, estimates.T, strict=True):
                if (key := name.casefold()) in truths:
                    pair = np.array([truths[key], estimate])
                    self.pairs[self.spellings[key]].append(pair[:, np.isfinite(pair).all(axis=0)])

    def scores(self, model: Disaggregator, split: str, train_s: float | None) -> PowerScores:
        joined = {name: np.hstack(parts) for name, parts in self.pairs.items()}
        scores = {name: appliance_scores(*pair) for name, pair in joined.items() if pair.size}
        if not scores:
            names = ", ".join(model.appliances_)
            raise InputError(f"{self.meter} meters none of the model's appliances: {names}")
        return PowerScores(
            model.method,
            split,
            self.intervals,
            mean_mae_w=float(np.mean([errors.mae_w for errors in scores.values()])),
            zeros_mean_mae_w=float(np.mean([errors.zeros_mae_w for errors in scores.values()])),
            appliances=scores,
            look_ahead_s=model.context.after * model.interval_s,
            train_s=train_s,
            predict_s=self.predict_s,
        )


def appliance_scores(truth: np.ndarray, estimate: np.ndarray) -> ApplianceScores:
    """Score (n,) estimated watts against the (n,) true ones."""
    size, estimated_size = np.abs(truth), np.abs(estimate)
    on, estimated_on = size > ON_W, estimated_size > ON_W
    hits = np.count_nonzero(on & estimated_on & (truth * estimate > 0))
    claims = np.count_nonzero(on) + np.count_nonzero(estimated_on)
    return ApplianceScores(
        mae_w=float(np.abs(estimate - truth).mean()),
        rmse_w=float(np.sqrt(np.square(estimate - truth).mean())),
        f1=float(2 * hits / claims) if claims else None,
        energy_error=float(abs(estimated_size.sum() / size.sum() - 1)) if size.any() else None,
        zeros_mae_w=float(size.mean()),
    )
