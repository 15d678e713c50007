"""A meter of waveforms feeds both branches."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from testkit.results import assert_same_rows, read
from tests.helpers import exporting, heaters, panel
from wattprint.data import ReadOptions
from wattprint.data.simulator import Use, write_waveform
from wattprint.pipelines import StreamOptions, backfill, replay, stream
from wattprint.schemas import InputError
from wattprint.schemas.site import load_site

USES = [Use("fridge", -9, 100), Use("kettle", 30, 75), Use("television", 50, 170)]


def energy_wh(out):
    rows = read(out, "power")
    sums = rows.group_by("appliance").aggregate([("watts", "sum")]).to_pydict()
    return {name: w / 60 for name, w in zip(sums["appliance"], sums["watts_sum"], strict=True)}


def listed(out):
    return [(e["change"], e["appliance"]) for e in read(out, "events").to_pylist()]


@pytest.fixture(scope="module")
def waveform(home):
    return home.waveform(USES, 180, 2000)


@pytest.mark.parametrize(("solar_w", "direction"), [(0, 1), (2500, 1), (0, -1)])
def test_named_appliances_get_their_energy(waveform, identifier, tmp_path, solar_w, direction):
    net = exporting(waveform, solar_w)
    write_waveform(replace(net, current=direction * net.current), tmp_path / "a.wav")
    summary = backfill(tmp_path / "a.wav", identifier, tmp_path / "out")
    assert any("reversed" in note for note in summary.notes) == (direction < 0)
    switched = [("on", "kettle"), ("on", "television"), ("off", "kettle"), ("off", "fridge")]
    running = [("running", "fridge")] * (not solar_w)
    assert listed(tmp_path / "out") == [*running, *switched, ("off", "television")]

    found, events = energy_wh(tmp_path / "out"), read(tmp_path / "out", "events")
    mains_wh = np.mean(net.voltage * net.current, dtype=float) / 20
    assert sum(found.values()) == pytest.approx(mains_wh, rel=0.002)
    for use in USES[bool(solar_w) :]:
        watts = events.filter(pc.field("appliance") == use.appliance)["watts"][-1].as_py()
        hours = (use.off_s - max(use.on_s, 0)) / 3600
        assert found[use.appliance] == pytest.approx(watts * hours, rel=0.03)
    assert found["microwave"] == 0


def test_another_supply_voltage_is_unknown_with_a_note(waveform, identifier, tmp_path):
    part = waveform.take(50_000, 70_000)
    write_waveform(replace(part, voltage=part.voltage * 175 / 230), tmp_path / "a.wav")
    summary = backfill(tmp_path / "a.wav", identifier, tmp_path / "out")
    assert summary.events == {"unknown": 2}
    assert any("but the model was trained at 2" in note for note in summary.notes)


def write_table(waveform, path, start_s):
    seconds = start_s + np.arange(len(waveform)) / waveform.sample_rate
    columns = {"time": (seconds * 1e6).round().astype("datetime64[us]")}
    table = pa.table(columns | {"voltage": waveform.voltage, "current": waveform.current})
    pq.write_table(table.set_column(0, "time", table[0].cast(pa.timestamp("us", "UTC"))), path)


def test_a_later_run_keeps_the_devices_and_the_site_file_names_them(tmp_path):
    (site := tmp_path / "site.toml").write_text('[meters.m.devices]\nResistive_1000W_2 = "iron"')
    first = heaters([(1, 900), (3, 0), (5, 1115), (7, 0)], 9, 2000)
    write_table(first, tmp_path / "a.parquet", 1_700_000_040)
    write_table(heaters([(10, 1115), (40, 0)], 60, 2000), tmp_path / "b.parquet", 1_700_100_000)
    for name in "ab":
        options = ReadOptions(meter="m")
        backfill(tmp_path / f"{name}.parquet", [], tmp_path / "out", options, site=site)
    names = [name for _, name in listed(tmp_path / "out")]
    assert names == ["resistive_1000w"] * 2 + ["iron"] * 4
    assert energy_wh(tmp_path / "out")["iron"] == pytest.approx(1115 / 120, rel=0.01)


def test_a_device_named_battery_is_watched(tmp_path):
    site = '[devices]\nresistive_500w = "Battery"\n[battery]\nmax_charge_w = 250'
    (tmp_path / "site.toml").write_text(site)
    write_waveform(heaters([(0, 80), (70, 580)], 900, 1000), tmp_path / "a.wav")
    backfill(tmp_path / "a.wav", [], tmp_path / "out", site=tmp_path / "site.toml")
    (alert,) = read(tmp_path / "out", "alerts").to_pylist()
    assert (alert["hazard"], alert["observed"]) == ("fast_charge", pytest.approx(500, rel=0.02))


def test_the_site_files_clamps_are_checked(tmp_path):
    (site := tmp_path / "site.toml").write_text('[meters.m]\nclamps = ["Forward", "reversed"]')
    assert load_site(site).panel_of("m").clamps == (1, -1, 1)
    assert not load_site(site).rates_batteries
    for text in 'clamps = "backwards"', "[devices]\nmotor_100w = 5", '[devices]\na = "other"':
        site.write_text(text)
        with pytest.raises(InputError, match=r"clamps at|needs a name"):
            load_site(site)


def test_a_stream_gives_a_backfills_rows(kafka, tmp_path):
    (site := tmp_path / "site.toml").write_text('[devices]\nresistive_3150w = "oven"')
    oven = [(20, 1000), (100, 0)]
    three = panel(oven, [(10, 300), (20, 1300), (100, 300)], oven, seconds=130, rate=2000)
    three.current[2] *= -1
    write_waveform(three, tmp_path / "a.wav")
    backfill(tmp_path / "a.wav", [], tmp_path / "stored", site=site)
    replay(tmp_path / "a.wav", kafka)
    stream(kafka, [], tmp_path / "live", StreamOptions(until_idle_s=1), site=site)
    assert_same_rows(tmp_path / "live", tmp_path / "stored", ["events", "power"])
    assert read(tmp_path / "live", "events")["phase"].to_pylist() == ["2", "1+2+3", "1+2+3"]
    assert energy_wh(tmp_path / "live")["oven"] == pytest.approx(3000 * 80 / 3600, rel=0.01)
