"""Following a battery through mains."""

import copy

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import battery_trials
from wattprint.data import Home, discover, load_power
from wattprint.data.simulator import Battery
from wattprint.models import Zeros, load_model, save_model
from wattprint.models.hazards import BatteryTracker, Watch, Watcher
from wattprint.models.hazards.episodes import FAMILY
from wattprint.models.hazards.rules import HAZARDS
from wattprint.schemas import ModelError
from wattprint.schemas.alerts import latest_versions
from wattprint.schemas.site import Ratings, Site

DAY = 1440
STORAGE = Battery(8000, 3000, 3000, seed=4)
DECLARED = Site(meters={"m": Ratings()})


@pytest.fixture(scope="module")
def rest():
    """A home without its own battery: two weeks to learn from, and the days after."""
    series = Home(5).power(44)
    return np.split(series.mains - series.appliances["battery"], [14 * DAY])


def fitted(rest, battery, ratings=None, every=1):
    watts = battery.power(len(rest[0]))
    mains, watts = (own.reshape(-1, every).mean(axis=1) for own in (rest[0] + watts, watts))
    return Zeros(interval_s=60 * every).fit(mains, watts, None, ["battery"], ratings)


@pytest.fixture(scope="module")
def model(rest):
    return fitted(rest, STORAGE, STORAGE.ratings)


def alerts(tracker, mains, site=None):
    watcher = Watcher(tracker, site or DECLARED)
    return list(watcher.follow_mains("m", Watch(), np.arange(len(mains)), mains))


@pytest.mark.parametrize("hazard", STORAGE.hazards)
def test_each_fault_is_found_in_time_though_none_was_seen_in_training(rest, model, hazard):
    watts, fault = STORAGE.faulty(hazard, 1.6, after=DAY, take=1)
    found = alerts(model.battery_, rest[1][: len(watts)] + watts)
    assert FAMILY[HAZARDS.index(found[0].hazard)] == FAMILY[HAZARDS.index(hazard)]
    assert fault.start < found[0].time_ns // 60e9 <= fault.evident + 34
    assert len(found) == 1


def test_the_evidence_is_the_batterys_curve_and_the_mains(rest, model):
    watts, fault = STORAGE.faulty("no_taper", 1.6, after=DAY, take=2)
    mains = rest[1][: len(watts)] + watts
    alert = alerts(model.battery_, mains)[0]
    rows = slice(first := alert.evidence.start // 60, first + len(alert.evidence.mains))
    np.testing.assert_allclose(alert.evidence.mains, mains[rows], rtol=1e-3, atol=1)
    assert np.abs(alert.evidence.battery[:-1] - watts[rows][:-1]).mean() < 100
    assert abs(alert.since_ns / 60e9 - fault.start) <= 3
    assert alert.observed == pytest.approx(watts[fault.start :].sum() / 60, rel=0.06)
    assert "estimated from mains" in alert.message


@pytest.mark.parametrize(
    "battery", [STORAGE, Battery(750, 400, seed=2), Battery(750, 400, 0, "flat")]
)
def test_a_healthy_month_with_gaps_raises_next_to_nothing(rest, battery):
    rng, watcher = np.random.default_rng(0), Watcher(fitted(rest, battery).battery_, DECLARED)
    mains, known = rest[1] + battery.power(30 * DAY, take=1), np.ones(30 * DAY, bool)
    for start in rng.integers(30 * DAY, size=60):
        known[start : start + int(rng.lognormal(3, 1.5))] = False
    found = watcher.follow_mains("m", Watch(), np.flatnonzero(known), mains[known])
    # A strange load of the home's may pass for a small charger.
    assert len(list(found)) <= (battery.max_charge_w < 1000)


@pytest.mark.parametrize("seed", range(4))
def test_a_model_raises_nothing_on_its_own_training_days(rest, seed):
    battery = Battery(500, 250, seed=seed)
    # A heater as strong as the charger runs for a night, and later for a day.
    home = rest[0] + 250 * np.isin(np.arange(len(rest[0])) // 480, [9, 30, 31, 32])
    if tracker := fitted([home], battery).battery_:
        assert alerts(tracker, home + battery.power(len(home))) == []


def test_five_minute_means_will_do(rest):
    watts, _ = STORAGE.faulty("overcharge", 1.6, after=3 * DAY, take=3)
    mains = (rest[1][: len(watts)] + watts)[: len(watts) // 5 * 5].reshape(-1, 5).mean(axis=1)
    found = alerts(fitted(rest, STORAGE, STORAGE.ratings, every=5).battery_, mains)
    assert {alert.hazard for alert in found} & {"no_taper", "overcharge"}
    assert all(alert.time_ns > 3 * DAY * 60e9 for alert in found)


def test_a_site_file_goes_before_the_limits_of_training(rest, model):
    mains = rest[1][: 2 * DAY] + STORAGE.power(2 * DAY, take=1)
    assert not alerts(model.battery_, mains, Site(meters={"other": Ratings(max_charge_w=1500)}))
    found = alerts(model.battery_, mains, Site(meters={"m": Ratings(max_charge_w=1500)}))
    assert {(alert.hazard, alert.limit) for alert in found} == {("fast_charge", 1500)}


@given(st.integers(0, 10_000), st.sampled_from(STORAGE.hazards[:-1]))
def test_any_cut_and_any_restart_give_the_same_alerts(rest, model, seed, hazard):
    rng, watts = np.random.default_rng(seed), STORAGE.faulty(hazard, 2, take=seed)[0]
    mains, rows = rest[1][: len(watts)] + watts, np.flatnonzero(rng.random(len(watts)) > 0.02)
    watcher, watch, found = Watcher(model.battery_), Watch(), []
    for some in np.split(rows, np.unique(rng.integers(len(rows), size=300))):
        found += watcher.follow_mains("m", watch, some, mains[some])
        watch = msgspec.msgpack.decode(msgspec.msgpack.encode(watch), type=Watch)
    assert latest_versions(found) == list(watcher.follow_mains("m", Watch(), rows, mains[rows]))


@given(st.lists(st.tuples(st.integers(-9999, 9999), st.floats(-1e9, 1e9)), max_size=60))
def test_wild_readings_and_clocks_break_nothing(model, readings):
    watcher, watch, index = Watcher(model.battery_, Site(STORAGE.ratings)), Watch(), 10**6
    for jump, watts in readings:
        index += jump if jump % 2 else 20
        series = index + np.arange(20), np.full(20, watts)
        found = [*watcher.follow_mains("m", watch, *series)]
        found += watcher.follow_battery("m", Watch(), *series)
        assert all(np.isfinite([a.observed, a.limit]).all() for a in found)


def test_it_is_saved_with_the_model_and_checked_when_loaded(rest, model, tmp_path):
    watts, _ = STORAGE.faulty("fast_discharge", take=1)
    mains = rest[1][: len(watts)] + watts
    save_model(model, tmp_path)
    assert alerts(load_model(tmp_path).battery_, mains) == alerts(model.battery_, mains) != []

    broken, tables = copy.deepcopy(model), model.battery_.tables
    object.__setattr__(broken.battery_, "tables", tables._replace(steps=tables.steps[:, :, 1:]))
    save_model(broken, tmp_path)
    with pytest.raises(ModelError, match=r"battery\.steps has the wrong shape"):
        load_model(tmp_path)


@pytest.mark.parametrize("watts", [0, 20, -900, 900])
def test_a_battery_that_cannot_be_followed_has_no_tracker(rest, watts):
    battery, index = np.full(len(rest[0]), float(watts)), np.arange(len(rest[0]))
    assert BatteryTracker.learn(rest[0] + battery, battery, index, 60, Ratings()) is None


def test_nor_has_a_real_one_that_offsets_the_load(real):
    (series,) = load_power(discover(real / "battery/givenergy.csv").power)
    readings = series.mains, series.appliances["battery"], series.index
    assert BatteryTracker.learn(*readings, series.interval_s, Ratings()) is None


def test_the_benchmark_runs_in_short(real):
    (series,) = load_power(discover(real / "redd/full_rate/house_2_3s.csv.gz").power)
    case = battery_trials.Case(2, 0, STORAGE)
    outcome = battery_trials.trial(case, series.index, series.mains, "mains")
    assert np.mean([found for _, found, *_ in outcome.faults]) > 0.85
    assert len(outcome.false) <= 1
