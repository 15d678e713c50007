"""Following a meter: sums of running loads, devices, and the ledger of what is on."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import heaters
from wattprint.data.simulator import Use
from wattprint.models import LoadKinds
from wattprint.models.waveforms.following import Block, Followed, LoadFollower, MeterLoads
from wattprint.schemas.site import Site
from wattprint.schemas.site.waveforms import Panel
from wattprint.signal.events import find_events
from wattprint.signal.windows import WaveformWindowing

NAMED = Site(panel=Panel({"resistive_1000w": "iron", "resistive_200w": "lamp"}))


def blocks_of(waveform, model, window_s=60):
    for events in map(find_events, WaveformWindowing(window_s).windows(waveform)):
        names, confidence = model.identify(events.signatures, model.features(events.signatures))
        yield Block.of(replace(events, appliance=names, confidence=confidence))


def follow(blocks, model, site=NAMED):
    follower, state, found = LoadFollower(model, site), MeterLoads(), Followed("meter")
    for block in blocks:
        follower.follow(state, block, found)
    follower.flush(state, found)
    return found


def seconds_on(found, name, watts):
    return sum(minute.joules[name] for minute in found.minutes) / watts


@pytest.mark.parametrize(
    "names", [["kettle"], ["kettle", "light"], ["microwave", "washer_dryer", "fridge"]]
)
def test_loads_that_run_together_get_an_event_each(home, identifier, names):
    waveform = home.waveform([Use(name, -9, 9) for name in names], 2)
    events = [event for _, event in follow(blocks_of(waveform, identifier), identifier).events]
    assert [(event.change, event.appliance) for event in events] == [("running", n) for n in names]
    expected = [home.loads[name].watts for name in names]
    assert [event.watts for event in events] == pytest.approx(expected, rel=0.12)


def test_an_unknown_load_beside_a_known_one_is_the_rest(home, signatures, identifier):
    model = type(identifier)().fit(*signatures[signatures.appliance != "battery"].examples)
    waveform = home.waveform([Use("washer_dryer", -9, 9), Use("battery", -9, 9)], 2)
    names = {event.appliance for _, event in follow(blocks_of(waveform, model), model).events}
    assert names in ({"unknown"}, {"washer_dryer", "unknown"})


def test_a_load_near_the_edge_of_a_size_keeps_one_name():
    steps = [step for k in range(6) for step in [(1 + 2 * k, 1105 + 30 * (k % 2)), (2 + 2 * k, 0)]]
    waveform, model = heaters(steps, 14, 2000), LoadKinds()
    assert len(set(model.predict(find_events(waveform).signatures))) == 2
    assert {e.appliance for _, e in follow(blocks_of(waveform, model), model).events} == {"iron"}


@pytest.mark.parametrize("missed", [None, "off"])
def test_a_missed_off_does_not_last(missed):
    steps = [(0, 500), (10, 1500), (20, 1700), (50, 700), (90, 500)]
    blocks = list(blocks_of(heaters(steps, 120, 1000), LoadKinds()))
    for second in blocks[0].seconds:
        second.events = [event for event in second.events if event.change != missed]
    found = follow(blocks, LoadKinds())
    assert seconds_on(found, "iron", 1000) == pytest.approx(40, abs=3 if missed else 0.2)
    assert seconds_on(found, "lamp", 200) == pytest.approx(70, abs=1)


def test_two_loads_that_stop_at_once_and_one_that_fades():
    fading = [(70 + k, 1000 - 5 * k) for k in range(201)]
    waveform = heaters([(5, 1000), (15, 1200), (45, 0), (60, 1000), *fading], 360, 1000)
    found = follow(blocks_of(waveform, LoadKinds()), LoadKinds())
    assert seconds_on(found, "lamp", 200) == pytest.approx(30, abs=0.5)
    assert seconds_on(found, "iron", 1000) == pytest.approx(40 + 10 + 100, rel=0.03)


def test_a_load_stays_on_through_a_short_gap_and_a_capture_gives_no_energy():
    waveform = heaters([(0, 500), (5, 1500)], 60, 1000)
    waveform.voltage[20_000:22_000] = np.nan
    (minute,) = follow(blocks_of(waveform, LoadKinds()), LoadKinds()).minutes
    assert minute.joules["iron"] / 1000 == pytest.approx(53, abs=1)
    assert not follow(blocks_of(waveform.take(0, 10_000), LoadKinds()), LoadKinds()).minutes


def test_the_site_file_decides_a_clamp_that_the_events_cannot():
    waveform = heaters([(0, -3000), (10, -4000)], 40, 1000)
    for clamps, change, mains in ((), "on", 4000), ((1, 1, 1), "off", -4000):
        site = Site(panel=Panel(clamps=clamps))
        found = follow(blocks_of(waveform, LoadKinds()), LoadKinds(), site)
        assert (found.events[-1][1].change, round(found.minutes[0].mains[-2])) == (change, mains)
        assert bool(found.notes) != bool(clamps)
