import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import heaters
from wattprint.schemas import Waveform
from wattprint.signal.cycles import POINTS, find_cycles, resample_cycles


@given(
    rate=st.sampled_from([2000, 3999, 6400, 30_000, 44_100, 250_000]),
    hertz=st.sampled_from([49.5, 50, 60, 60.4]),
    offset=st.floats(-400, 400),
    phase=st.floats(0, 6.28),
)
def test_crossings_follow_a_drifting_noisy_supply(rate, hertz, offset, phase):
    time = np.arange(rate) / rate
    angle = 2 * np.pi * (hertz * time + 0.15 * time**2) + phase
    noise = np.random.default_rng(0).normal(0, 4, rate)
    voltage, current = 325 * np.sin(angle) + offset + noise, 2 * np.sin(angle - 0.5) + 0.3
    cycles = find_cycles(Waveform("m", rate, voltage, current))

    turns = np.interp(cycles.start, np.arange(rate), angle) / (2 * np.pi)
    assert len(cycles) >= int(hertz) - 2
    assert np.all(np.diff(np.round(turns)) == 1)
    assert np.abs(turns - np.round(turns))[1:].max() < 0.005
    assert cycles.frequency_hz == pytest.approx(hertz + 0.15, abs=0.1)
    assert np.median(cycles.watts) == pytest.approx(325 * np.cos(0.5), rel=0.005)


def test_crossings_lie_between_samples():
    cycles = find_cycles(heaters([], rate=2000, hertz=60))
    assert np.diff(cycles.start)[4:-4] == pytest.approx(2000 / 60, abs=0.01)


@pytest.mark.parametrize("phase", np.linspace(0, 6.28, 24))
def test_a_capture_of_two_cycles_gives_one(phase):
    voltage = 325 * np.sin(np.linspace(0, 4 * np.pi, 10_000) + phase) + 12
    assert find_cycles(Waveform("m", 250_000, voltage, voltage / 100)).volts == pytest.approx(
        [230], rel=0.01
    )


@pytest.mark.parametrize("rate", [2000, 30_000])
def test_noise_and_silence_hold_no_cycles(rate):
    for voltage in (np.random.default_rng(0).normal(0, 100, 5 * rate), np.zeros(rate), []):
        assert not len(find_cycles(Waveform("m", rate, voltage, voltage)))


@pytest.mark.parametrize("channel", ["voltage", "current"])
def test_no_cycle_spans_a_missing_sample(channel):
    waveform = heaters([(0, 100)])
    getattr(waveform, channel)[10_000] = np.nan
    cycles = find_cycles(waveform)
    assert not ((cycles.start < 10_000) & (cycles.stop > 10_000)).any()
    assert cycles.watts == pytest.approx(np.full(198, 100), rel=1e-3)


@pytest.mark.parametrize("rate", [2000, 30_000])
def test_reactive_power_of_a_lagging_load(rate):
    phase = 2 * np.pi * 49.7 * np.arange(rate) / rate
    voltage, current = 230 * np.sqrt(2) * np.sin(phase), np.sqrt(2) * np.sin(phase - 0.6)
    cycles = find_cycles(Waveform("meter", rate, voltage + 9, current + 1))
    assert cycles.var == pytest.approx(230 * np.sin(0.6), rel=0.01)


@pytest.mark.parametrize("rate", [2000, 250_000])
def test_resampled_cycles_are_the_same_at_any_rate(rate):
    waveform = heaters([(0, 230)], 0.5, rate)
    cycles = find_cycles(waveform)
    sine = np.sqrt(2) * np.sin(2 * np.pi * np.arange(POINTS) / POINTS)
    cycle = resample_cycles(waveform, cycles[4:16]).mean(axis=1)
    assert cycle / [[230], [1]] == pytest.approx(np.array([sine, sine]), abs=0.01)
