"""The commands with no model, and with no sub-meters."""

import json

import numpy as np
import pyarrow.compute as pc
import pytest

from testkit.results import read
from tests.cli.test_commands import wattprint
from tests.models.test_starter import FRIDGE, MINUTE, PUMP, noisy
from wattprint.data.simulator import write_power
from wattprint.schemas import PowerSeries

FIRST = 28_401_120


def write(path, mains, minutes=1, **appliances):
    def means(watts):
        return watts.reshape(-1, minutes).mean(axis=1)

    index = (FIRST + MINUTE[: len(mains) : minutes]) // minutes
    columns = {name: means(watts) for name, watts in appliances.items()}
    write_power(PowerSeries("m", 60 * minutes, index, means(mains), columns), path)
    return path


def energy_kwh(out, meter):
    rows = read(out, "power").group_by(["meter", "appliance"]).aggregate([("watts", "sum")])
    of_meter = [row for row in rows.to_pylist() if row["meter"] == meter]
    return {row["appliance"]: row["watts_sum"] / 60_000 for row in of_meter}


def test_mains_alone_gives_appliances_and_their_trust(folders, tmp_path):
    mains, out = noisy(70 + FRIDGE)[:1440], tmp_path / "out"
    data = [write(tmp_path / "a.csv", mains), write(tmp_path / "b.csv", mains + 1)]
    (site := tmp_path / "site.toml").write_text(
        '[meters.b]\nappliances = ["oven"]\n[meters.c]\nappliances = []'
    )
    result = wattprint("backfill", *data, "--site", site, "--out", out)
    assert "real homes" in result.stdout
    assert "meter c, which the data lacks" in result.stderr
    assert sum(energy_kwh(out, "a").values()) == pytest.approx(mains.sum() / 60_000, 1e-4)
    assert energy_kwh(out, "a")["fridge"] == pytest.approx(FRIDGE[:1440].sum() / 60_000, 0.2)
    assert energy_kwh(out, "b")["fridge"] == 0

    result = wattprint(
        "backfill", data[0], "--model", folders["power"], "--site", site, "--out", out
    )
    assert "appliances and loads were not used" in result.stderr
    groups = json.loads((out / "trust.json").read_text())["groups"]
    (group,) = (group for group in groups if group["meters"] == ["b"])
    assert [entry["appliance"] for entry in group["appliances"]] == ["oven", "always_on"]


def test_training_on_mains_lists_a_load_which_the_site_file_then_names(tmp_path):
    data, model = write(tmp_path / "m.csv", noisy(70 + FRIDGE + PUMP)), tmp_path / "model"
    said = wattprint("train", data, "--out", model).stdout
    assert "08:00-09:00" in said
    snippet = said[said.index("[loads.") : said.index("Saved starter")]
    (site := tmp_path / "site.toml").write_text(snippet.replace("my_name", "pump"))
    wattprint("backfill", data, "--model", model, "--site", site, "--out", tmp_path / "out")
    found = energy_kwh(tmp_path / "out", "m")
    assert set(found) == {"fridge", "pump", "always_on", "other"}
    assert found["pump"] == pytest.approx(PUMP.sum() / 60_000, 0.03)


def test_bursts_of_readings_do_not_hide_that_a_meter_is_coarse(tmp_path):
    seconds = np.r_[0:86_400:300, 40_001:43_000:3]
    rows = "".join(f"{60 * FIRST + second},100\n" for second in np.sort(seconds))
    (tmp_path / "m.csv").write_text("time,mains\n" + rows)
    assert "24.0 hours" in wattprint("backfill", tmp_path / "m.csv", "--out", tmp_path).stdout


def test_hourly_readings_give_the_always_on_load_and_a_battery_is_still_watched(tmp_path):
    battery = 900.0 * (MINUTE % 1440 < 240)
    data = write(tmp_path / "m.csv", 200 + battery, 60, battery=battery)
    (site := tmp_path / "site.toml").write_text("[battery]\nmax_charge_w = 400")
    result = wattprint("backfill", data, "--site", site, "--out", tmp_path / "out")
    assert "60 minutes apart can show only always_on" in result.stderr
    rows = read(tmp_path / "out", "power")
    assert set(rows["appliance"].to_pylist()) == {"always_on", "battery", "other"}
    assert np.median(rows.filter(pc.field("appliance") == "always_on")["watts"]) == 200
    assert "fast_charge" in read(tmp_path / "out", "alerts")["hazard"].to_pylist()


def test_it_is_compared_with_a_trained_method_on_the_appliances_that_both_give(tmp_path):
    data = write(tmp_path / "m.csv", noisy(70 + FRIDGE + PUMP), pump=PUMP, Fridge=FRIDGE)
    lines = wattprint("evaluate", data, "--method", "starter", "co").stdout.splitlines()
    rows = {name: cells for name, *cells in map(str.split, lines[4:7])}
    assert rows["pump"][::2] == ["-", f"{PUMP[-1440:].mean():.1f}"]
    assert rows["mean"] == rows["Fridge"]
