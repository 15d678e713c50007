"""Following a meter's measured battery and its mains together, and who is watched."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattprint.data import Home
from wattprint.data.simulator import Battery
from wattprint.models.hazards import BatteryTracker, Watch, Watcher, silence_notice
from wattprint.schemas.alerts import BatteryStatus, latest_versions
from wattprint.schemas.site import Ratings, Site

DAY, MINUTE_NS = 1440, 60_000_000_000
START = 28_401_120  # 2024-01-01, in minutes
STORAGE = Battery(8000, 3000, 3000, seed=4)
SITE = Site(STORAGE.ratings)
NOTHING = np.empty(0, np.int64), np.empty(0)


@pytest.fixture(scope="module")
def rest():
    """Two weeks of a home's mains without its own battery."""
    series = Home(5).power(14)
    return series.mains - series.appliances["battery"]


@pytest.fixture(scope="module")
def tracker(rest):
    watts = STORAGE.power(len(rest))
    return BatteryTracker.learn(rest + watts, watts, np.arange(len(rest)), 60, Ratings())


def readings(watts, first=START):
    return first + np.arange(len(watts)), watts


def between(series, start, stop):
    rows = slice(*np.searchsorted(series[0], [start, stop]))
    return series[0][rows], series[1][rows]


def in_order(alerts):
    return sorted(alerts, key=lambda alert: alert.time_ns)


def with_gaps(rng, watts, gaps):
    present = rng.random(len(watts)) > 0.02
    for start in rng.integers(len(watts), size=gaps):
        present[start : start + rng.choice([10, 80, 91, 700, DAY, DAY + 1, 2 * DAY])] = False
    return np.flatnonzero(present) + START, watts[present]


@given(st.integers(0, 10_000), st.sampled_from(STORAGE.hazards[:-1]), st.booleans())
def test_any_cut_gives_the_same_alerts_and_the_same_watch(rest, tracker, seed, hazard, rated):
    rng = np.random.default_rng(seed)
    parts = [STORAGE.faulty(hazard, 2, after, seed + after)[0] for after in (0, 2 * DAY, DAY)]
    watts = np.concatenate(parts)[: len(rest)]
    battery, mains = with_gaps(rng, watts, 12), with_gaps(rng, watts + rest[: len(watts)], 4)
    watcher, whole = Watcher(tracker, SITE if rated else Site()), Watch()
    expected = watcher.follow("m", whole, battery, mains)

    live = rng.integers(len(watts)) + np.arange(300)
    cuts = np.unique([0, len(watts), *rng.integers(len(watts), size=rng.choice([3, 200])), *live])
    watch, found = Watch(), []
    for stretch in zip(cuts[:-1] + START, cuts[1:] + START, strict=True):
        found += watcher.follow("m", watch, between(battery, *stretch), between(mains, *stretch))
        watch = msgspec.msgpack.decode(msgspec.msgpack.encode(watch), type=Watch)
    assert in_order(latest_versions(found)) == in_order(expected)
    assert watch == whole
    assert len(msgspec.msgpack.encode(watch)) < 12_000


def test_mains_takes_over_90_minutes_after_the_last_measured_reading(rest, tracker):
    watcher, watch, watts = Watcher(tracker, SITE), Watch(), STORAGE.power(DAY)
    mains = readings(rest[: 2 * DAY])
    watcher.follow("m", watch, readings(watts), between(mains, START, START + DAY + 89))
    assert watcher.status("m", watch) == BatteryStatus("m", True, (START + DAY) * MINUTE_NS)
    watcher.follow("m", watch, NOTHING, between(mains, START + DAY + 89, START + DAY + 90))
    assert watcher.status("m", watch) == BatteryStatus("m", False, (START + DAY + 90) * MINUTE_NS)


@pytest.mark.parametrize("measured", [True, False])
@pytest.mark.parametrize(("gap", "notices"), [(DAY, 0), (DAY + 1, 1), (366 * DAY, 0)])
def test_a_watched_battery_that_falls_silent_gets_a_notice(rest, tracker, measured, gap, notices):
    watcher, watch, watts = Watcher(tracker, SITE), Watch(), STORAGE.power(DAY)

    def follow(first):
        if measured:
            return list(watcher.follow_battery("m", watch, *readings(watts, first)))
        return list(watcher.follow_mains("m", watch, *readings(rest[:DAY] + watts, first)))

    assert follow(START) == []
    notice = silence_notice(watcher.status("m", watch))
    assert follow(START + DAY + gap) == [notice] * notices
    assert (notice.hazard, notice.severity, notice.measured) == ("silent", "notice", measured)
    assert (notice.since_ns, notice.time_ns) == tuple((START + k * DAY) * MINUTE_NS for k in (1, 2))


@pytest.mark.parametrize(
    ("site", "scale", "reason"), [(Site(), 1, "no limits"), (SITE, 0, "no charge seen")]
)
def test_a_battery_that_is_not_watched_says_why_and_gets_no_notice(site, scale, reason):
    watcher, watch, watts = Watcher(None, site), Watch(), scale * STORAGE.power(DAY)
    assert watcher.follow("m", watch, readings(watts), NOTHING) == []
    status = watcher.status("m", watch)
    assert (status.reason, status.watched) == (reason, False)
    assert watcher.follow("m", watch, readings(watts[:9], START + 5 * DAY), NOTHING) == []


def test_a_meter_with_no_sign_of_a_battery_has_no_status():
    watcher = Watcher(None, Site(meters={"shed": STORAGE.ratings}))
    assert watcher.status("flat", Watch()) is None
    assert watcher.status("shed", Watch()) == BatteryStatus("shed", False, 0, "no charge seen")


def test_the_fingerprint_changes_with_all_that_decides_a_meters_alerts(tracker):
    site = Site(meters={"rated": STORAGE.ratings, "declared": Ratings()})
    watchers = Watcher(None, site), Watcher(tracker, site)
    assert len({w.fingerprint(m) for w in watchers for m in (*site.meters, "other")}) == 6
    loaded = BatteryTracker.of(tracker.arrays(), 60)
    assert Watcher(loaded).fingerprint("any") == watchers[1].fingerprint("other")
