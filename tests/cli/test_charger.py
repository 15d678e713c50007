"""From mains alone to a charger's ownership, rows and alerts, through the pipeline."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from testkit.results import read
from tests.arrivals import SITE, Reading, as_messages, assert_same_results, joint_backfill
from tests.cli.test_commands import wattprint
from tests.feeding import LivePower
from wattprint.data import Home
from wattprint.data.simulator import stick_charger, write_power
from wattprint.data.simulator.chargers import EbikeCharger
from wattprint.models import Starter
from wattprint.models.hazards.overlong import overlong_watts
from wattprint.models.hazards.tracker import BatteryTracker
from wattprint.schemas.site import Ratings

BIKE, DAY = EbikeCharger(220, "lithium", seed=900_001), 1440


def with_charger(series, watts):
    return replace(series, mains=series.mains - series.appliances["battery"] + watts)


def test_train_finds_it_and_the_rows_agree_with_the_alert(tmp_path):
    home, stuck = Home(5).power(12), np.zeros(2 * DAY)
    stuck[1300:2000] = np.minimum(np.linspace(195, 300, 700), 220)
    series = with_charger(home, np.r_[BIKE.power(10, 6)[0], stuck])
    write_power(series.take(slice(10 * DAY)), tmp_path / "early.csv", appliances=False)
    write_power(series.take(slice(10 * DAY, None)), tmp_path / "late.csv", appliances=False)
    model, out = tmp_path / "model", tmp_path / "out"
    assert wattprint("train", tmp_path / "early.csv", "--out", model).exit_code == 0
    result = wattprint("backfill", tmp_path / "late.csv", "--model", model, "--out", out)
    assert "fire service" in " ".join(result.stdout.split())

    is_charger = pc.field("appliance") == "ebike_charger"
    (owned,) = pq.read_table(out / "ownership").filter(is_charger).to_pylist()
    assert owned["probability"] > 0.9
    (alert,) = read(out, "alerts").to_pylist()
    rows_wh = pc.sum(read(out, "power").filter(is_charger)["watts"]).as_py() / 60
    assert alert["hazard"] == "no_taper"
    assert [alert["total_wh"], rows_wh] == pytest.approx([stuck.sum() / 60] * 2, rel=0.1)


def test_a_stream_with_late_messages_ends_as_a_backfill(tmp_path):
    stuck = np.zeros(2 * DAY)
    stuck[1300:2000] = np.minimum(np.linspace(195, 300, 700), 220)
    series = with_charger(Home(5).power(12), np.r_[BIKE.power(10, 6)[0], stuck])
    model = Starter().fit(series.mains[: 10 * DAY], index=series.index[: 10 * DAY]).at(SITE)
    times_s, mains = (60 * series.index[10 * DAY :]).tolist(), series.mains[10 * DAY :].tolist()
    readings = [Reading("flat", *pair) for pair in zip(times_s, mains, strict=True)]
    live, parts = LivePower(tmp_path / "out", model, SITE), range(0, 2 * DAY, 180)
    for first in [*parts[:8], *parts[9:], parts[8]]:
        live.send(as_messages(readings[first : first + 180]))
    live.finish()
    assert_same_results(tmp_path / "out", joint_backfill(readings, model, tmp_path))
    assert len(read(tmp_path / "out", "alerts")) == 1


def test_a_building_that_forbids_charging_needs_no_training(tmp_path):
    watts, (charge, *_) = BIKE.power(7, 3, take=2)
    flat = with_charger(Home(5).power(21).take(slice(14 * DAY, None)), watts)
    write_power(flat.take(slice(3 * DAY)), tmp_path / "flat.csv", appliances=False)
    (site := tmp_path / "site.toml").write_text("charging_allowed = false")
    wattprint("backfill", tmp_path / "flat.csv", "--site", site, "--out", tmp_path / "out")
    (alert,) = read(tmp_path / "out", "alerts").to_pylist()
    assert alert["hazard"] == "forbidden_charge"
    assert alert["total_wh"] == pytest.approx(charge.watts.sum() / 60, rel=0.2)
    wattprint("backfill", tmp_path / "flat.csv", "--out", tmp_path / "out")
    assert read(tmp_path / "out", "alerts").to_pylist() == [alert]


def test_the_rest_of_a_trained_batterys_stuck_charge_is_its_own():
    series = Home().power(9)
    early, late = series.take(slice(7 * DAY)), stick_charger(series.take(slice(7 * DAY, None)), 6)
    battery = early.appliances["battery"]
    tracker = BatteryTracker.learn(early.mains, battery, early.index, 60, Ratings())
    rows, truth = np.arange(2 * DAY), late.appliances["battery"]
    watts = overlong_watts(tracker, late.mains, late.index, rows)
    last_hours = np.flatnonzero(truth > 0)[-220:-5]
    np.testing.assert_allclose(watts[last_hours], truth[last_hours], rtol=0.1)
    assert not watts[truth <= 0][: -DAY // 2].any()
    for row in last_hours[::40]:  # A stream gives each row only its context.
        near = slice(row - 25 * 60, row + 61)
        assert (
            overlong_watts(tracker, late.mains[near], late.index[near], np.r_[1500]) == watts[row]
        )
