"""Builds the starter model: ``python -m wattprint.evaluation.starter``. It needs torch."""

import argparse
import os
from pathlib import Path

import numpy as np

from wattprint.evaluation.starter.examples import examples
from wattprint.evaluation.starter.ownership import fit_ownership_layer
from wattprint.evaluation.starter.recordings import Recordings, scored_homes
from wattprint.evaluation.starter.skill import real_skill, simulated_skill
from wattprint.models import Starter, save_model
from wattprint.models.power.starter.estimator import SHIPPED
from wattprint.models.saving.folder import read_folder
from wattprint.schemas.inventory import KINDS

_SEEDS = 10_000_000
"""How many household seeds belong to each ``--seed``. The first 1% of them are never trained on."""
_THRESHOLDS = {
    **{"fridge": 0.6, "freezer": 0.8, "microwave": 0.7, "kettle": 0.7, "dishwasher": 0.65},
    **{"washer_dryer": 0.75, "oven": 0.55, "water_heater": 0.85, "heat_pump": 0.7},
    **{"car_charger": 0.85, "ebike_charger": 0.9},
}
"""The probability from which a kind counts as running, in a home that is not known to have it."""
_OWNERSHIP_HOMES_PER_HELD_OUT = 4


def main(arguments: list[str] | None = None) -> None:
    """Make homes, train the network on them, and write the model, as the arguments say."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--data", type=Path, help="the folder of real recordings")
    parser.add_argument("--start", type=Path, help="a starter model whose training is to go on")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--homes", type=int, default=4000, help="to train on, 160 kB each")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch", type=int, default=4, help="homes in each step")
    parser.add_argument("--held-out", type=int, default=200, help="homes to measure its skill on")
    options = parser.parse_args(arguments)
    from wattprint.models.power.starter.training import train  # slow to import

    first = options.seed * _SEEDS + _SEEDS // 100
    recordings = Recordings.read(options.data) if options.data else None
    parts = examples(range(first, first + options.homes), recordings, os.cpu_count() or 1)
    start = read_folder(Starter, options.start).weights_ if options.start else None
    weights = train(parts, options.steps, options.batch, options.seed, _print_loss, start)
    recipe = {name: value for name, value in vars(options).items() if isinstance(value, int)}
    model = package(weights, range(first - options.held_out, first), options.data)
    save_model(model, options.out, {"built_with": recipe})


def package(weights: np.ndarray, held_out: range, data: Path | None) -> Starter:
    """Return the model for trained weights, with their skill on homes that they never saw.

    Those are the households with the ``held_out`` seeds, and the real homes in the folder ``data``.
    """
    model = Starter()
    # The lower bits are noise, and without them the file compresses to half its size.
    model.weights_ = weights.astype(np.float16).astype(np.float32)
    others = range(held_out.start - _OWNERSHIP_HOMES_PER_HELD_OUT * len(held_out), held_out.start)
    model.ownership_layer_ = fit_ownership_layer(model.weights_, others)
    model.thresholds_ = np.array([_THRESHOLDS[kind] for kind in KINDS])
    model.skill_ = simulated_skill(model, held_out)
    if data:
        model.real_skill_ = real_skill(model, scored_homes(data))
    return Starter().start_from(model)


def _print_loss(step: int, loss: float) -> None:
    print(f"step {step:,}: loss {loss:.4f}", flush=True)


if __name__ == "__main__":
    main()
