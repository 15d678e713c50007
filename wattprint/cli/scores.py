"""Scores as tables."""

from collections.abc import Sequence

import numpy as np

from wattprint.cli.terminal import say, table
from wattprint.evaluation import IdentificationScores, PowerScores

_MEASURES = {
    "mae_w": ("MAE, W", ".1f"),
    "rmse_w": ("RMSE, W", ".1f"),
    "f1": ("on/off F1", ".2f"),
    "energy_error": ("energy error", ".0%"),
}


def print_scores(*results: PowerScores | IdentificationScores) -> None:
    power = [scores for scores in results if isinstance(scores, PowerScores)]
    if len(power) > 1:
        _compare(power)
    elif power:
        _print_power(power[0])
    for scores in results:
        if isinstance(scores, IdentificationScores):
            _print_identification(scores)


def _print_power(scores: PowerScores) -> None:
    say(f"{scores.method} on {scores.intervals:,} intervals, {scores.split}")
    columns = {title: _column(scores, name, form) for name, (title, form) in _MEASURES.items()}
    columns["zeros' MAE"] = _column(scores, "zeros_mae_w", ".1f")
    table(
        ["appliance", *columns], zip([*scores.appliances, "mean"], *columns.values(), strict=True)
    )


def _compare(results: Sequence[PowerScores]) -> None:
    first, methods = results[0], [scores.method for scores in results]
    say(f"{first.intervals:,} intervals, {first.split}")
    for name, (title, form) in _MEASURES.items():
        columns = [_column(scores, name, form) for scores in results]
        table([title, *methods], zip([*first.appliances, "mean"], *columns, strict=True))
    table(
        ["time", *methods],
        [
            ["training, s", *(f"{scores.train_s:.2f}" for scores in results)],
            ["prediction, s", *(f"{scores.predict_s:.3f}" for scores in results)],
            ["look-ahead, min", *(f"{scores.look_ahead_s / 60:g}" for scores in results)],
        ],
    )


def _column(scores: PowerScores, measure: str, form: str) -> list[str]:
    """For each appliance, and the mean of those that have a value. Energy errors have no mean,
    since that of an appliance that hardly runs would swamp it."""
    values = [getattr(own, measure) for own in scores.appliances.values()]
    known = [value for value in values if value is not None]
    values.append(np.mean(known) if known and measure != "energy_error" else None)
    return ["-" if value is None else format(value, form) for value in values]


def _print_identification(scores: IdentificationScores) -> None:
    say(f"{scores.method} on {scores.recordings:,} recordings, {scores.split}")
    table(
        ["appliance", "precision", "recall", "F1", "recordings"],
        [
            (name, f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}", f"{s.recordings:,}")
            for name, s in scores.appliances.items()
        ],
    )
    say(f"macro-F1 {scores.macro_f1:.3f}, accuracy {scores.accuracy:.3f}")
