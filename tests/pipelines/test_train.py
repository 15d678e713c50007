import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.cli.test_starter import FIRST, energy_kwh, write
from tests.models.test_starter import FRIDGE, MINUTE, PUMP, named, noisy
from wattprint.data.simulator import write_power
from wattprint.evaluation.power import appliance_scores
from wattprint.models import CombinatorialOptimisation, load_model, model_id
from wattprint.pipelines import backfill, train


def test_an_estimator_is_cloned_trained_scored_and_saved(home, tmp_path):
    write_power(home.power(1, 300), data := tmp_path / "m.csv")
    estimator = CombinatorialOptimisation(n_states=2)
    trained = train(data, tmp_path / "model", estimator)
    assert not hasattr(estimator, "appliances_")
    assert trained.model.get_params() == {"interval_s": 300, "n_states": 2}
    assert trained.scores.intervals == 58
    assert model_id(load_model(tmp_path / "model")) == model_id(trained.model)


def test_mains_alone_adapts_the_starter_model(home, tmp_path):
    write_power(home.power(2), data := tmp_path / "m.csv", appliances=False)
    trained = train(data, tmp_path / "model")
    assert (trained.model.adapted, trained.scores, trained.findings.hours) == (True, None, 48)
    assert trained.findings.energy_wh["fridge"] > 0


def test_two_plugs_are_learnt_and_the_starter_model_supplies_the_rest(home, tmp_path):
    series = home.power(3)
    plugs = {"Kitchen kettle": series.appliances["kettle"], "lamp": series.appliances["light"]}
    mains = series.mains - series.appliances["battery"]
    write_power(replace(series, mains=mains, appliances=plugs), data := tmp_path / "m.csv")
    trained = train(data, tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model_id(model) == model_id(trained.model)
    assert set(trained.scores.appliances) == set(plugs)
    assert {"fridge", "always_on"} <= set(model.appliances_)
    assert "kettle" not in model.appliances_
    watts = model.predict(mains, series.index)
    fridge = appliance_scores(
        series.appliances["fridge"], watts[:, model.appliances_.index("fridge")]
    )
    assert fridge.mae_w < fridge.zeros_mae_w / 2
    assert (watts.sum(axis=1) <= np.maximum(mains, 0) + 1e-6).all()


def test_a_fleet_gets_a_model_for_each_meter_and_a_table_of_ownership(tmp_path):
    nightly = 7200.0 * (abs(MINUTE % 1440 - 200) < 100)
    homes = {"car": 70 + FRIDGE + nightly, "plain": 90 + FRIDGE, "brief": FRIDGE[:200] + 50}
    data = {name: write(tmp_path / f"{name}.csv", noisy(watts)) for name, watts in homes.items()}
    notes = []
    trained = train(data.values(), tmp_path / "model", on_note=notes.append)
    assert "meter brief got no model of its own" in notes[0]
    assert (tmp_path / "model/arrays.npz").stat().st_size < 4e6
    alone = train(data["car"], tmp_path / "alone").model
    assert model_id(load_model(tmp_path / "model").for_meter("car")) == model_id(alone)
    assert not trained.model.for_meter("brief").adapted

    backfill(data.values(), tmp_path / "model", tmp_path / "out")
    assert energy_kwh(tmp_path / "out", "car")["car_charger"] > 0.7 * nightly.sum() / 60_000
    assert "car_charger" not in energy_kwh(tmp_path / "out", "plain")
    rows = pq.read_table(tmp_path / "model/ownership").to_pylist()
    cars = {row["meter"]: row for row in rows if row["appliance"] == "car_charger"}
    assert cars["plain"]["probability"] < 0.2 < 0.8 < cars["car"]["probability"]
    assert pq.read_table(tmp_path / "out/ownership").to_pylist() == sorted(
        rows, key=lambda row: (row["meter"], row["appliance"])
    )
    assert cars["car"]["kwh_per_day"] == pytest.approx(nightly.mean() * 24 / 1000, 0.3)


def test_one_marked_use_names_the_later_ones_too(tmp_path):
    data, start_s = write(tmp_path / "m.csv", noisy(70 + FRIDGE + PUMP)), 60 * (FIRST + 1440 + 511)
    (labels := tmp_path / "marks.csv").write_text(
        f"start,end,appliance,on\n{start_s},{start_s + 179 * 60},Pool pump,1\n5,9,oven,0\n"
    )
    notes = []
    train(data, tmp_path / "model", labels=labels, on_note=notes.append)
    assert notes == ["not used: 1 correction at times that have no readings"]
    found = named(load_model(tmp_path / "model"), noisy(70 + FRIDGE + PUMP), FIRST + MINUTE)
    assert np.abs(found["Pool pump"] - PUMP).sum() < 0.25 * PUMP.sum()
    assert appliance_scores(FRIDGE, found["fridge"]).f1 > 0.85


def test_training_does_not_wait_for_beam_to_load():
    code = "import sys; from wattprint.pipelines import train; "
    code += "sys.exit(not callable(train) or 'apache_beam' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
