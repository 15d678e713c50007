"""Simulated batteries and their faults, added to real REDD mains, and found from mains alone.

Each quarter of each house is held out in turn. The tracker learns from the other days with a
healthy battery, and sees no fault.
"""

import itertools
from collections import Counter, defaultdict
from functools import cache, partial
from unittest import mock

import numpy as np
from loky import get_reusable_executor

from benchmarks.harness import by_name, row, run_parts, timed
from testkit.battery_trials import FOLDS, UNSEEN_SHAPES, Case, trial
from wattprint.data import discover, load_power
from wattprint.data.simulator import Battery, Home, Household
from wattprint.data.simulator.households import supply
from wattprint.models import StepNet
from wattprint.models.hazards import BatteryTracker, Watch, Watcher
from wattprint.models.hazards.recognition import Recogniser, Search
from wattprint.models.hazards.rules import FORBIDDEN, HAZARDS
from wattprint.schemas.site import Ratings, Site

HOUSES = {1: "house_1_3s", 2: "house_2_3s", 5: "house_5_1s"}
SIZES = [
    (750, 400, 0),
    (1500, 750, 0),
    (2500, 1000, 0),
    (4000, 1500, 1500),
    (7000, 3000, 3000),
    (12_000, 5000, 5000),
]
SHAPES = "exponential", "flat", "wandering", "linear", "stepped"
DAY, WEEK = 1440, 7 * 1440
FIRST_HOME, SIMULATED_HOMES = 3_000_000, 100
"""The seeds of the simulated households. Nothing was tuned on them."""
LISTED = Site(meters={"m": Ratings()})
"""A site that gives the meter a battery, but no limits."""


def cases(sizes=SIZES, shapes=SHAPES, folds=range(FOLDS)):
    every = itertools.product(HOUSES, folds, sizes, shapes)
    return [
        Case(house, fold, Battery(*size, shape, seed=1_000_000 + number))
        for number, (house, fold, size, shape) in enumerate(every)
        if shape != "wandering" or size[2]
    ]


def run(chosen, houses, way):
    pool = get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"})
    jobs = [pool.submit(trial, case, *houses[case.house], way) for case in chosen]
    return [(case, job.result()) for case, job in zip(chosen, jobs, strict=True)]


def show(title, results, group=lambda case: _name(case.battery), by_hazard=False):
    """Percent found, and in brackets found in time."""
    groups = defaultdict(list)
    for case, outcome in results:
        groups[group(case)].append(outcome)
    groups["All"] = [outcome for _, outcome in results]
    columns = HAZARDS[:FORBIDDEN] if by_hazard else ()
    print(f"\n{title}\n")
    row("", *columns, "all", "faults", "false in 30 days", "days", "false alerts", "most alerts")
    for name, outcomes in groups.items():
        faults = [fault for outcome in outcomes for fault in outcome.faults]
        false = Counter(hazard for outcome in outcomes for hazard in outcome.false)
        days = sum(outcome.days for outcome in outcomes)
        cells = [_found([f for f in faults if f[0] == hazard]) for hazard in columns]
        rate, most = f"{30 * false.total() / days:.2f}", str(max(f[3] for f in faults))
        counts = str(len(faults)), rate, f"{days:.0f}", str(dict(false)), most
        row(name, *cells, _found(faults), *counts)


def _found(faults):
    found, prompt = (100 * np.mean([fault[k] for fault in faults] or 0) for k in (1, 2))
    return f"{found:.1f} ({prompt:.1f})" if faults else ""


def _name(battery):
    return f"{battery.max_charge_w:,} W {'storage' if battery.max_discharge_w else 'charger'}"


def speed(data):
    index, mains = houses(data)[1]
    watts = Battery(*SIZES[3]).power(index[-1] - index[0] + 1)[index - index[0]]
    model = StepNet().fit(mains + watts, watts, index, ["battery"])
    watcher = Watcher(model.battery_)
    print("\nMicroseconds a reading\n")
    for name, work in {
        "StepNet, with one appliance": lambda: model.predict(mains + watts, index),
        "From mains": lambda: list(watcher.follow_mains("m", Watch(), index, mains + watts)),
        "Measured": lambda: list(watcher.follow_battery("m", Watch(), index, watts)),
    }.items():
        row(name, f"{timed(work, 5)[0] / len(index) * 1e6:.2f}")


@cache
def houses(data):
    found = {}
    for number, name in HOUSES.items():
        (series,) = load_power(discover(data / f"redd/full_rate/{name}.csv.gz").power)
        found[number] = series.index, series.mains
    return found


def from_mains(data):
    results = run(cases(), houses(data), "mains")
    show("From mains, with a site file", results, by_hazard=True)
    show("On days and shapes that nothing was tuned on", [r for r in results if r[0].unseen])
    show("By house", results, lambda case: f"house {case.house}")
    show("By shape", results, lambda case: case.battery.shape)


def sample(data):
    """The later halves of houses 1 and 2, with shapes that nothing was tuned on."""
    chosen = [
        case
        for case in cases(shapes=UNSEEN_SHAPES, folds=[2, 3])
        if case.house != 5 and case.battery.shape == UNSEEN_SHAPES[case.fold % 2]
    ]
    results = [(case, trial(case, *houses(data)[case.house], "mains")) for case in chosen]
    show("From mains, with a site file, on unseen days and shapes", results, by_hazard=True)


def history(data):
    chosen = [case for case in cases() if case.house != 5]  # It has too few days for a history.
    show(
        "From mains, with the battery listed but no limits given",
        run(chosen, houses(data), "history"),
        by_hazard=True,
    )


def recognition(data):
    """With no site file: how soon a battery is recognised, and whether homes with none are."""
    paths = sorted(data.glob("homes/*.parquet"))
    real = [(s.index, s.mains) for path in paths for s in load_power(discover(path).power)]
    simulated = [(s.index, s.mains) for s in _households_without_storage(SIMULATED_HOMES)]
    weeks = [
        mains[start : start + WEEK]
        for _, mains in real
        for start in range(0, min(len(mains) // WEEK, 4) * WEEK, WEEK)
    ]
    days = sum(len(index) for index, _ in real) / DAY

    demo = Home().power(17).take(slice(2 * WEEK))
    tracker = BatteryTracker.learn(
        demo.mains, demo.appliances["battery"], demo.index, 60, Ratings()
    )
    print("\nThe demo's alerts in real homes that have no battery\n")
    row("", "days", "with no site file", "if the site file gave them a battery")
    for name, homes in {"homes/": real, "REDD 1, 2 and 5": list(houses(data).values())}.items():
        alerts = (_count_alerts(tracker, site, homes) for site in (Site(), LISTED))
        row(name, sum(len(index) for index, _ in homes) / DAY, *map(str, alerts))

    print(f"\nRecognition, with no site file, in {len(weeks)} weeks and {days:.0f} days\n")
    row("", "in 1 day", "in 3 days", "in 7 days", "false in real homes", "in simulated homes")

    def show_kind(name, batteries):
        days_needed, in_real, in_simulated = [], 0, 0
        for tracker, power in batteries:
            days_needed += [
                _days_to_recognise(tracker, np.arange(WEEK), mains + power(take))
                for take, mains in enumerate(weeks, 1)
            ]
            in_real += sum(_days_to_recognise(tracker, *home) < np.inf for home in real)
            in_simulated += sum(_days_to_recognise(tracker, *home) < np.inf for home in simulated)
        shares = (100 * np.mean(np.array(days_needed) <= days) for days in (1, 3, 7))
        tried_real, tried_simulated = (len(batteries) * len(homes) for homes in (real, simulated))
        row(name, *shares, f"{in_real} of {tried_real}", f"{in_simulated} of {tried_simulated}")

    show_kind(
        "The demo's", [(tracker, lambda take: Home(100 + take).power(7).appliances["battery"])]
    )
    index, mains = houses(data)[1]
    for size in SIZES:
        batteries = []
        for case in cases([size], folds=[0]):
            if case.house == 1:
                watts = case.battery.power(index[-1] - index[0] + 1)[index - index[0]]
                tracker = BatteryTracker.learn(mains + watts, watts, index, 60, Ratings())
                batteries.append((tracker, partial(case.battery.power, WEEK)))
        show_kind(_name(Battery(*size)), batteries)


def _count_alerts(tracker, site, homes):
    """Count the alerts other than notices of silence, which the homes' gaps rightly raise."""
    watcher = Watcher(tracker, site)
    alerts = (alert for home in homes for alert in watcher.follow_mains("m", Watch(), *home))
    return sum(alert.hazard != "silent" for alert in alerts)


def _days_to_recognise(tracker, index, mains):
    row = Recogniser(tracker).advance(Search(), index, mains)
    return row / DAY if row < len(index) else np.inf


def _households_without_storage(count):
    """Eight weeks of each. Some have solar panels, or a charger for a car or an e-bike."""
    found = []
    for seed in itertools.count(FIRST_HOME):
        with mock.patch.object(supply, "storage", wraps=supply.storage) as storage:
            series = Household(seed).power(56)
        found += [series] * (not storage.called)
        if len(found) == count:
            return found


def measured(data):
    show("Measured, with a site file", run(cases(), houses(data), "measured"), by_hazard=True)


def stepnet(data):
    chosen = cases([SIZES[0], SIZES[-1]], UNSEEN_SHAPES[:1], [2, 3])
    titles = {
        "stepnet": "The same rules on StepNet's estimate",
        "mains": "The tracker, in the same cases",
    }
    for way, title in titles.items():
        show(title, run(chosen, houses(data), way), by_hazard=True)


if __name__ == "__main__":
    parts = {"mains": from_mains} | by_name(sample, history, recognition, measured, stepnet, speed)
    run_parts(__doc__, parts, data=True)
