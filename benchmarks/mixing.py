"""Steady recordings of single appliances, mixed into one meter's stream, and its scoring.

The currents are real, but the switching is synthetic: it has no inrush, and one load does not
disturb another's supply.
"""

import numpy as np

from wattprint.data.options import DEFAULT_OPTIONS
from wattprint.data.waveforms import recording_windows
from wattprint.schemas import Waveform
from wattprint.schemas.storage import LOCAL
from wattprint.signal.cycles import POINTS, find_cycles, resample_cycles

HERTZ = 50
MATCH_S = 0.1


def recorded_cycles(recording):
    """(2, cycles, POINTS): voltage and current."""
    waveform = next(iter(recording_windows(recording, DEFAULT_OPTIONS, LOCAL)))
    return resample_cycles(waveform, find_cycles(waveform))


def schedule(names, events, rng, apart_s=(1.0, 4.0), most=4):
    """Yields each ``(time_s, change, appliance)`` of a home with up to ``most`` loads on."""
    running = set()
    for time_s in 2 + np.cumsum(rng.uniform(*apart_s, events)):
        if len(running) == most or (running and rng.random() < 0.35):
            running.remove(name := str(rng.choice(sorted(running))))
        else:
            running.add(name := str(rng.choice([name for name in names if name not in running])))
        yield time_s, "on" if name in running else "off", name


def play(takes, truth, rng, seconds, fade_s=0.0):
    """A stream of these switchings, and each appliance's watts in each cycle.

    ``takes`` holds each appliance's recordings as cycles, which play forwards and backwards in
    turn. The voltage is that of one of them, so most currents meet a supply that is not their own.
    A switch-on rises over ``fade_s``.
    """
    count = int(seconds * HERTZ)

    def looped(name, channel, cycles):
        take = takes[name][rng.integers(len(takes[name]))][channel].astype(np.float32)
        both_ways = np.concatenate([take, take[::-1]]) - take.mean()
        return both_ways.take(np.arange(cycles) + rng.integers(999), axis=0, mode="wrap")

    voltage = looped(rng.choice(sorted(takes)), 0, count)
    current, watts = np.zeros_like(voltage), {name: np.zeros(count) for name in takes}
    for number, (on_s, change, name) in enumerate(truth):
        if change == "on":
            off_s = next((t for t, _, other in truth[number + 1 :] if other == name), seconds)
            rows = slice(int(on_s * HERTZ), min(int(off_s * HERTZ) + 1, count))
            own = looped(name, 1, rows.stop - rows.start)
            samples = own.ravel()
            start, stop = (round((t * HERTZ - rows.start) * POINTS) for t in (on_s, off_s))
            samples[:start] = samples[stop:] = 0
            rising = samples[start : start + round(fade_s * HERTZ * POINTS)]
            rising *= np.linspace(0, 1, len(rising))
            current[rows] += own
            watts[name][rows] += np.einsum("cp,cp->c", own, voltage[rows]) / POINTS
    return Waveform("mix", HERTZ * POINTS, voltage.ravel(), current.ravel()), watts


def mix(takes, events, rng, apart_s=(1.0, 4.0), fade_s=0.0):
    """A stream with a random ``schedule``, and that schedule."""
    truth = list(schedule(sorted(takes), events, rng, apart_s))
    return play(takes, truth, rng, truth[-1][0] + 3, fade_s)[0], truth


def matches(found, truth, fade_s=0.0):
    """How many true events were found. They lie further apart than a match may be."""
    return sum(
        any(abs(time_s - seen_s) < MATCH_S + fade_s / 2 and what == seen for seen_s, *seen in found)
        for time_s, *what in truth
    )
