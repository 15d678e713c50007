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


def mix(takes, events, rng, apart_s=(1.0, 4.0), fade_s=0.0, most=4):
    """A stream, and its ``(time_s, change, appliance)``.

    ``takes`` holds each appliance's recordings as cycles, which play forwards and backwards in
    turn. The voltage is that of one of them, so most currents meet a supply that is not their own.
    A switch-on rises over ``fade_s``.
    """
    times = 2 + np.cumsum(rng.uniform(*apart_s, events))
    count = int((times[-1] + 3) * HERTZ)

    def play(name, channel):
        cycles = takes[name][rng.integers(len(takes[name]))][channel]
        both_ways = np.concatenate([cycles, cycles[::-1]])
        return both_ways.take(np.arange(count) + rng.integers(999), axis=0, mode="wrap").ravel()

    names, running, truth = sorted(takes), {}, []
    voltage, current = play(rng.choice(names), 0), np.zeros(count * POINTS)
    for time_s in times:
        at = round(time_s * HERTZ * POINTS)
        if len(running) == most or (running and rng.random() < 0.35):
            name = rng.choice(sorted(running))
            current[at:] -= running.pop(name)[at:]
        else:
            name = rng.choice([name for name in names if name not in running])
            running[name] = play(name, 1)
            rising = running[name][at : at + round(fade_s * HERTZ * POINTS)]
            rising *= np.linspace(0, 1, len(rising))
            current[at:] += running[name][at:]
        truth.append((time_s, "on" if name in running else "off", str(name)))
    return Waveform("mix", HERTZ * POINTS, voltage, current), truth


def matches(found, truth, fade_s=0.0):
    """How many true events were found. They lie further apart than a match may be."""
    return sum(
        any(abs(time_s - seen_s) < MATCH_S + fade_s / 2 and what == seen for seen_s, *seen in found)
        for time_s, *what in truth
    )
