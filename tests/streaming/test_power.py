"""When a live meter's rows and alerts come, and that they end as a backfill's."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from testkit.results import read
from tests.arrivals import (
    SITE,
    Reading,
    as_messages,
    assert_same_results,
    joint_backfill,
    of_series,
)
from tests.feeding import START, LivePower, minutes, reading
from wattprint.data.simulator import stick_charger
from wattprint.evaluation import fit_disaggregator
from wattprint.models import Starter, StepNet
from wattprint.streaming.cache import CellCache


@pytest.fixture
def live(disaggregator, tmp_path):
    return LivePower(tmp_path / "live", disaggregator, SITE)


@pytest.fixture(scope="module")
def stuck(home):
    return stick_charger(home.power(2), 9)


def test_a_row_is_given_once_when_its_context_and_the_lateness_have_passed(live, disaggregator):
    live.send_each(minutes(0, 100))
    assert live.given_minutes() == list(range(100 - 1 - disaggregator.context.after - 10 - 1))


def test_with_no_look_ahead_a_row_waits_only_for_its_interval_to_end(home, tmp_path):
    model = fit_disaggregator(StepNet(look_ahead_s=0, remixes=1, steps=20), [home.power(1)])
    live = LivePower(tmp_path, model, lateness_s=0).send_each(minutes(0, 200))
    assert live.given_minutes() == list(range(199))


@pytest.mark.parametrize(("mains_s", "battery_s"), [(20, 0), (900, 0), (60, 900), (900, 60)])
def test_meters_in_real_time_need_no_repairs(home, live, mains_s, battery_s):
    fine, start_s = home.power(2, 20), 0
    for row in range(3600, 5400, min(mains_s, battery_s or mains_s) // 20):
        time_s = int(fine.time_ns[row]) // 10**9
        battery = fine.appliances["battery"][row] if battery_s and not time_s % battery_s else None
        mains = None if time_s % mains_s else fine.mains[row]
        live.wait(time_s - (start_s or time_s)).send(
            as_messages([Reading("m", time_s, mains, battery)])
        )
        start_s = time_s
    assert live.repairs <= 4
    assert len(live.given) < len(set(live.given)) + 10


def shifted(readings, seconds):
    return [r._replace(time=r.time + seconds) for r in readings]


ARRIVALS = {
    "an hour's backlog after 20 live minutes": lambda r, k: (
        r[:k] + r[k + 60 : k + 80] + r[k : k + 60] + r[k + 80 :]
    ),
    "a backlog, newest first": lambda r, k: r[:k] + r[k : k + 240][::-1] + r[k + 240 :],
    "a clock an hour ahead": lambda r, k: (
        r[: k - 99] + shifted(r[k - 99 : k - 50], 3600) + r[k - 50 :]
    ),
    "a clock a day ahead": lambda r, k: (
        r[: k - 99] + shifted(r[k - 99 : k - 50], 86_400) + r[k - 50 :]
    ),
    "two reboots to 1970": lambda r, k: [
        *r[: k - 300],
        *shifted(r[k - 300 : k - 270], -r[k - 300].time),
        *r[k - 270 : k - 99],
        *shifted(r[k - 99 : k - 50], -r[k - 99].time),
        *r[k - 50 :],
    ],
}


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_backlogs_and_bad_clocks_give_the_backfills_rows_and_alerts(
    live, disaggregator, stuck, tmp_path, arrival
):
    """The charger's fault first shows in the hour from reading ``k`` on."""
    readings = of_series("plug", stuck, with_battery=True)
    first_alert = read(joint_backfill(readings, disaggregator, tmp_path / "clean"), "alerts")[
        "time"
    ][0]
    k = int(np.searchsorted(stuck.time_ns, first_alert.value * 1000)) - 30
    sent = ARRIVALS[arrival](readings, k)
    live.send(as_messages(sent[: k - 400])).send_each(as_messages(sent[k - 400 :]), 4)
    assert "warning" in [alert.severity for alert in live.alerts]
    assert not live.finish().rejects
    assert_same_results(tmp_path / "live", joint_backfill(sent, disaggregator, tmp_path))


@pytest.mark.parametrize("spacing", [2, 5, 15, 60])
def test_slow_meters_get_rows_of_their_own_length(home, tmp_path, spacing):
    readings, model = of_series("m", home.power(2, 60 * spacing)), Starter.shipped().at(SITE)
    live = LivePower(tmp_path / "live", model).send_each(as_messages(readings), 3).finish()
    assert not live.rejects
    assert set(read(tmp_path / "live", "power")["interval_s"].to_pylist()) == {60 * spacing}
    assert_same_results(tmp_path / "live", joint_backfill(readings, model, tmp_path))


def test_an_alert_waits_for_the_lateness_and_not_the_look_ahead(
    live, disaggregator, stuck, tmp_path
):
    readings = of_series("m", stuck)
    alert = read(joint_backfill(readings, disaggregator, tmp_path), "alerts")["time"][0]
    last = int(np.searchsorted(stuck.time_ns, alert.value * 1000))
    assert not live.send_each(as_messages(readings[: last + 9]), 50).alerts
    assert len(live.send_each(as_messages(readings[last + 9 : last + 12])).alerts) == 1


@pytest.mark.parametrize("every_s", [1, 10, 30])
def test_a_measured_batterys_alert_comes_with_the_first_reading_after_its_evidence(live, every_s):
    for time_s in range(START + 1, START + 600, every_s):
        if live.send(as_messages([Reading("m", time_s, 1000, 900)])).alerts:
            break
    assert 0 <= time_s - live.alerts[0].time_ns / 1e9 <= every_s
    assert live.repairs <= 1


def test_a_battery_that_falls_silent_still_has_its_alert_while_mains_goes_on(live):
    readings = [Reading("m", START + 60 * k, 1000, 900 * (k > 30)) for k in range(36)]
    assert not live.send(as_messages(readings)).alerts
    for k in range(36, 41):
        live.wait(60).send(minutes(k, k + 1))
    assert [alert.hazard for alert in live.alerts] == ["fast_charge"]


def test_a_silent_meter_gives_its_tail_but_not_while_the_job_is_down(live):
    assert not live.send(minutes(0, 20)).send(seconds=86_400).given
    assert live.wait(400).given_minutes() == list(range(20))


def test_a_meter_that_is_gone_leaves_memory_and_may_come_back(live, disaggregator, tmp_path):
    readings = [Reading("m", START + 60 * k, k % 50 * 30) for k in range(300)]
    live.send(as_messages(readings[:200])).wait(300).commit()
    live.power.now_s += 86_400
    assert not live.wait(20).power.meters
    live.send(as_messages(readings[200:])).finish()
    assert_same_results(tmp_path / "live", joint_backfill(readings, disaggregator, tmp_path))


def test_a_meter_that_uploads_now_and_then_is_not_silent(live):
    for wall in range(0, 15_000, 300):
        run = [START + time for time in range(wall - 300, wall, 60)]
        live.send([(b"m", reading(run, [100] * 5))]).wait(300)
    assert len(live.given) == len(set(live.given)) + 5 > 200


def test_the_model_and_its_interval_may_change_between_runs(live, home, tmp_path):
    readings = of_series("m", home.power(1))
    live.send(as_messages(readings[:600])).model = model = Starter.shipped(300)
    live.restart().send(as_messages(readings[600:])).finish()
    rows = read(tmp_path / "live", "power").group_by(["time", "interval_s"]).aggregate([])
    assert set(rows["interval_s"].to_pylist()) == {60, model.interval_s}
    assert abs(sum(rows["interval_s"].to_pylist()) - 86_400) < 300


def test_an_error_code_is_rejected_and_a_factorys_load_is_not(live):
    home = [Reading("home", START + 60 * k, 65_535 if k == 30 else 300 + k) for k in range(60)]
    works = [Reading("works", START + 60 * k, (20e3 if k < 30 else 450e3) + k) for k in range(60)]
    live.send_each(as_messages(home + works)).finish()
    assert [(r.source, "error code" in r.reason) for r in live.rejects] == [("meter home", True)]
    totals = read(live.out, "power").group_by(["meter", "time"]).aggregate([("watts", "sum")])
    assert sorted(totals["watts_sum"].to_pylist())[59:61] == pytest.approx([359, 20_000])


def test_kilowatts_sent_as_watts_are_named_once(live, caplog):
    readings = [Reading("m", START + 60 * k, 0.2 + k % 7 / 10) for k in range(300)]
    with caplog.at_level(logging.WARNING):
        live.send_each(as_messages(readings), 10)
    assert ["is it in kW" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("step_s", [20, 0], ids=["steady", "stopped clock"])
def test_a_meters_state_stays_small(live, step_s):
    keyed = [(b"m", reading(START + step_s * k, 100 + k % 9)) for k in range(15_000)]
    for first in range(0, len(keyed), 200):
        live.send(keyed[first : first + 200], seconds=1)
    assert sum(map(len, live.commit().power.save())) < (12_000 if step_s else 160_000)
    assert {"clock stopped" in reject.reason for reject in live.rejects} == {True} - {bool(step_s)}


def test_a_saved_cache_keeps_all_times_and_the_values_that_count(live, stuck):
    live.send(as_messages(of_series("m", replace(stuck), np.r_[:300, 310:1000])))
    cache = live.power.meters["m"].mains.cache
    cells, again = cache.cells, CellCache.unpack(*cache.pack()).cells
    counts = (cells["number"] >= cache.exact_from) | np.isin(np.arange(len(cells)), [299, 300])
    assert np.array_equal(again["number"], cells["number"])
    assert np.array_equal(again[counts], cells[counts])
    assert 0 < counts.sum() < len(cells) / 2
