"""Solar power, a battery and plugs are taken off mains before the model sees it."""

import numpy as np
import pandas as pd
import pytest

from testkit.results import read
from tests.feeding import LivePower, reading
from wattprint.models import Starter
from wattprint.pipelines import backfill


def table(out):
    rows = read(out, "power").to_pandas().astype({"appliance": str})
    return rows.pivot(index="time", columns="appliance", values="watts")


@pytest.mark.parametrize("minutes", [1, 15])
def test_a_home_with_panels_and_a_battery_has_the_appliances_of_one_without(
    home, tmp_path, minutes
):
    series = home.power(2)
    load = pd.Series(series.mains - series.appliances["battery"], pd.to_datetime(series.time_ns))
    load = load.resample(f"{minutes}min").mean().round(1).tz_localize("UTC")
    solar = (-3000 * np.cos(np.arange(len(load)) * minutes / 1440 * 2 * np.pi)).clip(0).round(1)
    battery = (solar - load).clip(-800, 800)
    sunny = pd.DataFrame({"mains": load - solar + battery, "solar": solar, "battery": battery})
    backfill(load, [], tmp_path / "plain")
    backfill(sunny, [], tmp_path / "sunny")
    plain, rows = table(tmp_path / "plain"), table(tmp_path / "sunny")
    np.testing.assert_allclose(rows[plain.columns], plain, atol=0.01)
    np.testing.assert_allclose(rows[["solar", "battery"]], np.c_[-solar, battery], atol=1e-3)
    np.testing.assert_allclose(rows.sum(axis=1), sunny["mains"], atol=1e-6)


def test_a_plug_replaces_the_estimate_of_its_kind_while_it_reports(home, tmp_path):
    series, live = home.power(1), LivePower(tmp_path, Starter.shipped())
    fridge, times = series.appliances["fridge"], (series.time_ns // 10**9).tolist()
    messages = [reading(t, w) for t, w in zip(times, series.mains.tolist(), strict=True)]
    plug = reading(times[:600], None, appliances={"Refrigerator": fridge[:600].tolist()})
    live.send([(b"m", value) for value in messages]).send([(b"m", plug)]).finish()
    rows = table(tmp_path)
    np.testing.assert_allclose(rows["Refrigerator"][:600], fridge[:600], atol=1e-3)
    assert rows["Refrigerator"][600:].isna().all()
    assert (rows["fridge"][:600].sum(), rows["fridge"][600:].mean() > 10) == (0, True)
    np.testing.assert_allclose(rows.sum(axis=1), series.mains, atol=1e-6)


def test_no_appliance_is_estimated_where_a_counters_energy_was_spread(home, tmp_path):
    series = home.power(2)
    kwh = pd.Series(
        series.mains.clip(0).cumsum() / 60_000, pd.to_datetime(series.time_ns, utc=True)
    )
    pd.concat([kwh[:1000], kwh[1600:]]).rename("kWh").to_csv(tmp_path / "a.csv", index_label="time")
    backfill(tmp_path / "a.csv", [], tmp_path / "out")
    rows = table(tmp_path / "out")
    assert rows.drop(columns="other")[1002:1598].to_numpy().max() == 0
    assert rows["other"][1002:1598].min() > 0 < rows["fridge"][1700:].mean()
