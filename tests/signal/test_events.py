from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import heaters
from wattprint.data import Home
from wattprint.data.simulator import Use
from wattprint.schemas import InputError
from wattprint.signal.events import find_events
from wattprint.signal.signatures import START, has_start


def listed(waveform):
    events = find_events(waveform)
    return [
        (change, pytest.approx(time_ns / 1e9, abs=0.03), pytest.approx(watts, rel=0.02))
        for change, time_ns, watts in zip(events.change, events.time_ns, events.watts, strict=True)
    ]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], []),
        ([(0, 8)], [("running", 0.02, 8)]),
        ([(1, 8), (3, 0)], [("on", 1, 8), ("off", 3, 8)]),
        ([(1, 500), (3, 0)], [("on", 1, 500), ("off", 3, 500)]),
        ([(0, 3000), (2, 3025)], [("running", 0.02, 3000), ("on", 2, 25)]),
        ([(1, 100), (1.5, 400)], [("on", 1, 100), ("on", 1.5, 300)]),
        ([(1, 900), (1.1, 100)], [("on", 1, 100)]),
        ([(0.05, 60)], [("on", 0.05, 60)]),
        ([(0, 60), (3.9, 0)], [("running", 0.02, 60), ("off", 3.9, 60)]),
        ([(0, 60), (0.2, 160)], [("running", 0.02, 60), ("on", 0.2, 100)]),
        ([(0, 300), (0.065, 1000)], [("running", 0.02, 300), ("on", 0.065, 700)]),
        ([(0, 1000), (3.93, 300)], [("running", 0.02, 1000), ("off", 3.93, 700)]),
    ],
)
def test_steps(steps, expected):
    assert listed(heaters(steps)) == expected


@pytest.mark.parametrize(
    ("seed", "volts", "hertz", "rate"),
    [(0, 230, 50, 2000), (1, 120, 60, 2000), (2, 120, 60, 30_000), (3, 230, 50, 6400)],
)
def test_finds_each_event_of_a_busy_home(seed, volts, hertz, rate):
    home = Home(seed, volts, hertz)
    uses = home.busy_spell(60)
    truth = [(use.on_s, "on") for use in uses] + [(u.off_s, "off") for u in uses if u.off_s < 60]
    times, changes = zip(*sorted(truth), strict=True)
    events = find_events(home.waveform(uses, 60, rate))
    assert tuple(events.change) == changes
    assert events.time_ns / 1e9 == pytest.approx(times, abs=0.05)


def noisy(waveform, seed=0):
    volts, amperes = np.random.default_rng(seed).normal(0, [[0.3], [0.02]], (2, len(waveform)))
    return replace(waveform, voltage=waveform.voltage + volts, current=waveform.current + amperes)


@pytest.mark.parametrize("running", [0, 2000])
@pytest.mark.parametrize("watts", [100, 1500])
@pytest.mark.parametrize("seconds", [0.2, 0.5, 2, 3.5])
def test_a_slow_start_is_one_event_at_its_beginning(running, watts, seconds):
    ramp = [(2 + seconds * share, running + watts * share) for share in np.linspace(0, 1, 200)]
    events = find_events(noisy(heaters([(0, running), *ramp], 8)))
    assert list(events.change) == ["running"] * bool(running) + ["on"]
    assert events.time_ns[-1] / 1e9 == pytest.approx(2, abs=0.13)
    assert events.watts[-1] == pytest.approx(watts, rel=0.03)


def test_a_start_longer_than_the_reach_is_still_one_event():
    ramp = [(1 + 8 * share, 1000 * share) for share in np.linspace(0, 1, 400)]
    assert list(find_events(noisy(heaters(ramp, 12))).change) == ["on"]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([(1, 1000), (2.5, 120)], [("on", 1, 120)]),
        ([(0, 880), (1, 1880), (1.5, 1000)], [("on", 1, 1000), ("off", 1.5, 880)]),
        ([(1, 1000), (1.5, 0)], [("on", 1, 1000), ("off", 1.5, 1000)]),
    ],
    ids=["an inrush that holds level", "another load stops", "a short use"],
)
def test_a_fall_soon_after_a_start(steps, expected):
    assert listed(heaters(steps))[-len(expected) :] == expected


@pytest.mark.parametrize("exponent", [0, 2], ids=["regulated", "heater"])
def test_25_watts_beside_3_kilowatts_on_a_flickering_supply(exponent):
    large, small = heaters([(0, 3000)], 8), heaters([(2, 25), (5, 0)], 8)
    seconds = np.arange(len(large)) / 6400
    gain = 1 + 0.004 * np.sin(7 * seconds) + 0.003 * np.sin(17 * seconds)
    current = large.current * gain ** (exponent - 1) + small.current * gain
    events = find_events(noisy(replace(large, voltage=large.voltage * gain, current=current)))
    assert list(events.change) == ["running", "on", "off"]
    assert events.time_ns[1:] / 1e9 == pytest.approx([2, 5], abs=0.05)
    assert events.watts[1:] == pytest.approx(25, abs=4)


@pytest.mark.parametrize(
    ("before", "expected"),
    [(0, [("on", 1, 150)]), (800, [("on", 1, 950), ("off", 2, 800)])],
    ids=["its own inrush", "another motor stops"],
)
def test_a_fall_soon_after_a_motor_starts(before, expected):
    waveform, motors = (
        heaters([(0, 2000)]),
        heaters([(0, before), (1, before + 950), (2, before + 150)]),
    )
    waveform.current[:] += motors.current + motors.current / motors.voltage * np.roll(
        motors.voltage, 32
    )
    assert listed(waveform)[1:] == expected


def test_a_slow_start_is_seen_however_soon_after_another_event():
    for start_s in np.arange(1.5, 2.2, 0.04):
        ramp = [(start_s + 2 * share, 200 + 700 * share) for share in np.linspace(0, 1, 100)]
        assert find_events(heaters([(1, 200), *ramp], 6)).watts.sum() == pytest.approx(
            900, rel=0.02
        )


def test_a_small_load_shows_by_its_reactive_power():
    waveform = heaters([(0, 500), (2, 506)])
    leading = np.roll(waveform.voltage, -32) * 12 / 230**2
    waveform.current[2 * 6400 :] += leading[2 * 6400 :]
    assert listed(waveform)[1:] == [("on", 2, 6)]
    assert len(listed(heaters([(0, 500), (2, 506)]))) == 1


def test_the_start_is_kept_for_a_switch_on_alone(home):
    events = find_events(home.waveform([Use("kettle", -9, 9), Use("fridge", 1, 3)], 5))
    assert has_start(events.signatures).tolist() == [False, True, False]
    own = events.signatures[1]
    surge = 1 + 4 * np.exp(-(np.arange(1, 20) + 0.5) / 50 / 0.12)
    assert own[START][1:].std(axis=1) / own[1].std() == pytest.approx(surge, rel=0.12)


def test_signature_is_the_load_alone_while_others_run(home):
    alone = find_events(home.waveform([Use("television", 2, 4)], 6))
    beside = find_events(home.waveform([Use("kettle", -9, 9), Use("television", 2, 4)], 6))
    assert list(beside.change) == ["running", "on", "off"]
    for signature in (*beside.signatures[1:], alone.signatures[1]):
        assert np.abs(signature[1] - alone.signatures[0, 1]).max() < 0.06


def test_a_reversed_clamp_and_offsets_change_nothing(home):
    waveform = home.waveform([Use("light", -9, 9), Use("fridge", 1, 4)], 6)
    skewed = replace(waveform, voltage=waveform.voltage + 20, current=0.4 - waveform.current)
    expected, found = find_events(waveform), find_events(skewed)
    assert list(found.change) == list(expected.change) == ["running", "on", "off"]
    assert found.signatures == pytest.approx(expected.signatures, abs=0.02)


@pytest.mark.parametrize("level", [1.02, 0.95, 0.85])
def test_a_step_in_the_supply_is_no_event(level):
    waveform = heaters([(0, 3000)])
    gain = np.where(np.arange(len(waveform)) > 12_000, level, 1)
    sagging = replace(waveform, voltage=waveform.voltage * gain, current=waveform.current * gain)
    assert list(find_events(sagging).change) == ["running"]


def test_a_load_that_fires_every_other_cycle_is_one_event():
    steps = [(1 + k / 50, 1000 * (1 - k % 2)) for k in range(150)]
    assert listed(heaters(steps)) == [("on", 1, 500)]


@pytest.mark.parametrize(("period", "fired"), [(4, 1), (5, 2), (10, 3), (10, 7), (7, 3)])
def test_switchings_beside_a_load_that_fires_in_bursts(home, period, fired):
    steps = [(1 + k / 50, 1500 * (k % period < fired)) for k in range(500)]
    bursts = heaters([*steps, (11, 0)], 13)
    small, angle = heaters([(3.03, 40), (5.11, 0)], 13), 2 * np.pi * np.arange(len(bursts)) / 128
    since_s = np.arange(len(bursts)) / 6400 - 7.05
    motor = home.loads["fridge"].current(angle + 1, abs(since_s), 230) * (abs(since_s - 1.2) < 1.2)
    events = find_events(noisy(replace(small, current=small.current + bursts.current + motor)))
    assert list(events.change) == ["on", "on", "off", "on", "off", "off"]
    assert events.time_ns[1:5] / 1e9 == pytest.approx([3.03, 5.11, 7.05, 9.45], abs=0.05)
    mean_w = 1500 * fired / period
    assert events.watts == pytest.approx([mean_w, 40, 40, 120, 120, mean_w], rel=0.05)
    assert events.signatures[1, 1:].std(axis=1)[:21] == pytest.approx(40 / 230, rel=0.15)


def test_a_load_that_never_settles_still_switches_on():
    steps = [(0.5 + k / 50, 500 + 2 * (k % 25)) for k in range(75)]
    assert list(find_events(heaters(steps, 2)).change) == ["on"]


def test_a_long_gap_starts_afresh():
    waveform = heaters([(0, 100), (2, 300)])
    waveform.voltage[round(1.5 * 6400) : round(2.5 * 6400)] = np.nan
    assert listed(waveform) == [("running", 0.02, 100), ("running", 2.52, 300)]


def test_an_outage_is_a_gap():
    waveform = heaters([(0.5, 100)], 10)
    waveform.voltage[6400 * 2 : 6400 * 9] *= 0.01
    assert list(find_events(waveform).change) == ["on", "running"]


def test_a_blip_before_an_event_does_not_time_it():
    assert listed(heaters([(1, 60), (1.04, 0), (1.2, 200)])) == [("on", 1.2, 200)]


def test_refuses_what_is_no_mains_supply():
    with pytest.raises(InputError, match="voltage_scale"):
        find_events(heaters([], volts=0.5))
    with pytest.raises(InputError, match="sample rate"):
        find_events(replace(heaters([]), sample_rate=30_000))
