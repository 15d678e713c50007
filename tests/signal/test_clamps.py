"""Export is told from a reversed clamp."""

from dataclasses import replace

import pytest

from tests.helpers import exporting, heaters
from wattprint.signal.events import find_events


@pytest.mark.parametrize(("solar_w", "direction"), [(600, 1), (6000, 1), (0, -1), (600, -1)])
def test_a_busy_home_gives_the_same_switchings(home, solar_w, direction):
    waveform = home.waveform(home.busy_spell(40), 40, 2000)
    net = exporting(waveform, solar_w)
    found = find_events(replace(net, current=direction * net.current))
    expected = find_events(waveform)
    assert list(found.change) == list(expected.change)
    assert found.watts == pytest.approx(expected.watts, rel=0.1)


def test_with_no_sag_and_no_harmonics_the_first_step_is_a_start():
    kettle = heaters([(1, 2000), (3, 0)])
    assert list(find_events(exporting(kettle, 3000)).change) == ["on", "off"]
    assert list(find_events(replace(kettle, current=-kettle.current)).change) == ["on", "off"]


def test_an_inrush_that_holds_level_is_one_start_during_export():
    events = find_events(exporting(heaters([(1, 900), (1.3, 100), (3, 0)]), 3000))
    assert list(events.change) == ["on", "off"]
    assert events.watts == pytest.approx(100, rel=0.02)
