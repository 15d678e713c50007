import copy

import numpy as np
import pytest

from wattprint.evaluation import fit_disaggregator, score_disaggregator
from wattprint.models import Bats
from wattprint.models.frames import Frames
from wattprint.models.sparse_coding import sparse_code
from wattprint.schemas import InputError

SMALL = {"n_atoms": 8, "rest_atoms": 16}
AS_PUBLISHED = {"rest_atoms": 0, "overlap": 1, "separate_atoms": False}


@pytest.fixture(scope="module")
def later(home):
    return home.power(7).take(slice(4 * 1440, None))


def test_beats_all_zeros_and_the_method_as_published(home, disaggregator, later):
    scores = score_disaggregator(disaggregator, [later])
    published = fit_disaggregator(Bats(n_atoms=8, **AS_PUBLISHED), [home.power(4)])
    assert scores.mean_mae_w < 0.8 * scores.zeros_mean_mae_w
    assert scores.mean_mae_w < score_disaggregator(published, [later]).mean_mae_w


def test_estimates_keep_their_ranges_and_the_battery_its_sign(disaggregator, later):
    watts = disaggregator.predict(later.mains)
    battery = disaggregator.appliances_.index("battery")
    assert disaggregator.coding_atoms_.min() >= 0
    assert np.linalg.norm(disaggregator.coding_atoms_, axis=1) == pytest.approx(1)
    assert np.delete(watts, battery, axis=1).min() >= 0
    assert watts[later.appliances["battery"] < -50, battery].mean() < -50
    assert (watts.sum(axis=1) <= later.mains + 1e-6).all()


@pytest.mark.parametrize(("separate_atoms", "stride"), [(True, 2), (False, 1), (True, 5)])
def test_prediction_matches_a_plain_loop(home, later, separate_atoms, stride):
    model = Bats(**SMALL, period=11, separate_atoms=separate_atoms, sum_constraint=False)
    model.set_params(overlap=11 // stride)
    fit_disaggregator(model, [home.power(2)]).energy_limit_ *= 0.2
    power = 2 if separate_atoms else 1
    padded = np.pad(later.mains[1000:1200] + model.mains_shift_w_, 10, "edge") ** (1 / power)
    total = np.zeros((len(model.appliances_), len(padded)))
    counts = np.zeros(len(padded))
    for start in range(0, len(padded) - 10, stride):
        code = sparse_code(padded[None, start : start + 11], model.coding_atoms_, model.sparsity)
        window = np.tensordot(code[0], model.reconstruction_atoms_, 1) + model.intercept_
        energy = (np.maximum(window, 0) ** power).sum(axis=1)
        scale = np.where(energy > model.energy_limit_, model.energy_limit_ / (energy + 1e-300), 1)
        total[:, start : start + 11] += window * scale[:, None] ** (1 / power)
        counts[start : start + 11] += 1
    mean = total.T[10:-10] / counts[10:-10, None]
    expected = np.minimum(np.maximum(mean, 0) ** power, model.peak_w_) - model.shift_w_
    assert model.predict(later.mains[1000:1200]) == pytest.approx(expected, abs=1e-6)
    wanted = np.arange(200) % 37 == 0
    shifted = np.arange(200) + 10**12 * model.cycle
    some = model.predict(later.mains[1000:1200], shifted, wanted)
    assert some == pytest.approx(expected[wanted], abs=1e-6)


def test_the_sum_constraint_can_be_turned_off(disaggregator):
    free = copy.deepcopy(disaggregator).set_params(sum_constraint=False)
    mains = np.where(np.arange(100) == 50, -disaggregator.mains_shift_w_, 600)
    assert (
        disaggregator.predict(mains)[50].sum() <= mains[50] + 1e-6 < free.predict(mains)[50].sum()
    )


def test_nothing_crosses_a_gap(disaggregator, later):
    left, right = later.mains[:100], later.mains[500:503]
    apart = np.vstack([disaggregator.predict(left), disaggregator.predict(right, np.r_[101:104])])
    with_nan = disaggregator.predict(np.concatenate([left, [np.nan], right]))
    by_index = disaggregator.predict(np.concatenate([left, right]), np.r_[0:100, 101:104])
    assert np.isnan(with_nan[100]).all()
    assert np.delete(with_nan, 100, axis=0) == pytest.approx(apart)
    assert by_index == pytest.approx(apart)


@pytest.mark.parametrize(("stride", "times"), [(1, 5), (5, 1)])
def test_frames_cover_each_row_equally(stride, times):
    frames = Frames.covering(np.r_[3:20, 22:23, 40:47], 5, stride)
    rows = frames.start[:, None] + np.arange(5)
    assert np.bincount(rows[rows == frames.rows()]).tolist() == [times] * 25


def test_period_follows_the_longest_rhythm_that_fits():
    minute = np.arange(2000)
    watts = np.column_stack([100.0 * (minute % period < 8) for period in (20, 45, 300)])
    assert Bats(**SMALL).fit(watts.sum(axis=1), watts).period_ == 45


def test_discriminative_training_lowers_the_error(home):
    series = home.power(4)
    errors = [
        score_disaggregator(fit_disaggregator(model, [series]), [series]).mean_mae_w
        for model in (Bats(n_atoms=8, discriminative_rounds=n, **AS_PUBLISHED) for n in (0, 10))
    ]
    assert errors[1] < errors[0]


def test_appliances_that_are_never_on_or_partly_metered():
    fridge = 100.0 * (np.arange(1500) % 40 < 15)
    watts = np.column_stack([np.where(np.arange(1500) < 700, fridge, np.nan), 0 * fridge])
    estimates = Bats(**SMALL).fit(fridge + 50, watts).predict(fridge + 50)
    assert np.abs(estimates[:, 0] - fridge).mean() < 5
    assert not estimates[:, 1].any()
    with pytest.raises(InputError, match="oven is never metered"):
        Bats().fit(fridge, np.full(1500, np.nan), appliances=["oven"])
