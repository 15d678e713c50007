import numpy as np
import pytest

from wattprint.data import Home
from wattprint.data.simulator import Use


def test_the_seed_decides_everything():
    assert np.array_equal(Home(1).power(2).mains, Home(1).power(2).mains)
    assert not np.array_equal(Home(1).power(2).mains, Home(2).power(2).mains)
    assert np.array_equal(Home(1).waveform([], 1).voltage, Home(1).waveform([], 1).voltage)


def test_power_is_plausible(home):
    series = home.power(10)
    rest = series.mains - sum(series.appliances.values())
    battery, fridge = series.appliances["battery"], series.appliances["fridge"]
    assert rest.min() > 0
    assert -battery[battery < 0].sum() / battery[battery > 0].sum() == pytest.approx(0.88)
    assert 0.25 < np.mean(fridge > 50) < 0.45
    assert home.power(10, 10).appliances["fridge"].reshape(-1, 6).mean(axis=1) == pytest.approx(
        fridge, abs=1e-6
    )


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("kettle", 0.99, 1), ("fridge", 0.6, 0.85), ("television", 0.4, 0.7), ("light", 0.7, 0.92)],
)
def test_waveforms_have_the_power_and_power_factor_of_their_kind(home, name, low, high):
    waveform = home.waveform([Use(name, -9, 9)], 2)
    watts = np.mean(waveform.voltage * waveform.current)
    assert watts == pytest.approx(home.loads[name].watts, rel=0.06)
    assert low < watts / waveform.voltage.std() / waveform.current.std() <= high + 1e-4


def test_a_motor_has_inrush(home):
    current = np.abs(home.waveform([Use("fridge", 0, 9)], 2).current)
    assert current[:256].max() > 3 * current[-256:].max()
