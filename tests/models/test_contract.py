"""What holds for every method, and for its folder."""

import copy
import json
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from wattprint.models import METHODS, load_model, model_id, save_model
from wattprint.schemas import ModelError

QUICK = {
    "cbam-resnet34": {"image_size": 32, "weights": None, "epochs": 1, "max_samples": 16},
    "seq2point": {"window": 31, "width": 8, "epochs": 1},
}


@pytest.fixture(scope="module", params=sorted(METHODS))
def case(request, home, signatures):
    """A fitted estimator, and what it was fitted on."""
    method, series = METHODS[request.param], home.power(1)
    data = signatures.cycles, signatures.appliance
    if method.kind == "power":
        data = series.mains, np.column_stack(list(series.appliances.values())[-4:])
    return method(**QUICK.get(request.param, {})).fit(*data), *data


def test_clones_are_unfitted_and_learn_the_same(case):
    model, inputs, targets = case
    before = inputs.copy(), targets.copy()
    with pytest.raises(NotFittedError):
        clone(model).predict(inputs)
    assert np.array_equal(clone(model).fit(inputs, targets).predict(inputs), model.predict(inputs))
    assert np.array_equal(inputs, before[0])
    assert np.array_equal(targets, before[1])
    assert len(model.predict(inputs[:0])) == 0


def test_a_saved_model_predicts_the_same(case, tmp_path):
    model, inputs, _ = case
    save_model(model, tmp_path, {"score": 1})
    loaded = load_model(tmp_path)
    assert np.array_equal(loaded.predict(inputs), model.predict(inputs))
    assert model_id(loaded) == model_id(model)
    assert loaded.get_params() == model.get_params()
    description = json.loads((tmp_path / "model.json").read_text())
    assert (description["format_version"], description["scores"]) == (
        1 + bool(description.get("state")),
        {"score": 1},
    )


def edit(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("arrays.npz", lambda content: content[:-100], "damaged"),
        (
            "arrays.npz",
            lambda content: content[:99] + bytes([content[99] ^ 1]) + content[100:],
            "damaged",
        ),
        ("arrays.npz", None, "cannot read arrays.npz"),
        ("model.json", None, "cannot read model.json"),
        ("model.json", lambda content: content[:50], "damaged"),
        ("model.json", lambda content: b"[" * 100_000, "damaged"),
        ("model.json", edit(appliances=["one"]), "damaged"),
        ("model.json", edit(settings=None), "damaged"),
        ("model.json", edit(method="os.system"), "unknown"),
        ("model.json", edit(format_version=3), "upgrade wattprint"),
    ],
)
def test_damage_is_named(case, tmp_path, name, damage, message):
    save_model(case[0], tmp_path)
    path = tmp_path / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(ModelError, match=message) as error:
        load_model(tmp_path)
    assert str(tmp_path) in str(error.value)


def test_arrays_that_do_not_fit_are_refused_despite_a_right_checksum(case, tmp_path, monkeypatch):
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("a pickle was loaded"))
    for name in case[0].layout:
        array = np.asarray(getattr(case[0], name + "_"))
        shorter = array[1:] if array.ndim else array[None]
        for wrong in (shorter, array * np.nan, array.astype(object)):
            model = copy.copy(case[0])
            setattr(model, name + "_", wrong)
            save_model(model, tmp_path)
            with pytest.raises(ModelError, match="damaged"):
                load_model(tmp_path)
