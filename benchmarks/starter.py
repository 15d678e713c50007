"""The starter model on the mains alone of real homes, none of which its network has learnt from.

    python -m benchmarks.starter --data FOLDER [--only PART...]

docs/starter.md says which of the homes were in view when the simulator and thresholds were chosen.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import by_name, row, run_parts, timed
from wattprint.data.simulator import Household
from wattprint.evaluation import fit_disaggregator
from wattprint.evaluation.starter.recordings import scored_homes
from wattprint.evaluation.starter.skill import is_in_use
from wattprint.models import HomeModel, Starter
from wattprint.models.power.starter.corrections import Mark
from wattprint.models.power.starter.pulses import Edges
from wattprint.schemas.inventory import ALWAYS_ON, KINDS, NamedLoad
from wattprint.schemas.trust import Skill
from wattprint.signal.grid import to_grid
from wattprint.signal.runs import consecutive_runs

WORDS = {"good": 0.85, "fair": 0.7, "rough": 0.5, "doubtful": 0}
real_homes = cache(scored_homes)


def estimates(model, home):
    watts = model.predict(home.mains, home.index)
    return dict.fromkeys(KINDS, 0 * home.mains) | dict(zip(model.appliances_, watts.T, strict=True))


def scores(truth, estimate):
    """The mean absolute error, and the shares right and found."""
    truth, estimate = truth[np.isfinite(truth)], estimate[np.isfinite(truth)]
    overlap = np.minimum(truth, estimate).sum()
    return np.abs(truth - estimate).mean(), overlap / max(estimate.sum(), 1), overlap / truth.sum()


def accuracy(data):
    """Each sub-meter's error, plain and adapted, and whether its word for trust was too high."""
    row("Home", "Kind", "Zeros", "Plain", "Adapted", "Right", "Found", "Word")
    errors, too_high, named = [], [], []
    for home in real_homes(data):
        adapted = Starter().fit(home.mains, index=home.index)
        plain, found = estimates(Starter.shipped(), home), estimates(adapted, home)
        named.append(sum(w.sum() for n, w in found.items() if n != ALWAYS_ON) / home.mains.sum())
        trust = {entry.appliance: entry for entry in adapted.trust()}
        for kind in [kind for kind in KINDS if is_in_use(home, kind)]:
            truth = home.appliances[kind]
            error_w, right, share = scores(truth, found[kind])
            errors.append([np.nanmean(truth), scores(truth, plain[kind])[0], error_w])
            word = trust[kind].verdict(found[kind].mean())[0] if kind in trust else ""
            too_high += [WORDS[word] > min(right, share)] if word else []
            cells = [f"{watts:.1f}" for watts in errors[-1]]
            row(home.meter, kind, *cells, f"{right:.0%}", f"{share:.0%}", word)
    errors = np.array(errors)
    row("Mean", len(errors), *(f"{watts:.1f}" for watts in errors.mean(axis=0)))
    row("Worse than zeros by over 1%", "", "", *(errors[:, 1:] > 1.01 * errors[:, :1]).sum(axis=0))
    row("Word too high", f"{sum(too_high)} of {len(too_high)}")
    row("Energy that has a kind's name", f"{min(named):.0%} to {max(named):.0%}")


def halves(data):
    """The first and second half of up to four weeks of each home, with the kinds used in both."""
    for home in real_homes(data):
        count = min(len(home.index), 28 * 1440)
        first, second = home.take(slice(count // 2)), home.take(slice(count // 2, count))
        kinds = [k for k in KINDS if k != "fridge" and is_in_use(first, k) and is_in_use(second, k)]
        if kinds and count > 8 * 1440:
            yield first, second, kinds


def labels(data):
    """The error in the second half, after adapting, marking and sub-metering the first."""
    row("Home", "Kind", "Adapted", "With marks", "With plugs")
    for first, second, kinds in halves(data):
        adapted, marked = Starter().fit(first.mains, index=first.index), Starter()
        found = estimates(adapted, first)
        marked.use_marks([m for kind in kinds for m in worst_uses(first, kind, found[kind])])
        plugs = replace(first, appliances={kind: first.appliances[kind] for kind in kinds})
        models = adapted, marked.fit(first.mains, index=first.index)
        later = [estimates(m, second) for m in (*models, fit_disaggregator(HomeModel(), [plugs]))]
        for kind in kinds:
            errors_w = (scores(second.appliances[kind], watts[kind])[0] for watts in later)
            row(first.meter, kind, *(f"{watts:.1f}" for watts in errors_w))


def worst_uses(home, kind, estimate):
    """Marks from the sub-meter, for the four largest missed uses and false ones."""
    truth = home.appliances[kind]
    for is_on, watts, other, most in (True, truth, estimate, 0.6), (False, estimate, truth, 0.1):
        active = np.flatnonzero(watts > 40)
        runs = consecutive_runs(home.index[active], 15) if len(active) else ()
        uses = [slice(active[first], active[stop - 1] + 1) for first, stop in runs]
        wrong = [use for use in uses if other[use].sum() < most * watts[use].sum()]
        for use in sorted(wrong, key=lambda use: -watts[use].sum())[:4]:
            yield Mark(60 * home.index[use][0], 60 * home.index[use][-1] + 60, kind, is_on)


def named_loads(data):
    """A simulated load, once a day for two weeks, on each real home."""
    row("W", "Minutes", "Right", "Found", "Given to a home without it")
    rng = np.random.default_rng(1)
    for watts, minutes in (100, 60), (240, 150), (400, 10), (870, 180), (2000, 40):
        load, sums = NamedLoad(watts, minutes), np.zeros(4)
        for home in (home.take(slice(14 * 1440)) for home in real_homes(data)):
            rows, truth = np.arange(len(home.index)), 0 * home.mains
            for day in range(len(rows) // 1440):
                start = 1440 * day + rng.uniform(0, 1440 - 2 * minutes)
                stop = start + minutes * rng.lognormal(0, 0.12)
                share = np.clip(np.minimum(rows + 1, stop) - np.maximum(rows, start), 0, 1)
                truth += watts * rng.lognormal(0, 0.03) * share
            found, false = (
                Edges(mains, home.index, 60, 60).follow(load)
                for mains in (home.mains + truth, home.mains)
            )
            sums += np.minimum(found, truth).sum(), found.sum(), truth.sum(), false.sum()
        shares = sums[0] / sums[1], sums[0] / sums[2], sums[3] / sums[2]
        row(watts, minutes, *(f"{share:.0%}" for share in shares))


def ownership(_):
    """The area under the ROC curve, for two weeks of 200 simulated homes at 15 minutes."""
    truths, found = [], []
    for seed in range(1000, 1200):
        home = Household(seed).power(14)
        index, mains = to_grid(home.time_ns, home.mains, 900)
        truths.append({*home.appliances, *home.measured})
        found.append(Starter(900).fit(mains, index=index).ownership())
    for name in "car_charger", "heat_pump", "water_heater", "solar":
        area = roc_auc_score([name in has for has in truths], [rows[name][0] for rows in found])
        row(name, f"{area:.3f}")


def simulated(_):
    """The stored skill: plain at each rate, then at a minute when told what the home has."""
    skill = Starter.shipped().skill_
    for number, kind in enumerate(KINDS):
        skills = [Skill(*table[number]) for table in (*skill[0], skill[1, 0])]
        row(kind, *(f"{entry.right:.0%}, {entry.found:.0%}" for entry in skills))


def live(_):
    """The milliseconds for one new row of one meter."""
    model, mains, count = Starter.shipped(), Household(0).power(2).mains, 200
    length = model.context.before + model.context.after + 1
    index = (np.arange(length) + 10**6 * np.arange(count)[:, None]).ravel()
    mains, wanted = np.tile(mains[:length], count), index % 10**6 == model.context.before
    seconds, _ = timed(lambda: model.predict(mains, index, wanted), 3)
    row("One live row, ms", 1000 * seconds / count)


if __name__ == "__main__":
    parts = by_name(accuracy, labels, named_loads, ownership, simulated, live)
    run_parts(__doc__, parts, data=True)
