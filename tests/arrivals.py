"""One set of simulated readings, and random ways for it to arrive as files and messages."""

import json
from typing import NamedTuple

import numpy as np

from testkit.results import assert_same_rows, read
from wattprint.data.simulator import stick_charger
from wattprint.pipelines import backfill
from wattprint.schemas.site import Ratings, Site

SITE = Site(Ratings(1500, 500))
RESULTS = "power", "battery", "alerts"


class Reading(NamedTuple):
    meter: str
    time: float
    mains: float | None
    battery: float | None = None
    solar: float | None = None


def of_series(meter, series, rows=slice(None), with_battery=False):
    times, mains = (series.time_ns // 10**9)[rows].tolist(), series.mains.round(1)[rows].tolist()
    battery = series.appliances.get("battery", series.mains).round(1)[rows].tolist()
    return [Reading(meter, *r[: 2 + with_battery]) for r in zip(times, mains, battery, strict=True)]


def with_solar(readings, every):
    """Add solar panels, whose inverter reports only by day, and with only some readings."""
    watts = [round(max(-2000 * np.cos(r.time / 86400 * 2 * np.pi), 0), 1) for r in readings]
    return [
        r._replace(mains=round(r.mains - w, 1), solar=w if w and not k % every else None)
        for k, (r, w) in enumerate(zip(readings, watts, strict=True))
    ]


def on_change(readings, step_w):
    kept = readings[:1]
    for reading in readings:
        kept += [reading] * (abs(reading.mains - kept[-1].mains) >= step_w)
    return kept


def fleet(home, rng):
    """Two days of meters as they really are: with gaps, slow, uneven, and with a wrong clock."""
    stuck, fine = stick_charger(home.power(2), 9), home.power(2, 20)
    steps = rng.choice([1, 10, 150], 4000, p=[0.99, 0.008, 0.002]).cumsum()
    strays = [Reading("gaps", float(time), 77.0) for time in (60, 120, 2e9)]
    plug = of_series("plug", stuck, with_battery=True)
    return [
        *with_solar(of_series("stuck", stuck), 1),
        *(
            r if k % 5 == 0 and not 1500 < k < 1700 else r._replace(battery=None)
            for k, r in enumerate(plug)
        ),
        *of_series("gaps", fine, steps[steps < len(fine.index)]),
        *strays,
        *with_solar(of_series("slow", fine, slice(None, None, 45)), 1),
        *with_solar(on_change(of_series("uneven", fine), 30), 3),
    ]


def deliveries(readings, rng, count):
    """Cut the readings into this many deliveries, which come late, twice or in reverse.

    A few readings first come with a wrong value, and later with the right one.
    """
    readings = sorted(readings, key=lambda r: r.time + rng.uniform(0, 400))
    cuts = np.sort(rng.integers(len(readings), size=count - 1))
    parts = [readings[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    parts += [parts[k] for k in rng.integers(count, size=count // 4)]
    delays = np.where(rng.random(len(parts)) < 0.3, rng.exponential(4, len(parts)), 0)
    parts = [parts[k] for k in np.argsort(np.arange(len(parts)) + delays)]
    parts = [part[::-1] if rng.random() < 0.15 else part for part in parts if part]
    for k in rng.integers(1, len(parts), size=3):
        parts[k - 1] = parts[k - 1] + [r._replace(mains=r.mains + 900) for r in parts[k][:20]]
    return [*parts, fixed] if (fixed := _corrections(parts, readings)) else parts


def _corrections(parts, readings):
    """The right values of the readings whose last delivery was wrong."""
    last = {(r.meter, r.time): r for part in parts for r in part}
    return [r for r in readings if last[r.meter, r.time] != r]


def as_messages(readings):
    fields = (
        {"version": 1} | {k: v for k, v in r._asdict().items() if v is not None} for r in readings
    )
    return [(part.pop("meter").encode(), json.dumps(part).encode()) for part in fields]


def write_file(readings, path):
    """Write a table with a column for each of the fields that any reading has."""
    names = [k for k in Reading._fields if any(getattr(r, k) not in (None, "") for r in readings)]
    rows = [names, *([getattr(r, name) for name in names] for r in readings)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "".join(",".join("" if v is None else str(v) for v in row) + "\n" for row in rows)
    )
    return path


def joint_backfill(readings, model, folder, site=SITE):
    backfill(write_file(readings, folder / "joint.csv"), model, folder / "joint", site=site)
    return folder / "joint"


def assert_same_results(out, expected):
    results = [result for result in RESULTS if list(expected.glob(f"{result}/*/*"))]
    assert results == [result for result in RESULTS if list(out.glob(f"{result}/*/*"))]
    if "alerts" in results:
        names = "meter", "time", "hazard", "severity"
        assert (
            read(out, "alerts").select(names).to_pylist()
            == read(expected, "alerts").select(names).to_pylist()
        )
    assert_same_rows(out, expected, results)
