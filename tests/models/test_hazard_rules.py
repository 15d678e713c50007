"""The rules, on a measured battery."""

import csv

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattprint.data.simulator import Battery
from wattprint.models.hazards import Watch, Watcher
from wattprint.schemas.alerts import latest_versions
from wattprint.schemas.site import Ratings, Site
from wattprint.signal.grid import to_grid

START = 28_401_120  # 2024-01-01, in minutes
PACK, STORAGE = Ratings(600, 400, 0), Ratings(10_000, 5000, 4000)


def spells(*parts):
    """From pairs of minutes and watts, None being a gap."""
    return np.concatenate([np.full(minutes, watts, float) for minutes, watts in parts])


def alerts(watts, ratings=None, index=None):
    index = np.arange(len(watts)) + START if index is None else index
    known = np.isfinite(watts)
    watcher = Watcher(None, Site(ratings or Ratings()))
    return list(watcher.follow_battery("m", Watch(), index[known], watts[known]))


def brief(found):
    return [(a.hazard, a.severity, minute(a.time_ns)) for a in found]


def minute(time_ns):
    return time_ns // 60_000_000_000 - START


def test_an_alert_says_what_against_which_limit_and_since_when():
    (alert,) = alerts(spells((60, 0), (30, 520), (60, 0)), PACK)
    assert brief([alert]) == [("fast_charge", "warning", 65)]
    assert (alert.observed, alert.limit, alert.unit, alert.measured) == (520, 400, "W", True)
    assert alert.message == (
        "Since 2024-01-01 01:00 UTC, the battery has charged at 520 W. Its limit is 400 W."
    )
    assert alert.evidence.start == START * 60
    assert (
        alert.evidence.battery == ([0] * 60 + [520] * 30 + [0] * 60)[: len(alert.evidence.battery)]
    )
    assert len(alert.evidence.battery) > 90


def test_an_alert_is_an_episode_with_an_end_a_peak_and_a_total():
    watts = spells((60, 0), (200, 400), (20, 420), (90, 0))
    (alert,) = alerts(watts, PACK)
    times_ns = alert.since_ns, alert.time_ns, alert.critical_ns, alert.end_ns
    assert [*map(minute, times_ns)] == [60, 173, 229, 280]
    assert (alert.severity, alert.peak_w) == ("critical", 420)
    assert alert.total_wh == pytest.approx(watts.sum() / 60, abs=0.1) == alert.observed
    assert "fire service" in alert.advice
    (going_on,) = alerts(watts[:200], PACK)
    assert (going_on.time_ns, going_on.severity, going_on.end_ns) == (
        alert.time_ns,
        "warning",
        None,
    )
    assert going_on.total_wh == pytest.approx(watts[:200].sum() / 60, abs=0.1)


@pytest.mark.parametrize(
    ("ratings", "parts", "expected"),
    [
        # 750 Wh is the capacity with losses. At 400 W that takes 112.5 minutes.
        (PACK, [(112, 400)], []),
        (PACK, [(140, 400)], [("overcharge", "warning", 113)]),
        (PACK, [(3000, 400)], [("overcharge", "critical", 113)]),
        (PACK, [(100, 400), (25, 0), (100, 400)], []),
        # A thermal cut-out; and packs swapped within a reading, or part way through the taper.
        (PACK, [(100, 400), (10, 0), (20, 400)], [("overcharge", "warning", 123)]),
        (PACK, [(80, 400), (20, 200), (20, 60), (1, 250), (100, 400)], []),
        (PACK, [(80, 400), (20, 250), (2, 0), (100, 400)], []),
        # A standby of 5% is no charge, and hides none. Nor are top-up pulses cycles.
        (PACK, [(9000, 20), (80, 400), (9000, 20)], []),
        (PACK, [(9000, 20), (140, 400)], [("overcharge", "warning", 9113)]),
        (PACK, [(60, 400), (30, 100), *[(9, 0), (3, 200)] * 8], []),
        (STORAGE, [(3, 9000), (1, 0)] * 2, [("fast_charge", "critical", 5)]),
        (Ratings(500, 3600, 0), [(450, 90)], [("overcharge", "warning", 417)]),
        (Ratings(None, 250, 0), [(1500, 240)], [("endless_charge", "warning", 1441)]),
        (PACK, [(100, 400), (2, 0), (20, 400)], [("overcharge", "warning", 115)]),
        (PACK, [(80, 400), (20, 200), (20, 60), (100, 400)], []),
        (PACK, [(60, 400), (310, 30)], [("endless_charge", "warning", 361)]),
        (PACK, [(60, 400), (3000, 5)], []),
        (PACK, [(4, 900), (60, 430)], []),
        (PACK, [(20, 500), (20, 540)], [("fast_charge", "warning", 5)]),
        (
            PACK,
            [(5, 500), (40, 800)],
            [("fast_charge", "critical", 5)],
        ),
        (
            PACK,
            [(9, 700), (60, 0)] * 2,
            [("fast_charge", "critical", 5), ("fast_charge", "critical", 74)],
        ),
        (PACK, [(10, 0), (10, 400)] * 9, [("rapid_cycling", "notice", 93)]),
        (STORAGE, [(100, 5000), (600, 0), (60, 5000)], [("overcharge", "warning", 751)]),
        (STORAGE, [(120, 5000), (130, -4000), (120, 5000)], []),
        (STORAGE, [(10, -4600)], [("fast_discharge", "warning", 5)]),
        (STORAGE, [(200, -3900)], [("over_discharge", "warning", 170)]),
        (STORAGE, [(20_000, 30)], []),
        (STORAGE, [(20_000, -30)], []),
        (STORAGE, [(120, 5000), (300, 0), (130, -4000), (300, 0)] * 40, []),
        # Gaps
        (PACK, [(100, 400), (300, None), (100, 400)], []),
        (PACK, [(100, 400), (10, None), (10, 400)], [("overcharge", "warning", 113)]),
        (PACK, [(100, 400), (40, None), (100, 400)], []),
        (PACK, [(130, 400), (300, None), (130, 400)], [("overcharge", "warning", 113)]),
        (STORAGE, [(120, 5000), (200, None), (120, 5000)], []),
        (STORAGE, [(120, -4000), (200, None), (120, -4000)], []),
        (STORAGE, [(120, 5000), (300, None), (60, 0)] * 10, []),
        (PACK, [(1, 900), (9, None), (1, 400)] * 5, []),
        (PACK, [(1, 900), (9, None)] * 2, [("fast_charge", "critical", 11)]),
        (Ratings(max_charge_hours=2), [(150, 900)], [("endless_charge", "warning", 121)]),
    ],
)
def test_rules(ratings, parts, expected):
    assert brief(alerts(spells(*parts), ratings)) == expected


def test_poor_efficiency_is_one_notice_and_no_safety_alert():
    (alert,) = alerts(spells(*[(120, 5000), (300, 0), (93, -4000), (300, 0)] * 60), STORAGE)
    assert (alert.hazard, alert.severity) == ("efficiency_loss", "notice")
    assert 62 <= alert.observed <= alert.limit == 75


@pytest.mark.parametrize("hazard", Battery(1, 1, 1).hazards)
def test_limits_come_from_history(hazard):
    watts, fault = Battery(10_000, 5000, 4000, seed=1).faulty(hazard, 1.7, after=20 * 1440)
    if hazard == "fast_discharge":  # It must have shown its ceiling.
        assert (watts[: fault.start] < -3500).sum() > 200
    first = brief(alerts(watts))[0]
    same = {"no_taper", "overcharge", "endless_charge"}
    assert first[0] == hazard or {first[0], hazard} <= same
    assert fault.start < first[2] <= fault.evident + 1


def test_a_fault_is_not_learnt_as_normal():
    healthy, fault = [(90, 400), (1350, 0)], [(40, 800), (1400, 0)]
    found = alerts(spells(*healthy * 5, *fault * 6))
    assert [alert.hazard for alert in found] == ["fast_charge"] * 6
    assert "Its history suggests a limit of 400 W" in found[0].message


@given(st.integers(0, 10_000), st.sampled_from([0, 4000]), st.sampled_from([1, 5]))
def test_a_healthy_battery_raises_nothing_whatever_is_missing(seed, discharge_w, every):
    rng = np.random.default_rng(seed)
    shape = rng.choice(["exponential", "flat", "linear", "stepped", "wandering"])
    battery = Battery(9000, 4000, discharge_w, shape, seed)
    watts = battery.power(30 * 1440)
    for start in rng.integers(len(watts), size=40):
        watts[start : start + int(rng.lognormal(3, 1.5))] = np.nan
    found = alerts(watts[::every], battery.ratings, np.arange(len(watts))[::every])
    assert {alert.hazard for alert in found} <= {"silent"}


@given(st.integers(0, 10_000), st.sampled_from(Battery(1, 1, 1).hazards))
def test_any_cut_and_any_restart_give_the_same_alerts(seed, hazard):
    rng, battery = np.random.default_rng(seed), Battery(9000, 4000, 4000, seed=seed)
    watts = battery.faulty(hazard, 2, after=5000)[0]
    rows = np.flatnonzero(rng.random(len(watts)) > 0.05)
    ratings = battery.ratings if seed % 2 else Ratings()
    watcher, watch, found = Watcher(None, Site(ratings)), Watch(), []
    for some in np.split(rows, np.unique(rng.integers(len(rows), size=300))):
        found += watcher.follow_battery("m", watch, some + START, watts[some])
        watch = msgspec.msgpack.decode(msgspec.msgpack.encode(watch), type=Watch)
    assert latest_versions(found) == alerts(watts[rows], ratings, rows + START)
    assert found or not seed % 2


@pytest.mark.parametrize(
    ("name", "columns", "ratings"),
    [
        ("givenergy.csv", (0, 2), Ratings(9500, 3600, 3600)),
        ("home_assistant/historic_batteries_power_in_out.csv", (2, 1), Ratings(42e3, 1e4, 1e4)),
    ],
)
def test_real_healthy_batteries_raise_nothing(real, name, columns, ratings):
    with open(real / "battery" / name) as file:
        rows = [[row[k] for k in columns] for row in csv.reader(file)]
    times, values = zip(*(row for row in rows if row[1][-1].isdigit()), strict=True)
    time_ns = np.array([time[:-1] for time in times], "datetime64[ns]").view(np.int64)
    index, watts = to_grid(time_ns, np.array(values, float), 60)
    every = np.arange(index[0], index[-1])
    held = watts[np.searchsorted(index, every, "right") - 1]
    for given_ratings in (ratings, None):
        for first in range(0, len(index) // 2, 200):
            assert alerts(watts[first:], given_ratings, index[first:]) == []
        assert [a for a in alerts(held, given_ratings, every) if a.severity != "notice"] == []


def day(minutes, watts=400):
    return [(minutes, watts), (20, watts / 2), (20, watts / 5), (1400 - minutes, 0)]


def test_a_capacity_learnt_from_partial_charges_is_given_up():
    found = alerts(spells(*day(40) * 8, *day(80) * 20))
    assert [alert.severity for alert in found] == ["warning"] * 3


def test_a_chargers_limit_does_not_creep_up():
    rising = [part for k in (1, 2) for part in day(60 // k, 400 * 1.2**k)]
    (alert,) = alerts(spells(*day(60) * 5, *rising))
    assert (alert.hazard, alert.limit) == ("fast_charge", 400)


def test_a_healthy_charger_is_seldom_warned_while_its_history_is_short():
    packs = [Battery(400, 150, seed=seed).power(30 * 1440) for seed in range(100)]
    assert sum(bool(alerts(watts)) for watts in packs) <= 1
