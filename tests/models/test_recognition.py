"""Mains raises alerts only where the site gives the meter a battery, or its readings show one."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattprint.data import Home, discover, load_power
from wattprint.data.simulator import Household, stick_charger
from wattprint.models.hazards import BatteryTracker, Watch, Watcher
from wattprint.schemas.site import Ratings, Site

DAY = 1440
NOTHING = np.empty(0, np.int64), np.empty(0)
DECLARED = Site(meters={"m": Ratings()})


def learnt(series):
    battery = series.appliances["battery"]
    return BatteryTracker.learn(series.mains, battery, series.index, series.interval_s, Ratings())


@pytest.fixture(scope="module")
def tracker():
    """The tracker of the demo's power model."""
    return learnt(Home().power(17).take(slice(14 * DAY)))


def follow(tracker, index, mains, site=None):
    watcher, watch = Watcher(tracker, site or Site()), Watch()
    return watcher.follow("m", watch, NOTHING, (index, mains)), watcher.status("m", watch)


def without_evidence(alerts):
    return [msgspec.structs.replace(alert, evidence=None) for alert in alerts]


def test_homes_with_no_battery_get_no_alerts_unless_the_site_gives_them_one(tracker):
    if_declared = 0
    for seed in range(9001, 9007):
        home = Household(seed).power(14)
        alerts, status = follow(tracker, home.index, home.mains)
        assert (alerts, status.reason) == ([], "no charge seen")
        alerts, status = follow(tracker, home.index, home.mains, DECLARED)
        assert status.watched
        if_declared += len(alerts)
    assert if_declared > 20


def test_real_homes_with_no_battery_get_no_alerts(tracker, real):
    paths = sorted((real / "homes").glob("*.parquet"))
    assert paths
    for path in paths:
        (home,) = load_power(discover(path).power)
        alerts, status = follow(tracker, home.index[: 56 * DAY], home.mains[: 56 * DAY])
        assert (alerts, status.reason) == ([], "no charge seen"), path.name


@pytest.mark.parametrize("seed", range(6))
def test_homes_with_that_kind_of_battery_keep_their_alerts(tracker, seed):
    home = stick_charger(Home(seed).power(5), 7)
    alerts, status = follow(tracker, home.index, home.mains)
    assert status.watched
    assert alerts == follow(tracker, home.index, home.mains, DECLARED)[0] != []


@pytest.mark.parametrize("interval_s", [10, 300])
def test_a_battery_is_recognised_at_other_intervals(interval_s):
    home, rows = Home(1).power(28, interval_s), 14 * 86_400 // interval_s
    tracker, later = learnt(home.take(slice(rows))), home.take(slice(rows, None))
    assert follow(tracker, later.index, later.mains)[1].watched
    assert not follow(tracker, later.index, later.mains - later.appliances["battery"])[1].watched


@pytest.fixture(scope="module")
def stuck_at_once():
    """Five days of a home whose very first charge sticks."""
    home = Home().power(5)
    home.mains[:DAY] = stick_charger(home.take(slice(DAY)), 7).mains
    return home


def test_a_fault_before_the_battery_is_recognised_is_raised_late(tracker, stuck_at_once):
    index, mains = stuck_at_once.index, stuck_at_once.mains
    expected = follow(tracker, index, mains, DECLARED)[0]
    assert expected
    assert follow(tracker, index[:DAY], mains[:DAY])[0] == []
    alerts = follow(tracker, index, mains)[0]
    assert without_evidence(alerts) == without_evidence(expected)
    for alert in alerts:
        start, step_s, battery, _ = msgspec.structs.astuple(alert.evidence)
        rows = (alert.time_ns // 10**9 - start) // step_s
        assert 20 <= rows <= len(battery)
        assert np.median(battery[rows - 20 : rows]) == pytest.approx(500, rel=0.1)


@pytest.mark.parametrize(("scale", "watched"), [(1, True), (5, False)])
def test_mains_takes_over_from_a_measured_battery_only_if_it_is_the_models(tracker, scale, watched):
    home, watcher, watch = Home().power(5), Watcher(tracker), Watch()
    battery = home.appliances["battery"]
    measured = home.index[: 4 * DAY], scale * battery[: 4 * DAY]
    watcher.follow("m", watch, measured, (home.index, home.mains - battery))
    status = watcher.status("m", watch)
    assert status.measured != watched
    assert status.until_ns == (home.index[0] + (5 if watched else 4) * DAY) * 60 * 10**9


@given(st.integers(0, 10_000))
def test_any_cut_gives_the_same_alerts_and_the_same_search(tracker, stuck_at_once, seed):
    rng, watcher = np.random.default_rng(seed), Watcher(tracker)
    present = rng.random(rng.integers(DAY // 2, 5 * DAY)) > rng.choice([0, 0.02])
    for start in rng.integers(len(present), size=2):
        present[start : start + rng.choice([10, 16, 719, 720, 721, DAY + 1])] = False
    rows = np.flatnonzero(present)
    index, mains = stuck_at_once.index[rows], stuck_at_once.mains[rows]
    whole = Watch()
    expected = watcher.follow("m", whole, NOTHING, (index, mains))

    live = rng.integers(len(present)) + np.arange(400)
    cuts = np.unique([*rng.integers(len(present), size=rng.choice([2, 100])), *live])
    watch, found = Watch(), []
    for part in zip(np.split(index, cuts), np.split(mains, cuts), strict=True):
        found += watcher.follow("m", watch, NOTHING, part)
        watch = msgspec.msgpack.decode(msgspec.msgpack.encode(watch), type=Watch)
    assert found == expected
    assert watch == whole
    assert len(msgspec.msgpack.encode(watch)) < 12_000
