"""Train the shipped classifier of charges: ``python -m wattprint.evaluation.charger DATA``."""

import argparse
from pathlib import Path

import numpy as np

from wattprint.data import discover, load_power
from wattprint.evaluation.charger.examples import simulated_homes
from wattprint.evaluation.charger.training import train
from wattprint.models.hazards.charger.classifier import SHIPPED

_SIMULATED_HOMES, _STRETCHES = 500, 9000


def main() -> None:
    """Train on the real homes that may be learnt from, and on simulated ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real recordings")
    homes = parser.parse_args().data / "homes"
    refit, ukdale = (
        load_power(discover(homes / f"{name}.parquet").power)[0].mains
        for name in ("refit_2", "ukdale_1")
    )
    # The last fifth of REFIT's home is kept for validation. UK-DALE's has only three days.
    real = [refit[: len(refit) * 4 // 5]] * 15 + [ukdale]
    classifier = train(real, [*simulated_homes(range(_SIMULATED_HOMES))], _STRETCHES)
    np.savez(SHIPPED, allow_pickle=False, **classifier._asdict())


if __name__ == "__main__":
    main()
