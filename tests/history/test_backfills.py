"""Backfills that add to, repeat and correct a results folder."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest

from testkit.results import read
from tests.arrivals import (
    SITE,
    Reading,
    as_messages,
    assert_same_results,
    joint_backfill,
    of_series,
    on_change,
    write_file,
)
from tests.feeding import START, LivePower
from wattprint.data import Home, ReadOptions
from wattprint.data.simulator import Household, stick_charger
from wattprint.pipelines import backfill
from wattprint.schemas import InputError
from wattprint.schemas.site import Ratings, Site

DAY = 1440
UTC = ReadOptions(timezone="UTC")


@pytest.fixture(scope="module")
def plug(home):
    """Three days, in which a measured charger sticks across the third midnight."""
    stuck = stick_charger(home.power(3), 9)
    stuck = replace(stuck, index=stuck.index + 3 * 60)
    return of_series("plug", stuck, with_battery=True)


def mains_of(out, meter=None):
    """A table of each row's time, length and mains."""
    table = read(out, "power")
    table = table.filter(pc.field("meter") == meter) if meter else table
    keys = ["time", "interval_s", "filled"]
    return table.group_by(keys).aggregate([("watts", "sum")]).sort_by("time").to_pandas()


def meters_of(out):
    return sorted(set(read(out, "power")["meter"].to_pylist()))


def unnamed(readings):
    return [r._replace(meter="", battery=None) for r in readings]


def test_daily_files_one_by_one_give_the_joint_runs_rows_and_alerts(plug, tmp_path):
    for day in sorted({r.time // 86_400 for r in plug}):
        path = write_file([r for r in plug if r.time // 86_400 == day], tmp_path / f"{day}.csv")
        backfill(path, [], tmp_path / "out", site=SITE)
    assert_same_results(tmp_path / "out", joint_backfill(plug, [], tmp_path))
    assert read(tmp_path / "out", "alerts")["severity"].to_pylist() == ["critical"]


def test_a_day_read_again_changes_nothing_even_with_no_site_file(plug, disaggregator, tmp_path):
    out = joint_backfill(plug, disaggregator, tmp_path / "a")
    for part in plug[DAY : 2 * DAY], plug[-300:]:
        summary = backfill(write_file(part, tmp_path / "day.csv"), disaggregator, out)
        assert not any("withdrew" in note for note in summary.notes)
    assert_same_results(out, joint_backfill(plug, disaggregator, tmp_path / "b"))


def test_a_meter_that_was_listed_with_no_limits_stays_watched(disaggregator, tmp_path):
    readings, site = of_series("m", Household(9001).power(1)), Site(meters={"m": Ratings()})
    out = joint_backfill(readings, disaggregator, tmp_path, site)
    backfill(tmp_path / "joint.csv", disaggregator, out)
    assert json.loads((out / "meters.json").read_text())["batteries"]["m"]["watched"]


def test_corrected_readings_withdraw_an_alert_and_the_run_says_so(plug, disaggregator, tmp_path):
    out = joint_backfill(plug, disaggregator, tmp_path)
    corrected = [r._replace(battery=0) for r in plug[-DAY:]]
    summary = backfill(write_file(corrected, tmp_path / "fix.csv"), disaggregator, out)
    assert not list(out.glob("alerts/*/*"))
    assert sum(note.startswith("withdrew the") for note in summary.notes) == 1


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("names", [("history", "history (1)"), ("march/flat 1", "april/flat 1")])
def test_overlapping_exports_are_one_meter(plug, disaggregator, tmp_path, names, together):
    parts = unnamed(plug[: 2 * DAY]), unnamed(plug[2 * DAY - 120 :])
    paths = [
        write_file(part, tmp_path / f"{name}.csv") for name, part in zip(names, parts, strict=True)
    ]
    for data in [paths] if together else paths:
        summary = backfill(data, disaggregator, tmp_path / "out")
    assert len(meters_of(tmp_path / "out")) == 1
    assert len(mains_of(tmp_path / "out")) == len(plug)
    assert any("has the same readings as meter" in note for note in summary.notes)


def test_other_homes_over_the_same_time_stay_apart_with_no_note(disaggregator, tmp_path):
    paths = [write_file(of_series("", Home(k).power(1)), tmp_path / f"{k}.csv") for k in range(3)]
    notes = [
        note
        for data in (paths[:2], paths[2])
        for note in backfill(data, [], tmp_path / "out").notes
    ]
    assert meters_of(tmp_path / "out") == ["0", "1", "2"]
    assert not any("--meter" in note for note in notes)


def test_where_the_data_cannot_tell_the_note_names_an_option_that_mends_it(plug, tmp_path):
    out = tmp_path / "out"
    backfill(write_file(unnamed(plug[:DAY]), tmp_path / "mon.csv"), [], out)
    later = write_file(unnamed(plug[DAY : 2 * DAY]), tmp_path / "tue.csv")
    assert any("--meter 'mon'" in note for note in backfill(later, [], out).notes)
    for options in ReadOptions(meter="mon"), ReadOptions():
        backfill(later, [], out, options)
        assert (meters_of(out), len(mains_of(out))) == (["mon"], 2 * DAY)


def local_times(readings, path):
    rows = (f"{np.datetime64(int(r.time), 's')},{r.mains}\n" for r in readings)
    path.write_text("time,mains\n" + "".join(rows))
    return path


def test_a_file_read_again_in_its_right_zone_leaves_no_rows_at_the_wrong_times(plug, tmp_path):
    path, zone = local_times(plug[:DAY], tmp_path / "m.csv"), ReadOptions(timezone="Asia/Tokyo")
    for out, options in ("out", UTC), ("out", zone), ("right", zone):
        backfill(path, [], tmp_path / out, options)
    assert_same_results(tmp_path / "out", tmp_path / "right")


def test_a_new_export_to_the_same_path_keeps_the_earlier_days(plug, tmp_path):
    for part in plug[:DAY], plug[2 * DAY :]:
        backfill(local_times(part, tmp_path / "export.csv"), [], tmp_path / "out", UTC)
    assert len(mains_of(tmp_path / "out")) == 2 * DAY


def test_each_meter_keeps_its_own_interval(home, tmp_path):
    fast, slow = of_series("fast", home.power(1, 3)), of_series("slow", home.power(1, 900))
    backfill(write_file(fast + slow, tmp_path / "both.csv"), [], out := tmp_path / "out")
    assert mains_of(out, "fast")["interval_s"].tolist() == [60] * DAY
    assert mains_of(out, "slow")["interval_s"].tolist() == [900] * 96


def test_hourly_readings_in_india_stay_in_place(tmp_path):
    readings = [Reading("", 1_704_067_200 + 3600 * k, 100 + k) for k in range(72)]
    path = local_times(readings, tmp_path / "m.csv")
    backfill(path, [], tmp_path / "out", ReadOptions(timezone="Asia/Kolkata"))
    rows = mains_of(tmp_path / "out")
    times = rows["time"].dt.tz_convert("Asia/Kolkata")
    assert [(t.hour, t.minute) for t in times] == [(k % 24, 0) for k in range(72)]
    assert rows["watts_sum"].tolist() == pytest.approx([r.mains for r in readings])


@pytest.mark.parametrize("step_w", [20, 30])
def test_a_meter_that_reports_on_change_has_its_energy(home, disaggregator, tmp_path, step_w):
    fine = home.power(2, 5)
    readings = on_change(of_series("m", fine), step_w)
    held_ws = sum(a.mains * (b.time - a.time) for a, b in itertools.pairwise(readings))
    assert held_ws == pytest.approx(fine.mains.sum() * 5, rel=0.03)  # What the meter leaves out.
    LivePower(tmp_path / "live", disaggregator).send_each(as_messages(readings), 500).finish()
    for out in tmp_path / "live", joint_backfill(readings, disaggregator, tmp_path):
        rows = mains_of(out)
        assert rows["watts_sum"] @ rows["interval_s"] == pytest.approx(held_ws, rel=0.001)
        assert rows["filled"].any()


def test_readings_count_for_as_long_as_they_held(disaggregator, tmp_path):
    readings = [
        Reading("m", START + 60 * k + s, w) for k in range(90) for s, w in ((0, 3000), (5, 100))
    ]
    rows = mains_of(joint_backfill(readings, disaggregator, tmp_path))
    assert rows["watts_sum"].tolist() == pytest.approx([341.667] * 90, abs=1e-3)


def test_a_meter_too_coarse_for_the_model_is_all_other_and_noted(home, disaggregator, tmp_path):
    readings = of_series("m", home.power(1, 900))
    summary = backfill(write_file(readings, tmp_path / "m.csv"), disaggregator, tmp_path / "out")
    live = LivePower(tmp_path / "live", disaggregator).send(as_messages(readings)).finish()
    for out, notes in (tmp_path / "out", summary.notes), (tmp_path / "live", live.notes):
        assert read(out, "power")["appliance"].to_pylist() == ["other"] * 96
        assert sum("900 s apart, too coarse" in note for note in notes) == 1
        coarse = json.loads((out / "meters.json").read_text())["coarse"]
        assert coarse == {"m": {"interval_s": 900, "estimated": False}}


def test_a_backfill_finishes_the_rows_that_a_stopped_stream_held_back(
    plug, disaggregator, tmp_path
):
    LivePower(tmp_path / "out", disaggregator, SITE).send(as_messages(plug[:DAY])).commit()
    backfill(write_file(plug[2 * DAY :], tmp_path / "m.csv"), disaggregator, tmp_path / "out")
    joint = joint_backfill(plug[:DAY] + plug[2 * DAY :], disaggregator, tmp_path)
    assert_same_results(tmp_path / "out", joint)


def test_the_folder_says_which_batteries_are_watched_and_notices_silence(plug, tmp_path):
    stopped = [r._replace(meter="stopped") for r in plug[:DAY]]
    idle = [r._replace(meter="idle", battery=0) for r in plug]
    out = joint_backfill(plug + stopped + idle, [], tmp_path)
    backfill(
        write_file([r._replace(meter="new") for r in plug[-DAY:]], tmp_path / "new.csv"), [], out
    )
    batteries = json.loads((out / "meters.json").read_text())["batteries"]
    assert {meter: battery["reason"] for meter, battery in batteries.items()} == {
        "plug": "",
        "stopped": "readings stopped",
        "idle": "no charge seen",
        "new": "no limits",
    }
    assert pd.Timestamp(batteries["stopped"]["until"]).timestamp() == stopped[-1].time + 60
    (notice,) = read(out, "alerts").filter(pc.field("meter") == "stopped").to_pylist()
    assert (notice["hazard"], notice["severity"]) == ("silent", "notice")


def test_a_pandas_series_gives_the_rows_of_its_file(home, disaggregator, tmp_path):
    readings = of_series("flat", home.power(1, 6))
    times = pd.to_datetime([r.time for r in readings], unit="s", utc=True)
    series = pd.Series([r.mains for r in readings], times.tz_convert("Europe/Berlin"))
    backfill(series, disaggregator, tmp_path / "out", ReadOptions(meter="flat"))
    assert_same_results(tmp_path / "out", joint_backfill(readings, disaggregator, tmp_path))
    assert not list((tmp_path / "out").glob("*.parquet"))
    with pytest.raises(InputError, match="DatetimeIndex"):
        backfill(series.reset_index(drop=True), disaggregator, tmp_path / "out")


def test_a_shorter_or_later_export_of_the_same_readings_removes_nothing(plug, tmp_path):
    for part in plug, plug[:DAY], plug[3 : 2 * DAY]:
        backfill(write_file(part, tmp_path / "export.csv"), [], tmp_path / "out", site=SITE)
    assert_same_results(tmp_path / "out", joint_backfill(plug, [], tmp_path))


@pytest.mark.parametrize("change", ["grown", "cut", "moved", "on and off"])
def test_a_file_whose_clock_is_corrected_is_known_again(plug, tmp_path, change):
    wrong = right = (
        plug[:45]
        if change != "on and off"
        else [r._replace(mains=r.time // 3000 % 2 * 90) for r in plug[:400]]
    )
    right = {"grown": plug[:90], "cut": right[3:]}.get(change, right)
    path, out = local_times(wrong, tmp_path / "m.csv"), tmp_path / "out"
    backfill(path, [], out, UTC)
    if change == "moved":
        (tmp_path / "kept").mkdir()
        path = path.rename(tmp_path / "kept/m.csv")
    summary = backfill(local_times(right, path), [], out, ReadOptions(timezone="-01:00"))
    assert [t.timestamp() for t in mains_of(out)["time"]] == [r.time + 3600 for r in right]
    assert any("was read before with other times" in note for note in summary.notes)


def test_a_coarser_export_of_a_known_meter_gets_the_note(home, tmp_path):
    fine = home.power(2)
    means = fine.mains.reshape(-1, 15).mean(axis=1).round(1)
    coarse = [Reading("", 60 * int(k), w) for k, w in zip(fine.index[::15], means, strict=True)]
    backfill(write_file(of_series("", fine), tmp_path / "fine.csv"), [], tmp_path / "out")
    summary = backfill(write_file(coarse, tmp_path / "coarse.csv"), [], tmp_path / "out")
    assert any("--meter 'fine'" in note for note in summary.notes)


def test_a_plug_that_reports_on_change_has_its_alerts(plug, tmp_path):
    flat = [r._replace(mains=None, battery=round(r.battery, -2)) for r in plug]
    changes = (
        flat[:1] + [b for a, b in itertools.pairwise(flat) if a.battery != b.battery] + flat[-1:]
    )
    found, polled = (
        read(joint_backfill(r, [], tmp_path / str(len(r))), "alerts") for r in (changes, flat)
    )
    assert found["severity"] == polled["severity"]


def test_a_wrong_clock_once_corrected_makes_no_other_battery_silent(plug, tmp_path):
    out, path = joint_backfill(plug[:DAY], [], tmp_path), tmp_path / "other.csv"
    for shift_s in 90 * 86_400, 0:
        backfill(
            write_file([r._replace(time=r.time + shift_s) for r in unnamed(plug[5:300])], path),
            [],
            out,
            ReadOptions(meter="other"),
        )
        assert bool(list(out.glob("alerts/*/*"))) == bool(shift_s)


def test_a_message_does_not_undo_a_backfills_later_correction(plug, disaggregator, tmp_path):
    wrong = [r._replace(mains=r.mains * 3) for r in plug[:200]]
    live = LivePower(tmp_path / "out", disaggregator, SITE).send(as_messages(wrong))
    backfill(write_file(plug[:200], tmp_path / "fix.csv"), disaggregator, tmp_path / "out")
    live.send(as_messages(plug[200:300])).finish()
    assert_same_results(tmp_path / "out", joint_backfill(plug[:300], disaggregator, tmp_path))
