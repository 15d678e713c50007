"""Scores as tables."""

from wattprint.cli.terminal import say, table
from wattprint.evaluation import IdentificationScores, PowerScores


def print_scores(scores: PowerScores | IdentificationScores) -> None:
    if isinstance(scores, PowerScores):
        say(f"{scores.method} on {scores.intervals:,} intervals, {scores.split}")
        rows = [
            (
                name,
                f"{own.mae_w:.1f}",
                f"{own.zeros_mae_w:.1f}",
                f"{own.rmse_w:.1f}",
                "-" if own.f1 is None else f"{own.f1:.2f}",
                "-" if own.energy_error is None else f"{own.energy_error:.0%}",
            )
            for name, own in scores.appliances.items()
        ]
        table(
            ["appliance", "MAE, W", "all zeros", "RMSE, W", "on/off F1", "energy error"],
            [*rows, ("mean", f"{scores.mean_mae_w:.1f}", f"{scores.zeros_mean_mae_w:.1f}")],
        )
    else:
        say(f"{scores.method} on {scores.recordings:,} recordings, {scores.split}")
        table(
            ["appliance", "precision", "recall", "F1", "recordings"],
            [
                (name, f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}", f"{s.recordings:,}")
                for name, s in scores.appliances.items()
            ],
        )
        say(f"macro-F1 {scores.macro_f1:.3f}, accuracy {scores.accuracy:.3f}")
