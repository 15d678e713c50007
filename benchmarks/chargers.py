"""Simulated chargers, added to real homes that the classifier has not seen, and found from mains.

Each trial trains on four weeks of mains alone, and scores the four weeks after them. The homes are
shorter than that or have gaps, so their days are joined, and repeated as needed.
"""

import time
from functools import cache, partial

import numpy as np

from benchmarks.harness import row, run_parts
from testkit.charger_trials import DAY, DAYS, alerts_of, discover, trial
from wattprint.data import discover as discover_files
from wattprint.data import load_power
from wattprint.data.simulator.chargers import TRAINING_SHAPES, UNSEEN_SHAPES, EbikeCharger
from wattprint.models import Starter
from wattprint.models.hazards import Charger, Watch, Watcher
from wattprint.models.hazards.charger import model
from wattprint.schemas.site import Site

HOMES = (
    "homes/ideal_65.parquet",
    "homes/ideal_175.parquet",
    "homes/ampds_1.parquet",
    "homes/redd_6.parquet",
    "redd/full_rate/house_1_3s.csv.gz",
    "redd/full_rate/house_2_3s.csv.gz",
)
"""Nothing was trained or tuned on these."""
SHAPES = TRAINING_SHAPES + UNSEEN_SHAPES
FIRST_SEED = 2_000_000


@cache
def eight_weeks(path):
    (series,) = load_power(discover_files(path).power)
    return np.resize(series.mains, 2 * DAYS * DAY)


def cases(data):
    """Each home with four shapes of charge, at 100 to 600 W, with 8 to 16 charges in four weeks."""
    rng = np.random.default_rng(FIRST_SEED)
    for number in range(4 * len(HOMES)):
        name, shape = HOMES[number // 4], SHAPES[number % len(SHAPES)]
        top_w = float(np.exp(rng.uniform(np.log(100), np.log(600))))
        home = np.roll(eight_weeks(data / name), -DAY * int(rng.integers(2 * DAYS)))
        yield name, home, EbikeCharger(top_w, shape, FIRST_SEED + number), int(rng.integers(8, 17))


def scores(minutes, data):
    results = [
        (
            name,
            charger,
            trial(home, charger, charges, minutes),
            discover(home[: DAYS * DAY], minutes),
        )
        for name, home, charger, charges in cases(data)
    ]
    groups = {"All": results} | {name: [r for r in results if r[0] == name] for name in HOMES}
    groups["Shapes left out"] = [r for r in results if r[1].shape in UNSEEN_SHAPES]
    groups["Under 200 W"] = [r for r in results if r[1].top_w < 200]
    groups["From 200 W"] = [r for r in results if r[1].top_w >= 200]
    print(f"\nReadings {minutes} min apart\n")
    columns = "found", "accused", "too noisy", "charges found", "within 20%", "month within 20%"
    faults = "stuck (in time)", "endless (in time)", "days watched", "false", "critical", "own days"
    row("", *columns, "false charges", *faults, "rows agree")
    for title, group in groups.items():
        _show(title, [outcome for _, _, outcome, _ in group], [empty for *_, empty in group])


def _show(title, outcomes, without):
    found = [outcome for outcome in outcomes if outcome.charger.found]
    watched = [outcome for outcome in found if not outcome.charger.is_too_noisy]
    shares = np.array([share for outcome in found for share in outcome.found])
    faults = [fault for outcome in watched for fault in outcome.faults]
    false = [severity for outcome in watched for severity in outcome.false_alerts]

    def of(flags):
        flags = list(flags)
        return f"{sum(flags)} of {len(flags)}"

    def alerted(ending):
        some = [fault for fault in faults if fault[0] == ending]
        return f"{of(fault[1] for fault in some)} ({sum(fault[2] for fault in some)})"

    row(
        title,
        of(outcome.charger.found for outcome in outcomes),
        of(charger.found for charger in without),
        str(len(found) - len(watched)),
        of(shares > 0.5),
        of(abs(shares[shares > 0.5] - 1) < 0.2),
        of(abs(outcome.energy - 1) < 0.2 for outcome in found),
        str(sum(outcome.false_charges for outcome in found)),
        alerted("stuck"),
        alerted("endless"),
        str(DAYS * len(watched)),
        str(len(false)),
        str(false.count("critical")),
        str(sum(outcome.own_alerts for outcome in watched)),
        of(abs(fault[3] - 1) < 0.2 for fault in faults if fault[1]),
    )


def forbidden(data):
    """Two weeks of each home with a charger that training has found, and with an unknown one."""
    counts = np.zeros((2, 4), int)
    for _, home, simulated, charges in list(cases(data))[::4]:
        trained = discover(home[: DAYS * DAY] + simulated.power(DAYS, charges)[0])
        watts, listed = simulated.power(14, charges // 2, take=1)
        for total, charger in zip(counts, (trained, Charger()), strict=True):
            if charger is not trained or trained.found:
                alerts = alerts_of(charger, home[-14 * DAY :] + watts, Site(charging_allowed=False))
                spans = [
                    (alert.since_ns / 60e9, alert.time_ns / 60e9)
                    for alert in alerts
                    if alert.hazard == "forbidden_charge"
                ]
                overlaps = np.array(
                    [[a < c.start + len(c.watts) and c.start < b for a, b in spans] for c in listed]
                ).reshape(len(listed), -1)
                total += overlaps.any(1).sum(), len(listed), (~overlaps.any(0)).sum(), 14
    print("\nWhere charging is forbidden\n")
    row("", "alerted", "charges", "false", "days")
    for title, total in zip(("A known charger", "An unknown one"), counts, strict=True):
        row(title, *map(str, total))


def _cpu_s(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def speed(data):
    """A day of one meter, a reading at a time, as a stream takes it."""
    home = eight_weeks(data / HOMES[0])[: DAYS * DAY]
    mains = home + EbikeCharger(250, seed=FIRST_SEED).power(DAYS, 14)[0]
    index, charger, starter = np.arange(len(mains)), discover(mains), Starter.shipped()
    starter._estimate(mains[:2000], index[:2000], index[1600:1601])  # The first call compiles.
    rows = range(10 * DAY, 11 * DAY)

    def each_row(context, estimate):
        model._blocks.clear()
        for k in rows:
            near = slice(k - context.before, k + context.after + 1)
            estimate(mains[near], index[near], np.array([context.before]))

    def watch():
        watcher, state = Watcher(chargers={"": charger}), Watch()
        list(watcher.follow_mains("m", state, index[: rows[0]][-DAY:], mains[: rows[0]][-DAY:]))
        for k in rows:
            list(watcher.follow_mains("m", state, index[k : k + 1], mains[k : k + 1]))

    print("\nCPU microseconds a reading\n")
    for name, work in {
        "The starter's estimate": partial(each_row, starter.context, starter._estimate),
        "The charger's estimate": partial(each_row, charger.context, charger.watts),
        "The charger's watch": watch,
    }.items():
        row(name, _cpu_s(work) / len(rows) * 1e6)
    row("Seconds to search four weeks", _cpu_s(lambda: discover(mains)))


if __name__ == "__main__":
    parts = {"minutes": partial(scores, 1), "quarters": partial(scores, 15)}
    run_parts(__doc__, parts | {"forbidden": forbidden, "speed": speed}, data=True)
