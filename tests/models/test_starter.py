"""The starter model. What it shares with other disaggregators is tested with them."""

import numpy as np
import pytest

from testkit.results import read
from tests.feeding import START, LivePower, reading
from wattprint.data.simulator import Household
from wattprint.evaluation import fit_disaggregator
from wattprint.evaluation.power import appliance_scores
from wattprint.models import Starter, load_model, save_model
from wattprint.models.power.starter.estimator import SHIPPED
from wattprint.models.power.starter.recurring import recurring_loads
from wattprint.schemas import InputError, PowerSeries
from wattprint.schemas.inventory import KINDS, Inventory, NamedLoad
from wattprint.schemas.site import Site
from wattprint.signal.grid import to_grid
from wattprint.transforms.power import disaggregate

MINUTE = np.arange(5 * 1440)
FRIDGE = 120.0 * (MINUTE % 53 < 19)
PUMP = 870.0 * (abs(MINUTE % 1440 - 600) < 90)
LOADS = {"pump": NamedLoad(870, 180), "press": NamedLoad(400, 10)}


def named(model, mains, index=None):
    return dict(zip(model.appliances_, model.predict(mains, index).T, strict=True))


def noisy(watts):
    return watts + np.random.default_rng(0).normal(0, 2, len(watts))


def test_it_is_a_few_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 5e6


def test_it_finds_the_appliances_of_simulated_homes_that_it_never_saw():
    homes = [Household(seed).power(2) for seed in range(20)]
    found = [named(Starter.shipped(), home.mains, home.index) for home in homes]
    for kind, least in {"fridge": 0.75, "microwave": 0.3, "dishwasher": 0.45}.items():
        truth = np.concatenate([home.appliances.get(kind, 0 * home.mains) for home in homes])
        scores = appliance_scores(truth, np.concatenate([estimates[kind] for estimates in found]))
        assert scores.f1 > least
        assert scores.mae_w < scores.zeros_mae_w
    lacking = [
        watts.sum()
        for home, estimates in zip(homes, found, strict=True)
        for kind, watts in estimates.items()
        if kind in KINDS and kind not in home.appliances
    ]
    assert sum(lacking) < 0.035 * sum(home.mains.sum() for home in homes)


@pytest.mark.parametrize("level", [0, 80, 1500, -700])
def test_a_level_load_is_no_appliance(level):
    found = named(Starter.shipped(), noisy(np.full(1440, float(level))))
    assert found.pop("always_on")[300:] == pytest.approx(max(level, 0), abs=12)
    assert sum(found.values()).mean() < 2


def test_always_on_outlasts_a_power_cut_and_the_sun():
    sun = 900 * np.maximum(np.sin(2 * np.pi * (MINUTE / 1440 - 0.25)), 0)
    mains = 90 + FRIDGE - sun
    mains[2900:2905] = 0
    night = (MINUTE > 1440) & (sun == 0) & (mains > 0)
    assert np.median(named(Starter.shipped(), mains)["always_on"][night]) == pytest.approx(90, 0.1)


def test_adapting_keeps_only_what_the_history_supports():
    model = Starter().fit(noisy(70 + FRIDGE))
    assert model.appliances_ == ["fridge", "always_on"]
    assert model.trust()[0].uses == pytest.approx(len(MINUTE) / 53, abs=3)
    assert appliance_scores(FRIDGE, named(model, noisy(70 + FRIDGE))["fridge"]).f1 > 0.95
    with pytest.raises(InputError, match=r"not 5\.0 hours"):
        Starter().fit(FRIDGE[:300])


def test_only_one_meter_gives_a_profile():
    series = PowerSeries("a", 60, MINUTE[:1440], noisy(70 + FRIDGE)[:1440])
    assert fit_disaggregator(Starter(), [series]).profile_.any()
    assert not fit_disaggregator(Starter(), [series, series]).profile_.any()


def test_a_large_block_is_a_car_only_as_a_habit_or_on_the_users_word():
    nightly = 7200.0 * (abs(MINUTE % 1440 - 200) < 100)
    once = noisy(70 + FRIDGE + nightly * (MINUTE // 1440 == 2))
    assert "car_charger" not in Starter.shipped().appliances_ + Starter().fit(once).appliances_
    assert "car_charger" in Starter().fit(noisy(70 + FRIDGE + nightly)).appliances_
    informed = Starter.shipped().at(Site(inventory=Inventory({"car_charger": True})))
    assert named(informed, once)["car_charger"].sum() == pytest.approx(nightly.sum() / 5, 0.3)


def test_a_load_of_no_known_kind_is_listed_and_can_then_be_named():
    mains = noisy(70 + FRIDGE + PUMP)
    (load,) = recurring_loads(mains, FRIDGE, MINUTE, 60, "Asia/Tokyo")
    assert (load.watts, load.minutes) == pytest.approx((870, 179), rel=0.02)
    assert load.uses >= 4  # One starts in the same minute as the fridge.
    assert load.hours == [(17, 18)]
    model = Starter.shipped().at(Site(inventory=Inventory(loads=LOADS)))
    found = named(model, mains)
    assert np.abs(found["pump"] - PUMP).mean() < 3
    assert not found["press"].any()


def test_chance_pulses_are_not_listed():
    rng, mains = np.random.default_rng(1), np.full(len(MINUTE), 100.0)
    for start in range(0, len(mains), 90):
        mains[start : start + round(2 * 30 ** rng.random())] += 80 * 30 ** rng.random()
    assert not recurring_loads(mains, 0 * mains, MINUTE, 60)


def test_a_named_load_must_last_about_as_long_as_it_is_said_to():
    mains = np.full(600, 100.0)
    for start, minutes in (50, 2), (150, 11), (300, 45):
        mains[start : start + minutes] += 400
    found = named(Starter.shipped().at(Site(inventory=Inventory(loads=LOADS))), mains)
    assert np.flatnonzero(found["press"]).tolist() == list(range(150, 161))


@pytest.mark.parametrize("interval_s", [300, 900, 3600])
def test_coarse_readings_give_only_what_they_can_show(interval_s):
    model, home = Starter.shipped(interval_s), Household(2).power(3)
    assert not {"microwave", "kettle"} & set(model.appliances_)
    assert interval_s < 3600 or model.appliances_ == ["always_on"]
    index, mains = to_grid(home.time_ns, home.mains, interval_s)
    whole, (before, after, _) = model.predict(mains, index), model.context
    for row in (len(index) // 2, len(index) - 9):
        near = (index >= index[row] - before) & (index <= index[row] + after)
        alone = model.predict(mains[near], index[near], index[near] == index[row])
        assert alone[0] == pytest.approx(whole[row], abs=1e-6)


def test_live_rows_are_a_backfills_with_each_meters_own_appliances(tmp_path):
    site = Site(inventory=Inventory(loads=LOADS), inventories={"b": Inventory({"fridge": False})})
    save_model(Starter.shipped().at(site), tmp_path)
    model = load_model(tmp_path)
    kept = np.r_[300:520, 560:1000, 1100:1300]
    mains = noisy(70 + FRIDGE + PUMP + 400 * (MINUTE % 190 < 9))[kept].round(1)
    keyed = [
        (key, reading(START + 60 * int(k), watts))
        for k, watts in zip(kept, mains.tolist(), strict=True)
        for key in (b"a", b"b")
    ]
    assert not LivePower(tmp_path / "out", model).send_each(keyed, 50).finish().rejects
    rows = read(tmp_path / "out", "power").to_pandas()
    for meter in "ab":
        whole = disaggregate(PowerSeries(meter, 60, START // 60 + kept, mains), model)
        assert whole.appliances["fridge"].any() == (meter == "a")
        assert whole.appliances["pump"].any()
        for name, watts in whole.appliances.items():
            live = rows[(rows["meter"] == meter) & (rows["appliance"] == name)]
            assert live["watts"].tolist() == pytest.approx(watts, abs=1e-6)


def test_the_build_is_seeded_and_learns(tmp_path, capsys):
    pytest.importorskip("torch")
    from wattprint.evaluation.starter.__main__ import main

    for name in "ab":
        main(f"--homes 1 --steps 3 --batch 1 --held-out 1 --out {tmp_path / name}".split())
    first, second = (load_model(tmp_path / name) for name in "ab")
    assert np.array_equal(first.weights_, second.weights_)
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert losses[2] < losses[0]
