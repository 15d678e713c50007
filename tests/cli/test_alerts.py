"""Alerts through the commands."""

import json

import numpy as np
import pytest

from testkit.results import assert_same_rows, read
from tests.cli.test_commands import wattprint
from wattprint.data.simulator import stick_charger, write_power


@pytest.fixture
def site(tmp_path):
    (path := tmp_path / "site.toml").write_text(
        "[battery]\ncapacity_wh = 1500\nmax_charge_w = 500\n"
        '[meters."bike"]\ncapacity_wh = 500\nmax_charge_w = 200\nmax_discharge_w = 0\n'
    )
    return path


def write_bike(path, watts, first=0):
    rows = [f"{1_704_067_200 + 60 * (first + k)};{w}" for k, w in enumerate(watts)]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["Time;Battery", *rows]))
    return path


def test_from_mains_with_the_limits_given_in_training(home, site, tmp_path):
    series, out = home.power(4), tmp_path / "out"
    write_power(series.take(slice(2880)), tmp_path / "train.csv")
    write_power(stick_charger(series.take(slice(2880, None)), 5), tmp_path / "m.csv", False)
    train = "train", tmp_path / "train.csv", "--method=co", "--out", tmp_path / "model"
    run = "backfill", tmp_path / "m.csv", "--model", tmp_path / "model", "--out", out

    assert "alerts need --site" in wattprint(*train).stderr
    assert "meter m was not checked" in wattprint(*run).stderr
    assert "from mains alone" in wattprint(*train, "--site", site).stdout
    assert "1 followed through mains; 1 alert (1 warning)" in wattprint(*run).stdout
    (alert,) = read(out, "alerts").to_pylist()
    assert (alert["hazard"], alert["limit"], alert["measured"]) == ("overcharge", 1875, False)
    assert len(json.loads(alert["evidence"])["mains"]) == 720


def test_a_battery_alone_needs_no_model_and_a_rerun_replaces_its_alerts(site, tmp_path):
    data, out = write_bike(tmp_path / "bike.csv", [0] * 1430 + [350] * 15), tmp_path / "out"
    result = wattprint("backfill", data, "--site", site, "--out", out)
    assert "critical, bike: Since 2024-01-01 23:50 UTC" in result.stdout
    wattprint("backfill", data, "--site", site, "--out", out)
    assert (len(read(out, "alerts")), len(read(out, "battery"))) == (1, 1445)
    assert wattprint("report", out).exit_code == 0

    site.write_text("[battery]\nmax_charge_w = 400\n[meters.typo]")
    result = wattprint("backfill", data, "--site", site, "--out", out)
    assert "0 alerts" in result.stdout
    assert "site file's meter typo" in result.stderr
    assert not list(out.glob("alerts/*/*.parquet"))


def test_files_may_cut_a_charge_anywhere(site, tmp_path):
    watts = np.r_[np.zeros(1300), np.full(400, 190)]
    wattprint(
        "backfill",
        write_bike(tmp_path / "bike.csv", watts),
        "--site",
        site,
        "--out",
        tmp_path / "a",
    )
    for k, rows in enumerate(np.array_split(np.random.default_rng(0).permutation(1700), 3)):
        lines = [f"bike,{1_704_067_200 + 60 * row},{watts[row]}" for row in rows]
        (tmp_path / f"part{k}.csv").write_text("\n".join(["meter,time,battery", *lines]))
    wattprint("backfill", tmp_path / "part*.csv", "--site", site, "--out", tmp_path / "b")
    assert_same_rows(tmp_path / "a", tmp_path / "b", ["alerts", "battery"])
    assert read(tmp_path / "b", "alerts")["severity"].to_pylist() == ["critical"]


def test_a_measured_battery_is_watched_and_replaces_its_estimate(home, folders, site, tmp_path):
    series = stick_charger(home.power(1), 5)
    for name in ("with", "without"):
        write_power(series, tmp_path / name / "m.csv", appliances=name == "with")
        arguments = "--model", folders["power"], "--site", site, "--out", tmp_path / f"{name}.out"
        wattprint("backfill", tmp_path / name, *arguments)
        assert set(read(arguments[-1], "alerts")["measured"].to_pylist()) == {name == "with"}
    measured, estimated = (
        read(tmp_path / name, "power").to_pandas().pivot(index="time", columns="appliance")["watts"]
        for name in ("with.out", "without.out")
    )
    assert measured.pop("battery").tolist() == pytest.approx(series.appliances["battery"], abs=0.01)
    assert measured.drop(columns="other").equals(estimated.drop(columns=["other", "battery"]))


def test_a_row_needs_mains_or_the_battery(folders, tmp_path):
    (tmp_path / "m.csv").write_text(
        "time,mains,battery\n0,1,2\n60,,3\n120,4,\n180,,\n240,x,5\n300,6,y\n360,z,\n"
    )
    wattprint(
        "backfill",
        tmp_path / "m.csv",
        "--model",
        folders["power"],
        "--out",
        (out := tmp_path / "o"),
    )
    assert read(out, "battery")["watts"].to_pylist() == [2, 3, 5]
    assert read(out, "power")["filled"].to_pylist().count(False) == 3 * 9
    rejects = {row["place"]: row["reason"][:16] for row in read(out, "rejects").to_pylist()}
    assert rejects == {
        "line 5": "mains has no val",
        "line 6": "mains is not a n",
        "line 7": "battery is not a",
        "line 8": "mains is not a n",
    }


def test_what_cannot_work_is_said(folders, site, tmp_path):
    data = write_bike(tmp_path / "bike.csv", [1, 2])
    assert "no column of mains" in wattprint("train", data, "--out", tmp_path / "m").stderr
    site.write_text("[battery]\ncapacity = 3")
    result = wattprint("backfill", data, "--site", site, "--out", tmp_path / "out")
    assert (result.exit_code, "'capacity', which is none of" in result.stderr) == (1, True)
    assert not (tmp_path / "out").exists()


def test_a_run_with_no_site_file_erases_no_alert(site, tmp_path):
    data, out = write_bike(tmp_path / "bike.csv", [5000] * 30), tmp_path / "out"
    wattprint("backfill", data, "--site", site, "--out", out)
    before = read(out, "alerts")
    assert f"{len(before)} alerts" in wattprint("backfill", data, "--out", out).stdout
    assert "was not checked" in wattprint("backfill", data, "--out", tmp_path / "new").stderr
    assert read(out, "alerts") == before


def test_a_battery_with_the_wrong_sign_gets_a_note(site, tmp_path):
    data = write_bike(tmp_path / "bike.csv", [-300] * 600)
    result = wattprint("backfill", data, "--site", site, "--out", tmp_path / "out")
    assert "no charge was seen" in result.stderr
