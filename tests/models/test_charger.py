"""Finding a charger in mains alone, and watching it."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import cauchy

from testkit.charger_trials import DAY, alerts_of, discover, rows_of
from wattprint.data import Home
from wattprint.data.simulator.chargers import EbikeCharger
from wattprint.models.hazards import Charger, Watch, Watcher, find_charger
from wattprint.models.hazards.charger.window import Window, prepare, taper_falls, taper_fit
from wattprint.schemas.alerts import latest_versions
from wattprint.schemas.site import Ratings, Site

BIKE = EbikeCharger(220, "lithium", seed=900_001)
FORBIDDEN = Site(charging_allowed=False)
MINUTE_NS = 60 * 10**9


@pytest.fixture(scope="module")
def rest():
    """Two weeks of a home without its own battery to learn from, and a week after them."""
    series = Home(5).power(21)
    return np.split(series.mains - series.appliances["battery"], [14 * DAY])


@pytest.fixture(scope="module")
def charger(rest):
    return discover(rest[0] + BIKE.power(14, 6)[0])


@pytest.fixture(scope="module")
def week(rest):
    """A week with healthy and faulty charges: mains, and the charges."""
    watts, charges = BIKE.power(7, 5, faulty=0.4, take=2)
    assert {"full", "stuck", "endless"} <= {charge.ending for charge in charges}
    return rest[1] + watts, charges


def test_a_charger_is_found_with_its_power_and_energy(rest, charger):
    _, charges = BIKE.power(14, 6)
    assert charger.found
    assert charger.top_w == pytest.approx(BIKE.top_w, rel=0.1)
    true_kwh = sum(charge.watts.sum() for charge in charges) / 60_000
    assert 14 * charger.kwh_per_day == pytest.approx(true_kwh, rel=0.2)
    assert Charger.from_array(charger.to_array()) == charger


@pytest.mark.parametrize("shape", ["lead_acid", "linear"])
def test_other_shapes_are_found_too(rest, shape):
    assert discover(rest[0] + EbikeCharger(350, shape, 900_002).power(14, 6)[0]).found


def test_a_home_without_one_is_not_accused_though_a_heater_is_as_strong(rest):
    heater = 220 * (np.arange(14 * DAY) % 1500 < 200)
    assert discover(rest[0] + heater).probability < 0.2


def test_its_own_healthy_training_days_raise_nothing(rest, charger):
    assert alerts_of(charger, rest[0] + BIKE.power(14, 6)[0]) == []


def test_each_fault_is_one_episode_and_the_rows_tell_the_same_story(charger, week):
    mains, charges = week
    faults = [charge for charge in charges if charge.ending in ("stuck", "endless")]
    rows, alerts = rows_of(charger, mains), alerts_of(charger, mains)
    for charge in charges:
        found = rows[charge.start : charge.start + len(charge.watts)].sum()
        assert found == pytest.approx(charge.watts.sum(), rel=0.2)
    for alert, fault in zip(alerts, faults, strict=True):
        since, end = alert.since_ns // MINUTE_NS, alert.end_ns // MINUTE_NS
        assert abs(since - fault.start) < 15
        assert abs(end - fault.start - len(fault.watts)) < 60
        assert alert.total_wh == pytest.approx(fault.watts.sum() / 60, rel=0.2)
        assert alert.total_wh == pytest.approx(rows[since:end].sum() / 60, rel=0.1)
        assert not alert.measured


def test_a_site_files_limits_go_before_the_history(charger, rest):
    mains = rest[0] + BIKE.power(14, 6)[0]
    alerts = alerts_of(charger, mains[: 7 * DAY], Site(Ratings(max_charge_hours=1)))
    assert {(alert.hazard, alert.limit) for alert in alerts} == {("endless_charge", 1)}


@pytest.mark.parametrize("is_known", [True, False])
def test_where_charging_is_forbidden_each_charge_is_an_alert(rest, charger, is_known):
    watts, charges = BIKE.power(7, 3, take=2)
    alerts = alerts_of(
        charger if is_known else Charger(), np.r_[rest[1] + watts, rest[0][:120]], FORBIDDEN
    )
    assert [alert.hazard for alert in alerts] == ["forbidden_charge"] * 3
    for alert, charge in zip(alerts, charges, strict=True):
        assert abs(alert.since_ns // MINUTE_NS - charge.start) < 30


def test_so_is_each_charge_that_a_plug_measures():
    watts, charges = BIKE.power(7, 4)
    watcher, watch = Watcher(site=FORBIDDEN), Watch()
    alerts = watcher.follow_battery("m", watch, np.arange(len(watts)), watts)
    totals_wh = [charge.watts.sum() / 60 for charge in charges]
    assert [alert.total_wh for alert in alerts] == pytest.approx(totals_wh, rel=0.02)
    assert watcher.status("m", watch).watched


def test_a_home_that_would_hide_a_fault_is_stored_as_too_noisy(rest):
    rng, minute = np.random.default_rng(0), np.arange(14 * DAY)
    workshop = rng.uniform(300, 1500, 14 * DAY // 3).repeat(3) * (minute % DAY > 360)
    bike = np.zeros(DAY)
    bike[30:270] = np.r_[np.linspace(105, 120, 180), 120 * np.exp(-np.arange(60) / 22)]
    mains = 80 + workshop + np.tile(bike, 14) + rng.normal(0, 0.5, 14 * DAY)
    watcher, watch = Watcher(chargers={"m": discover(mains)}), Watch()
    assert list(watcher.follow_mains("m", watch, minute, mains)) == []
    assert watcher.status("m", watch).reason == "too noisy"
    assert watcher.status("other", Watch()) is None


@settings(max_examples=4)
@given(st.integers(0, 10_000))
def test_any_cut_gives_the_same_rows_and_alerts(charger, week, seed):
    rng, present = np.random.default_rng(seed), np.ones(7 * DAY, bool)
    for start in rng.integers(7 * DAY, size=20):
        present[start : start + int(rng.lognormal(1.5, 1.5))] = False
    index, mains = np.flatnonzero(present), week[0][present]
    watcher, whole, watch, alerts = Watcher(None, FORBIDDEN, {"": charger}), Watch(), Watch(), []
    expected = charger.watts(mains, index, np.arange(len(index)))
    before, after, _ = charger.context
    for rows in np.split(np.arange(len(index)), np.unique(rng.integers(1, len(index), size=150))):
        low, high = index.searchsorted([index[rows[0]] - before, index[rows[-1]] + after + 1])
        found = charger.watts(mains[low:high], index[low:high], rows - low)
        np.testing.assert_array_equal(found, expected[rows])
        alerts += watcher.follow_mains("m", watch, index[rows], mains[rows])
        watch = msgspec.msgpack.decode(msgspec.msgpack.encode(watch), type=Watch)
    assert latest_versions(alerts) == list(watcher.follow_mains("m", whole, index, mains)) != []
    assert watch == whole


@pytest.mark.parametrize("interval_s", [60, 420, 900, 3600])
@pytest.mark.parametrize("length", [0, 1, 3, 3000])
def test_wild_readings_break_nothing(charger, interval_s, length):
    rng = np.random.default_rng(length)
    index = np.cumsum(rng.choice([1, 2, 5000], length, p=[0.98, 0.019, 0.001]))
    mains = rng.choice([-1e9, 0, 300, 1e9], length, p=[0.001, 0.009, 0.9, 0.09])
    assert not find_charger(mains, index, interval_s).found
    assert np.isfinite(charger.watts(mains, index, np.arange(length))).all()
    for alert in Watcher(None, FORBIDDEN, {"": charger}).follow_mains("m", Watch(), index, mains):
        assert np.isfinite([alert.observed, alert.total_wh]).all()


def test_the_fit_of_a_taper_is_a_ratio_of_cauchy_densities():
    mains = 300 * np.exp(-np.arange(200) / 42) + np.random.default_rng(0).normal(0, 2, 200)
    window = Window(*prepare(mains, 1), 1, 300.0, 270.0, 10.0)
    falls = taper_falls(window, 42.0)
    steps, noise = window.steps[1 : len(falls) + 1], window.noise[1 : len(falls) + 1]
    expected = cauchy.logpdf(steps, -falls, noise + 0.3 * falls) - cauchy.logpdf(steps, 0, noise)
    assert taper_fit(window, 1, falls) == pytest.approx(expected.sum())
