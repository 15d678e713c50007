"""Captures of a few cycles, as an analyser saves them around a trigger."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import heaters
from tests.signal.test_events import noisy
from wattprint.data import discover, read_waveform
from wattprint.data.simulator import Use
from wattprint.signal.events import find_events


@pytest.mark.parametrize(("before", "after"), [(2, 2), (2, 8), (5, 5), (8, 2), (2, 60), (20, 15)])
@pytest.mark.parametrize("levels", [(0, 700), (700, 0), (900, 1600), (1600, 900)])
def test_one_switching_is_one_event(before, after, levels):
    for seed, angle in enumerate(np.linspace(1, 6, 6)):
        steps = [(0, levels[0]), (before / 50, levels[1])]
        events = find_events(noisy(heaters(steps, (before + after) / 50, angle=angle), seed))
        expected = ["running"] * (after > 30 and levels[0] > 0)
        assert list(events.change) == [*expected, "on" if levels[1] > levels[0] else "off"]
        assert events.watts[-1] == pytest.approx(700, rel=0.05)
        assert (events.clarity[-1] < 1) == (min(before, after) < 6)


def test_running_is_never_the_mean_across_a_step():
    for step_s in np.arange(0.001, 0.2, 0.004):
        events = find_events(noisy(heaters([(0, 1000), (step_s, 300)], 0.2)))
        (event,) = events.rows()
        wanted = [700] if event.change == "off" else [300, 1000]
        assert min(abs(event.watts / watts - 1) for watts in wanted) < 0.05, step_s


def test_a_capture_of_a_sag_holds_no_switching():
    waveform = noisy(heaters([(0, 3000)], 0.2))
    gain = np.where(np.arange(len(waveform)) > 600, 0.9, 1)
    sagging = replace(waveform, voltage=waveform.voltage * gain, current=waveform.current * gain)
    assert list(find_events(sagging).change) == ["running"]


@pytest.mark.parametrize("name", ["television", "microwave", "light"])
def test_a_start_with_an_inrush(home, name):
    events = find_events(home.waveform([Use("kettle", -9, 9), Use(name, 0.09, 9)], 0.24))
    assert list(events.change) == ["on"]
    assert events.watts[0] == pytest.approx(home.loads[name].watts, rel=0.1)


def test_a_real_analysers_captures(real):
    found = {}
    for recording in discover(real / "captures").recordings:
        (waveform,) = read_waveform(recording)
        (event,) = find_events(waveform).rows()
        found[recording.meter] = event.change, event.phase, event.watts
    assert found["R_event5"] == ("on", "1", pytest.approx(555, rel=0.02))
    assert found["R_event6"] == ("off", "1", pytest.approx(555, rel=0.02))
    assert found["R_event1"] == ("on", "1+2+3", pytest.approx(1760, rel=0.02))
    assert found["R_event2"] == ("off", "1+2+3", pytest.approx(1760, rel=0.02))
    assert [event[0] for name, event in found.items() if name[0] != "R"] == ["on"] * 4
