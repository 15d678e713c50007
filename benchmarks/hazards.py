"""Simulated batteries and their faults, added to real REDD mains, and found from mains alone.

Each quarter of each house is held out in turn. The tracker learns from the other days with a
healthy battery, and sees no fault.
"""

import itertools
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
from loky import get_reusable_executor

from benchmarks.harness import by_name, row, run_parts, timed
from wattprint.data import discover, load_power
from wattprint.data.simulator import Battery
from wattprint.models import StepNet
from wattprint.models.hazards import BatteryTracker, Watch, Watcher
from wattprint.models.hazards.episodes import FAMILY
from wattprint.models.hazards.rules import HAZARDS
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.site import Ratings, Site

HOUSES = {1: "house_1_3s", 2: "house_2_3s", 5: "house_5_1s"}
FOLDS, FAULTS, HEALTHY = 4, 3, 2
SIZES = [
    (750, 400, 0),
    (1500, 750, 0),
    (2500, 1000, 0),
    (4000, 1500, 1500),
    (7000, 3000, 3000),
    (12_000, 5000, 5000),
]
SHAPES = "exponential", "flat", "wandering", "linear", "stepped"
UNSEEN_SHAPES = "linear", "stepped"
"""The tracker's settings were chosen on the other shapes, and the first half of houses 1 and 2."""
IN_TIME = 15 + 30 - 11
"""Minutes. Of 15 and the default look-ahead, a stream's lateness takes up to 11."""


class Case(NamedTuple):
    house: int
    fold: int
    battery: Battery

    @property
    def unseen(self):
        new_days = self.house == 5 or self.fold >= FOLDS // 2
        return new_days and self.battery.shape in UNSEEN_SHAPES


class Outcome(NamedTuple):
    faults: list
    """The hazard, whether it was found, whether in time, and the alerts about it."""
    false: list
    days: float


def cases(sizes=SIZES, shapes=SHAPES, folds=range(FOLDS)):
    every = itertools.product(HOUSES, folds, sizes, shapes)
    return [
        Case(house, fold, Battery(*size, shape, seed=1_000_000 + number))
        for number, (house, fold, size, shape) in enumerate(every)
        if shape != "wandering" or size[2]
    ]


def trial(case, index, mains, way):
    battery, minutes = case.battery, index - index[0]
    held = np.arange(len(mains)) * FOLDS // len(mains) == case.fold
    healthy = battery.power(minutes[-1] + 1)[minutes[~held]]
    watch = _watching(way, battery, mains[~held] + healthy, healthy, index[~held])

    false = []
    for take in range(1, HEALTHY + 1):
        watts = battery.power(minutes[-1] + 1, take)[minutes[held]]
        false += [alert.hazard for alert in watch(index[held], mains[held] + watts, watts)]
    faults, rng = [], np.random.default_rng(battery.seed)
    for hazard, _ in itertools.product(battery.hazards, range(FAULTS)):
        watts, fault = battery.faulty(hazard, 1.5, 600, int(rng.integers(100, 1 << 30)))
        # The held-out days, from a random time on, with their gaps closed and repeated as needed.
        home = np.resize(np.roll(mains[held], rng.integers(held.sum())), len(watts))
        times = [
            minute
            for alert in watch(np.arange(len(watts)), home + watts, watts)
            if FAMILY[HAZARDS.index(alert.hazard)] == FAMILY[HAZARDS.index(hazard)]
            and fault.start < (minute := alert.time_ns // (60 * SECOND_NS)) <= fault.stop + 45
        ]
        prompt = bool(times) and times[0] <= fault.evident + IN_TIME
        faults.append((hazard, bool(times), prompt, len(times)))
    return Outcome(faults, false, HEALTHY * held.sum() / 1440)


def _watching(way, battery, mains, watts, index):
    """A function from the intervals, mains and the battery's true power to alerts."""
    rated = Watcher(None, Site(battery.ratings))
    if way == "measured":
        return lambda index, _, watts: rated.follow_battery("m", Watch(), index, watts)
    if way == "stepnet":
        model = StepNet().fit(mains, watts, index, ["estimate"])
        return lambda index, mains, _: rated.follow_battery(
            "m", Watch(), index, model.predict(mains, index)[:, 0]
        )
    ratings = Ratings() if way == "history" else battery.ratings
    watcher = Watcher(BatteryTracker.learn(mains, watts, index, 60, ratings))
    return lambda index, mains, _: watcher.follow_mains("m", Watch(), index, mains)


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
    columns = HAZARDS if by_hazard else ()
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


def history(data):
    chosen = [case for case in cases() if case.house != 5]  # It has too few days for a history.
    show("From mains, with no site file", run(chosen, houses(data), "history"), by_hazard=True)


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
    parts = {"mains": from_mains} | by_name(history, measured, stepnet, speed)
    run_parts(__doc__, parts, data=True)
