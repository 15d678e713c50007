"""Mains cycles, from the voltage's zero crossings.

Each cycle depends only on the samples within about 50 ms of it, so overlapping windows of one
stream find the same cycles.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from wattprint.schemas import Waveform
from wattprint.signal.compiled import kernel
from wattprint.signal.runs import true_runs

POINTS = 128
"""Points in a resampled cycle."""

MIN_HZ, MAX_HZ = 42.0, 70.0
_SEARCH_RATE = 2000
# A tenth of a second holds whole cycles at both 50 and 60 Hz, so its mean is the probe's offset.
_OFFSET_S = 0.1
_SMOOTH_S = 0.001
_CONFIRM_S = 0.003


@dataclass(frozen=True, eq=False)
class Cycles:
    """One entry per cycle. ``start`` and ``stop`` are fractional sample positions."""

    start: np.ndarray
    stop: np.ndarray
    watts: np.ndarray
    volts: np.ndarray
    """RMS, without the offset."""
    sample_rate: float

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: np.ndarray) -> "Cycles":
        columns = self.start[rows], self.stop[rows], self.watts[rows], self.volts[rows]
        return Cycles(*columns, self.sample_rate)

    @property
    def frequency_hz(self) -> float:
        return float(self.sample_rate / np.median(self.stop - self.start))


def find_cycles(waveform: Waveform) -> Cycles:
    """Find each whole cycle, from one rising zero crossing to the next.

    A cycle with a missing sample, or outside 42 to 70 Hz, is left out.
    """
    voltage, current, rate = waveform.voltage, waveform.current, waveform.sample_rate
    stretches = np.array([[0, len(voltage)]])
    if not np.isfinite(voltage.sum()):
        stretches = true_runs(np.isfinite(voltage))
    step, first_sample = max(int(rate // _SEARCH_RATE), 1), waveform.first_sample
    edges = [np.empty((0, 2))]
    for start, stop in stretches[np.diff(stretches)[:, 0] > rate / MAX_HZ].tolist():
        start += -(first_sample + start) % step
        for sign in (1.0, -1.0):
            crossings = start + _crossings(voltage[start:stop], step, rate / step, sign)
            # A capture of two cycles may hold its only whole one between falling crossings.
            if len(crossings) > 1 or len(stretches) > 1:
                break
        edges.append(np.column_stack([crossings[:-1], crossings[1:]]))
    starts, stops = np.concatenate(edges).T.copy()
    watts, volts, smoothness = _measure(voltage, current, starts, stops)
    hertz = rate / (stops - starts)
    good = (hertz > MIN_HZ) & (hertz < MAX_HZ) & (smoothness > 0.6) & np.isfinite(watts)
    return Cycles(starts, stops, watts, volts, rate)[good]


def mean_cycle(waveform: Waveform, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """(2, POINTS): voltage and current, averaged over the given cycles, without their offsets."""
    positions = start[:, None] + (stop - start)[:, None] * (np.arange(POINTS) / POINTS)
    width = int((stop[0] - start[0]) / POINTS) | 1
    low, high = max(int(start[0]) - width, 0), int(stop[-1]) + width + 1
    samples = np.stack([waveform.voltage[low:high], waveform.current[low:high]], dtype=np.float64)
    samples[~np.isfinite(samples)] = 0
    samples = uniform_filter1d(samples, width, mode="nearest")
    grid = np.arange(low, low + samples.shape[1])
    cycle = np.array([np.interp(positions, grid, channel).mean(axis=0) for channel in samples])
    return cycle - cycle.mean(axis=1, keepdims=True)


@kernel
def _crossings(voltage: np.ndarray, step: int, search_rate: float, sign: float) -> np.ndarray:
    """Where ``sign * voltage`` rises through its offset, sought in means of ``step`` samples."""
    count = len(voltage) // step
    total = np.zeros(count + 1)
    lowest, highest = np.inf, -np.inf
    for block in range(count):
        samples = voltage[block * step : (block + 1) * step]
        level = 0.0
        for sample in range(step):
            level += samples[sample]
        level *= sign / step
        total[block + 1] = total[block] + level
        lowest, highest = min(lowest, level), max(highest, level)

    half, long = round(_SMOOTH_S * search_rate), round(_OFFSET_S * search_rate)
    smooth = np.empty(count)
    for block in range(count):
        reach = min(half, block, count - 1 - block)
        offset = (lowest + highest) / 2
        if count >= long:
            first = min(max(block - long // 2, 0), count - long)
            offset = (total[first + long] - total[first]) / long
        smooth[block] = (total[block + reach + 1] - total[block - reach]) / (2 * reach + 1) - offset

    confirm = round(_CONFIRM_S * search_rate)
    crossings = np.empty(count // confirm + 1)
    found, last = 0, -count - 2 * confirm
    for block in range(count - 1):
        here, following = smooth[block], smooth[block + 1]
        # Noise crosses zero too, but does not stay on each side for milliseconds.
        if (
            here < 0 <= following
            and block - last > 2 * confirm
            and smooth[max(block - confirm, 0)] < 0 <= smooth[min(block + confirm, count - 1)]
        ):
            crossings[found] = (block + here / (here - following)) * step + (step - 1) / 2
            found, last = found + 1, block
    return crossings[:found]


@kernel
def _measure(
    voltage: np.ndarray, current: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cycle's power, RMS voltage, and likeness to mains (0.9 for a sine, 0 for noise)."""
    watts, volts, smoothness = np.empty(len(starts)), np.empty(len(starts)), np.empty(len(starts))
    for cycle in range(len(starts)):
        first, last = int(starts[cycle]) + 1, int(stops[cycle]) + 1
        cycle_voltage, cycle_current = voltage[first:last], current[first:last]
        count = last - first
        sum_v = sum_i = sum_vi = sum_vv = first_half = 0.0
        for sample in range(count):
            v, i = np.float64(cycle_voltage[sample]), np.float64(cycle_current[sample])
            sum_v += v
            sum_i += i
            sum_vi += v * i
            sum_vv += v * v
        for sample in range(count // 2):
            first_half += cycle_voltage[sample]
        # The voltage is zero at both ends, so whole samples over the exact period lose nothing.
        period = stops[cycle] - starts[cycle]
        watts[cycle] = (sum_vi - sum_v * sum_i / count) / period
        volts[cycle] = np.sqrt(max(sum_vv - sum_v * sum_v / count, 0.0) / period)
        smoothness[cycle] = abs(first_half / (count // 2) - sum_v / count) / volts[cycle]
    return watts, volts, smoothness
