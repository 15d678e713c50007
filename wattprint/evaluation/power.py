"""Training and scoring disaggregators."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from wattprint.models import Disaggregator
from wattprint.schemas import InputError, PowerSeries
from wattprint.signal.rhythm import ON_W

TEST_SHARE = 0.2


@dataclass(frozen=True)
class ApplianceScores:
    mae_w: float
    rmse_w: float
    f1: float | None
    """Of being on. None if it is never on, in truth or estimate."""
    energy_error: float | None
    """As a share of the true energy. A battery's counts both ways."""
    zeros_mae_w: float
    """The error of always estimating zero."""


@dataclass(frozen=True)
class PowerScores:
    method: str
    split: str
    intervals: int
    mean_mae_w: float
    zeros_mean_mae_w: float
    appliances: dict[str, ApplianceScores]


def fit_disaggregator(model: Disaggregator, meters: Sequence[PowerSeries]) -> Disaggregator:
    """Fit on several meters at once, at their interval. No window runs from one into the next."""
    names = list(
        dict.fromkeys(
            name
            for series in meters
            for name, watts in series.appliances.items()
            if np.isfinite(watts).any()
        )
    )
    if not names:
        raise InputError(
            f"{meters[0].meter} has mains alone; training needs each appliance's watts too"
        )
    mains, index, watts, start = [], [], [], 0
    for series in meters:
        if len(series.index):
            unmetered = np.full(len(series.index), np.nan)
            watts.append(np.column_stack([series.appliances.get(n, unmetered) for n in names]))
            mains.append(series.mains)
            index.append(series.index - series.index[0] + start)
            start = index[-1][-1] + 2
    model.set_params(interval_s=meters[0].interval_s)
    return model.fit(np.concatenate(mains), np.concatenate(watts), np.concatenate(index), names)


def score_disaggregator(
    model: Disaggregator, meters: Sequence[PowerSeries], split: str = "all of the data given"
) -> PowerScores:
    """Score each appliance that both the model and the data have, wherever it was metered."""
    pairs: dict[str, list[np.ndarray]] = {name: [] for name in model.appliances_}
    for series in meters:
        truths = {name.casefold(): watts for name, watts in series.appliances.items()}
        for name, estimate in zip(pairs, model.predict(series.mains, series.index).T, strict=True):
            truth = truths.get(name.casefold(), np.full(len(estimate), np.nan))
            pairs[name].append(np.stack([truth, estimate])[:, np.isfinite(truth)])
    joined = {name: np.hstack(parts) for name, parts in pairs.items()}
    scores = {name: appliance_scores(*pair) for name, pair in joined.items() if pair.size}
    if not scores:
        raise InputError(
            f"{meters[0].meter} meters none of the model's appliances: {', '.join(pairs)}"
        )
    return PowerScores(
        model.method,
        split,
        intervals=sum(len(series.index) for series in meters),
        mean_mae_w=float(np.mean([own.mae_w for own in scores.values()])),
        zeros_mean_mae_w=float(np.mean([own.zeros_mae_w for own in scores.values()])),
        appliances=scores,
    )


def validate_disaggregator(model: Disaggregator, meters: Sequence[PowerSeries]) -> PowerScores:
    """Train a copy on the earlier part of each meter's readings, and score it on the rest."""
    cuts = [(series, int(len(series.index) * (1 - TEST_SHARE))) for series in meters]
    if not any(cut for _, cut in cuts):
        raise InputError(f"{meters[0].meter} has too few readings to split")
    trained = fit_disaggregator(clone(model), [series.take(slice(cut)) for series, cut in cuts])
    later = [series.take(slice(cut, None)) for series, cut in cuts]
    return score_disaggregator(trained, later, f"the last {TEST_SHARE:.0%} of the time held out")


def appliance_scores(truth: np.ndarray, estimate: np.ndarray) -> ApplianceScores:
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
