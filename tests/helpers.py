from dataclasses import replace

import numpy as np

from wattprint.schemas import Waveform


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def heaters(steps, seconds=4.0, rate=6400, hertz=50.0, volts=230.0, angle=1.0):
    """A clean supply, with a resistive load that takes each ``(from_s, watts)`` in turn."""
    time = np.arange(round(seconds * rate)) / rate
    voltage = np.sqrt(2) * volts * np.sin(2 * np.pi * hertz * time + angle)
    watts = np.zeros(len(time))
    for start_s, level in steps:
        watts[time >= start_s] = level
    return Waveform("meter", rate, voltage, voltage * watts / volts**2)


def panel(*phases, **options):
    """Two legs or three phases, each with the ``heaters`` of its own steps."""
    angles = 1 - 2 * np.pi * np.arange(len(phases)) / len(phases)
    each = [heaters(steps, angle=a, **options) for steps, a in zip(phases, angles, strict=True)]
    voltage, current = [one.voltage for one in each], [one.current for one in each]
    return Waveform("meter", each[0].sample_rate, voltage, current)


def exporting(waveform, watts):
    """The waveform beside an inverter that feeds in a clean current of ``watts`` on each phase."""
    current = waveform.current - watts * waveform.voltage / waveform.voltage.var()
    return replace(waveform, current=current)
