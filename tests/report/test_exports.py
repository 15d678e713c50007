"""From a meter's file to the page, in both browsers."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from testkit.results import read
from tests.report.pages import open_meter, rows, tile, tip_rows, value
from wattprint.cli.app import app
from wattprint.data import ReadOptions
from wattprint.pipelines import backfill

FIRST = datetime(2026, 3, 4, 15)
MINUTES = np.arange(1200)
HEAT_PUMP_W = 3000.0 * (MINUTES % 90 < 50)
FRIDGE_W = 120.0 * (MINUTES % 45 < 18)


def write(path, header, *columns, first=0):
    lines = [
        ",".join([str(FIRST + timedelta(minutes=first + k)), *map(str, cells)])
        for k, cells in enumerate(zip(*columns, strict=True))
    ]
    path.write_text("\n".join([header, *lines]))
    return path


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """One backfill of a monitor with circuits, a counter with a hole, and two that fall silent."""
    folder, mains = tmp_path_factory.mktemp("exports"), HEAT_PUMP_W + FRIDGE_W + 80
    header = "Time (America/New_York),mains,Barn-Heat Pump-Heat Pump [W],Radon fan [W]"
    write(folder / "barn.csv", header, mains, HEAT_PUMP_W, np.full(1200, 30))
    totals = np.cumsum(np.tile(FRIDGE_W[:1170] + 95, 3)) / 60_000
    lines = write(folder / "counter.csv", "time,Total import [kWh]", totals).read_text().split("\n")
    (folder / "counter.csv").write_text("\n".join(lines[:1000] + lines[2380:]))
    write(folder / "inverter.csv", "time,mains", [*range(300), *["--"] * 101])
    write(folder / "plugs.csv", "time,meter,mains", ["on", "dead"] * 9, [5, "unavailable"] * 9)
    backfill(sorted(folder.iterdir()), [], folder / "out", ReadOptions(timezone="America/New_York"))
    return folder / "out"


def test_circuits_are_shown_as_measured_on_the_files_own_days(visit, results):
    tab = visit(results, timezone=None, meters=["barn"])
    assert "times in America/New_York" in tab.text("header .lead")
    found = {row[0]: value(row[2]) for row in rows(tab, ".appliances")}
    assert found.pop("Barn-Heat Pump-Heat Pump (measured)") == round(HEAT_PUMP_W.sum() / 60_000, 2)
    assert found.pop("Radon fan (measured)") == 0.6
    assert "Heat pump" not in found
    assert min(found.values()) >= 0
    assert sum(found.values()) == pytest.approx((FRIDGE_W + 50).sum() / 60_000, abs=0.03)
    first_day_kwh = (HEAT_PUMP_W + FRIDGE_W + 80)[: 9 * 60].sum() / 60_000
    assert rows(tab, "details.days")[0][:2] == ["Wed 4 Mar 2026 partial", f"{first_day_kwh:.2f}"]


def test_holes_and_meters_with_no_value_are_shown(visit, results):
    tab = visit(results, timezone=None)
    assert tile(tab, "quality")[:2] == ["Meters with readings", "4 of 5"]
    assert rows(tab, "#meters")[0][:2] == ["deadno readings", "not checked"]
    open_meter(tab, "dead")
    assert tile(tab, "quality")[1:] == ["0%", "no usable reading"]
    tab.back()
    open_meter(tab, "inverter")
    assert tile(tab, "quality")[1:] == ["75%", "25% missing"]
    tab.back()
    open_meter(tab, "counter")
    assert "23 h filled in" in tab.text(".gaps")
    tab.click(".toolbar button", "Day")
    tab.click("[aria-label=Earlier]")
    tab.run("() => document.querySelector('canvas.power').focus()")
    tab.press("Home")
    assert tip_rows(tab).keys() == {"Other", "Mains", "Filled in"}


def test_a_real_inverter_has_the_gaps_that_inspect_counts(visit, real, tmp_path_factory):
    path, out = str(real / "battery/givenergy.csv"), tmp_path_factory.getbasetemp() / "giv"
    if not out.exists():
        backfill(path, [], out)
    tab = visit(out)
    assert "gaps         1, 7.3" in CliRunner().invoke(app, ["inspect", path]).stdout
    assert "1 gap, with 7.4 h missing" in tab.text(".of-power")
    assert "The battery took in" in tab.text(".supply")


def test_circuits_of_overlapping_files_count_once_and_move_with_their_file(tmp_path):
    def run(*paths, zone="UTC"):
        backfill(paths, [], tmp_path / "out", ReadOptions(timezone=zone, meter="m"))
        stored = read(tmp_path / "out", "circuits").sort_by("time").to_pylist()
        return [row["watts"] for row in stored], stored[0]["time"].hour

    header, mains = "time,mains,oven", 900 + MINUTES[:60]
    early = write(tmp_path / "a.csv", header, mains, [100] * 60)
    late = write(tmp_path / "b.csv", header, mains, [200] * 60, first=40)
    assert run(early, late) == ([100] * 40 + [200] * 60, 15)
    assert run(early, zone="Asia/Tokyo") == ([100] * 60 + [200] * 60, 6)


def test_a_backfill_ends_by_writing_a_homes_page_with_its_tariff(tmp_path):
    path = write(tmp_path / "home.csv", "time,mains", FRIDGE_W[:90])
    (site := tmp_path / "site.toml").write_text('[tariff]\nprices = "absent.csv"')
    command = ["backfill", str(path), "--timezone", "UTC", "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(app, [*command, "--site", str(site)])
    assert (result.exit_code, "absent.csv cannot be read" in result.stderr) == (0, True)
    assert f"open {tmp_path}/out/report.html" in CliRunner().invoke(app, command).stdout
    assert (tmp_path / "out/report.html").exists()
