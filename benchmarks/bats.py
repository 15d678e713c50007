"""What each part of Bats gives, by rolling validation, and its error against window length.

    python -m benchmarks.bats --data FOLDER [--only PART...]

The plots go to docs/bats-windows.png.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import redd
from benchmarks.harness import by_name, row, run_parts
from wattprint.evaluation import fit_disaggregator
from wattprint.models import DDSC, Bats

PICTURE = Path(__file__).parents[1] / "docs/bats-windows.png"
PERIODS = 20, 40, 60, 120, 200, 280, 380
PUBLISHED = {"rest_atoms": 0, "overlap": 1, "separate_atoms": False}
# Each row adds to the one before.
STEPS = {
    "`ddsc`": {},
    "The window from the rhythms": {"period": None},
    "The energy constraint": {"energy_constraint": True},
    "The sum constraint: Bats as published": {"sum_constraint": True},
    "`rest_atoms`": {"rest_atoms": Bats().rest_atoms},
    "`overlap`": {"overlap": Bats().overlap},
    "`separate_atoms`": {"separate_atoms": True},
    "More atoms, less sparsity: `bats`": Bats().get_params(),
}


def parts(data):
    settings = (
        DDSC().get_params() | PUBLISHED | {"energy_constraint": False, "sum_constraint": False}
    )
    models = [Bats(**(settings := settings | added)) for added in STEPS.values()]
    labels = [*STEPS, 'As published, with `solver="cvxpy"`']
    models.append(Bats(**models[3].get_params() | {"solver": "cvxpy"}))
    houses = [redd.score_all(models, redd.validation(data, number)) for number in redd.HOUSES]
    for label, *results in zip(labels, *houses, strict=True):
        row(label, *(scores.mean_mae_w for scores in results), f"{results[0].predict_s:.2f}")


def windows(data):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    error, convergence = figure.subplots(1, 2)
    published = DDSC().get_params() | PUBLISHED
    for number in redd.HOUSES:
        for label, settings, line in (("as published", published, ":"), ("bats", {}, "-")):
            models = [Bats(**settings | {"period": period}) for period in PERIODS]
            means = redd.errors(redd.score_all(models, redd.validation(data, number))).mean(axis=1)
            error.plot(PERIODS, means, f"C{number - 1}o{line}", label=f"house {number}, {label}")
            row(f"House {number}, {label}", *means)
    for period in PERIODS:
        model = Bats(**published | {"period": period, "discriminative_rounds": 30})
        errors = np.array(fit_disaggregator(model, redd.house(data, 1, "train")).errors_)
        convergence.plot(errors / errors[0], label=f"{period} min")
    error.set(xlabel="window, minutes", ylabel="mean error in validation, W", ylim=(0, None))
    convergence.set(xlabel="discriminative round", ylabel="training error, share of the first")
    convergence.set_title("House 1, as published", fontsize="medium")
    error.legend(fontsize="small", ncols=2, loc="lower center")
    convergence.legend(fontsize="small", loc="lower left")
    figure.savefig(PICTURE, dpi=90)


if __name__ == "__main__":
    run_parts(__doc__, by_name(parts, windows), data=True)
