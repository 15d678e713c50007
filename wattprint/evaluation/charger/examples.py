"""Examples for the classifier: simulated chargers in real and simulated homes."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.signal import lfilter

from wattprint.data.simulator import Household
from wattprint.data.simulator.chargers import TRAINING_SHAPES, EbikeCharger, SimulatedCharge
from wattprint.models.hazards.charger.classifier import as_inputs
from wattprint.models.hazards.charger.features import describe
from wattprint.models.hazards.charger.proposals import RUNNING, STALLED, propose
from wattprint.models.hazards.charger.search import Outline, Search, proposal_watts
from wattprint.models.hazards.charger.window import WINDOW_MIN, Window

_DAY, _DAYS = 1440, 4
_WINDOWS = 6
"""How many windows are searched in each simulated stretch of ``_DAYS``."""
_MINUTES = 1, 1, 1, 1, 1, 1, 1, 2, 5, 10, 15, 15
_LEAST_OVERLAP, _LEAST_FAULT_OVERLAP = 0.6, 0.45
"""The least intersection over union at which a proposal is a charge, or is a faulty one."""
_MOST_EXCESS = 1.3
"""A proposal with this many times a healthy charge's energy is not that charge."""
_SAME_POWER, _OTHER_POWER = 0.07, 0.3
"""A search this close to a charger's power must find it. One this far from it must not."""


def simulated_homes(seeds: range, days: int = 6) -> Iterator[np.ndarray]:
    """Yield the watts in each minute of the simulated households that have no e-bike."""
    for seed in seeds:
        series = Household(seed).power(days)
        if "ebike_charger" not in series.appliances and len(series.index) > _DAYS * _DAY:
            yield series.mains


def background(homes: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Return a stretch of one of these homes, scaled, and with other noise and standing load."""
    mains = homes[int(rng.integers(len(homes)))]
    first = rng.integers(max(len(mains) - _DAYS * _DAY, 1))
    mains = np.resize(mains[first : first + _DAYS * _DAY], _DAYS * _DAY) * rng.lognormal(0, 0.3)
    if rng.random() < 0.4:
        memory = rng.choice([0, 0.7, 0.95])
        noise = lfilter([1], [1, -memory], rng.standard_t(4, len(mains)))
        mains = mains + noise * np.exp(rng.uniform(-1, 1.8))
    for start in rng.integers(len(mains), size=rng.poisson(0.8)):  # Something is left on.
        minutes, watts = np.exp(rng.uniform(np.log([40, 15]), np.log([900, 250])))
        mains[start : start + int(minutes)] += watts
    return mains + rng.uniform(0, 100)


def examples(
    real: Sequence[np.ndarray], simulated: Sequence[np.ndarray], seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Add a charger to a few days of a home, and search some windows of them.

    Args:
        real, simulated: The watts in each minute of homes that have no charger.
        seed: Decides everything.

    Yields:
        For each window, the classifier's inputs (proposals, FEATURES), and its labels
        (proposals, 2): which proposals are charges, and which is the best for each charge.
    """
    rng = np.random.default_rng(seed)
    mains = background(real if rng.random() < 0.5 else simulated, rng)
    if rng.random() < 0.15:  # A larger household.
        mains = mains + rng.uniform(0.3, 1) * background(real, rng)
    top_w = float(np.exp(rng.uniform(np.log(85), np.log(800))))
    charger = EbikeCharger(top_w, TRAINING_SHAPES[rng.integers(len(TRAINING_SHAPES))], seed)
    watts, charges = charger.power(_DAYS, int(rng.integers(1, 4)), faulty=0.25)
    minutes = int(rng.choice(_MINUTES))
    mains = (mains + watts).reshape(-1, minutes).mean(axis=1)
    for start in rng.integers(len(mains), size=rng.poisson(0.5)):
        mains[start : start + int(rng.lognormal(2.5, 1.5) / minutes)] = np.nan
    seen = _as_discovered(charger, rng)
    for _ in range(_WINDOWS):
        stop = int(rng.integers(WINDOW_MIN, _DAYS * _DAY))
        if charges and rng.random() < 0.35:  # A watch sees each charge while it runs.
            charge = charges[rng.integers(len(charges))]
            stop = max(charge.start + int(rng.integers(len(charge.watts) + 120)), WINDOW_MIN)
        stop = min(stop, _DAYS * _DAY) // minutes
        first = stop - WINDOW_MIN // minutes
        outline, sought = seen, charges
        if (kind := rng.random()) < 0.25:
            outline = Outline.of_any(top_w * np.exp(rng.uniform(-_SAME_POWER, _SAME_POWER)))
        elif kind < 0.45:
            other_w = float(np.exp(rng.uniform(np.log(85), np.log(800))))
            if abs(np.log(other_w / top_w)) > _OTHER_POWER:
                outline, sought = Outline.of_any(other_w), []
        window = Search(mains[first:stop], minutes).window(outline)
        proposals = propose(window, 0, stop - first, 0)
        features = describe(window, proposals, outline.taper_min, outline.usual_wh)
        inputs = as_inputs(features).astype(np.float32)
        yield inputs, _labels(window, proposals, sought, first * minutes)


def _as_discovered(charger: EbikeCharger, rng: np.random.Generator) -> Outline:
    """Return a charger's outline, with errors like those of its discovery."""
    _, charges = charger.power(20, 10, take=1)
    starts_w = [charge.watts[1] for charge in charges]
    errors = rng.lognormal(0, [0.06, 0.015, 0.3, 0.3, 0.15])
    return Outline(
        errors[0] * charger.top_w,
        errors[1] * float(np.median(starts_w)),
        errors[2] * float(np.hypot(np.std(starts_w), 0.02 * charger.top_w)),
        errors[3] * charger.traits.taper_min,
        errors[4] * float(np.median([charge.watts.sum() / 60 for charge in charges])),
    )


def _labels(
    window: Window, proposals: np.ndarray, charges: list[SimulatedCharge], first_min: int
) -> np.ndarray:
    """Mark the proposals that overlap each charge well enough, and the one that does so best."""
    labels, minutes = np.zeros((len(proposals), 2), bool), window.minutes
    for charge in charges:
        truth = np.zeros(_DAYS * _DAY)
        truth[charge.start : charge.start + len(charge.watts)] = charge.watts
        truth = truth[first_min : first_min + WINDOW_MIN].reshape(-1, minutes).mean(axis=1)
        if not len(rows := np.flatnonzero(truth)):
            continue
        overlaps, is_faulty = np.zeros(len(proposals)), charge.ending in ("stuck", "endless")
        for k in np.flatnonzero((proposals["start"] < rows[-1]) & (proposals["stop"] > rows[0])):
            proposal = proposals[k]
            watts = proposal_watts(window, proposal)
            shared = np.minimum(watts, truth[proposal["start"] : proposal["stop"]]).sum()
            overlaps[k] = shared / (watts.sum() + truth.sum() - shared)
            # A charge that has ended must never pass for one that goes on.
            overruns = (proposal["stop"] - rows[-1]) * minutes > 45
            overlaps[k] *= not (proposal["ending"] in (RUNNING, STALLED) and overruns)
            overlaps[k] *= is_faulty or watts.sum() < _MOST_EXCESS * truth.sum()
            overlaps[k] -= 0.1 * (proposal["ending"] == STALLED and charge.ending != "endless")
        is_close = overlaps > (_LEAST_FAULT_OVERLAP if is_faulty else _LEAST_OVERLAP)
        labels[:, 0] |= is_close
        labels[:, 1] |= is_close & (overlaps == overlaps.max(initial=0))
    return labels
