"""Summaries of what sources hold, in a few figures and in bounded memory."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wattprint.data.options import ReadOptions
from wattprint.data.power import read_power_file
from wattprint.data.readings import ReadingBlock
from wattprint.data.sources import PowerFile, Recording
from wattprint.data.waveforms import recording_windows
from wattprint.schemas import Reject, Waveform
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.storage import Storage
from wattprint.signal.cycles import find_cycles
from wattprint.signal.grid import round_interval, to_grid, usual_spacing
from wattprint.signal.resample import held_means
from wattprint.signal.runs import consecutive_runs, group_rows

MOST_METERS = 10
_MOST_SPACINGS = 0.85


@dataclass
class RejectTally:
    """The number of a source's rejects, and the first of them."""

    count: int = 0
    first: Reject | None = None

    def add(self, reject: Reject) -> None:
        """Count a reject, and keep it if it is the first."""
        self.count += 1
        self.first = self.first or reject


@dataclass
class Tally:
    """Running figures for one quantity of one meter."""

    readings: int = 0
    filled: int = 0
    """How many of the readings the reader made up."""
    first_ns: int = np.iinfo(np.int64).max
    first_w: float = np.nan
    last_ns: int = 0
    lowest_w: float = np.inf
    highest_w: float = -np.inf
    spacing_s: float = 0
    """The median time between readings."""
    long_spacing_s: float = 0
    """A time between readings that few exceed."""
    interval_s: int = 0
    """The length of the intervals over which samples are averaged, and gaps are counted."""
    energy_wh: float = 0
    covered_s: float = 0
    runs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """The start and stop of each run of intervals with a reading."""

    @property
    def mean_w(self) -> float:
        """The mean power over the time that has readings."""
        return self.energy_wh * 3600 / self.covered_s

    @property
    def gaps_s(self) -> np.ndarray:
        """The length of each gap. An uneven meter misses an interval now and then without one."""
        missed = self.runs[1:, 0] - self.runs[:-1, 1]
        return missed[missed > (self.long_spacing_s > self.interval_s)] * self.interval_s

    def add(self, time_ns: np.ndarray, watts: np.ndarray, length_ns: np.ndarray | None) -> None:
        """Count finite readings. An interval that two blocks of samples share counts once."""
        if not self.readings:
            self.spacing_s = usual_spacing(time_ns)
            self.long_spacing_s = usual_spacing(time_ns, _MOST_SPACINGS)
            whole_hours_s = round(self.spacing_s / 3600) * 3600
            self.interval_s = max(round_interval(self.long_spacing_s), whole_hours_s)
        self.readings += len(watts)
        if time_ns[row := time_ns.argmin()] < self.first_ns:
            self.first_ns, self.first_w = int(time_ns[row]), float(watts[row])
        self.last_ns = max(self.last_ns, int(time_ns.max()))
        self.lowest_w = min(self.lowest_w, float(watts.min()))
        self.highest_w = max(self.highest_w, float(watts.max()))
        # Samples are weighted by how long they held, as in a backfill, whose rows divide an hour.
        is_held = length_ns is None and 3600 % self.interval_s == 0
        index, means = (held_means if is_held else to_grid)(time_ns, watts, self.interval_s)
        fresh = np.searchsorted(self.runs.ravel(), index, "right") % 2 == 0
        index = index[fresh]
        if length_ns is None:
            watts, length_ns = means[fresh], np.full(len(index), self.interval_s * SECOND_NS)
        self.energy_wh += float(np.sum(watts * (length_ns / SECOND_NS))) / 3600
        self.covered_s += float(np.sum(length_ns / SECOND_NS))
        runs = index[consecutive_runs(index) - [0, 1]] + [0, 1]
        edges, counts = np.unique(np.concatenate([self.runs, runs]), return_counts=True)
        self.runs = edges[counts == 1].reshape(-1, 2)


@dataclass
class PowerSurvey:
    """What a table of power, or the channels of a house, turned out to hold."""

    tallies: dict[str, dict[str, list[Tally]]] = field(default_factory=dict)
    """For each of the first meters and each quantity, a tally of every channel that adds to it."""
    meters: set[str] = field(default_factory=set)
    rejects: RejectTally = field(default_factory=RejectTally)
    notes: list[str] = field(default_factory=list)
    """What is odd about the readings."""


def survey_power(files: Iterable[PowerFile], storage: Storage) -> PowerSurvey:
    """Read a table, or all channels of a house, and summarise the readings."""
    survey = PowerSurvey()
    for file in files:
        tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
        for block in read_power_file(file, storage, True, survey.notes.append):
            if isinstance(block, Reject):
                survey.rejects.add(block)
            else:
                _add_block(survey, tallies, block)
        for (meter, name), tally in tallies.items():
            survey.tallies[meter].setdefault(name, []).append(tally)
    return survey


def _add_block(
    survey: PowerSurvey, tallies: dict[tuple[str, str], Tally], block: ReadingBlock
) -> None:
    for rows in group_rows(block.codes):
        meter = block.meters[block.codes[rows[0]]]
        survey.meters.add(meter)
        if meter not in survey.tallies and len(survey.tallies) == MOST_METERS:
            continue
        survey.tallies.setdefault(meter, {})
        for name, watts in block.watts.items():
            if len(known := rows[np.isfinite(watts[rows])]):
                length_ns = None if block.length_ns is None else block.length_ns[known]
                tallies[meter, name].add(block.time_ns[known], watts[known], length_ns)
                if block.filled is not None:
                    tallies[meter, name].filled += int(block.filled[known].sum())


@dataclass
class WaveformSurvey:
    """Running figures for a recording."""

    sample_rate: float = 0
    start_ns: int = np.iinfo(np.int64).max
    stop_ns: int = 0
    seconds: float = 0
    """The length of the samples that are not missing."""
    cycles: int = 0
    sums: np.ndarray = field(default_factory=lambda: np.zeros(3))
    rejects: RejectTally = field(default_factory=RejectTally)

    @property
    def means(self) -> np.ndarray:
        """The first phase's mean hertz and RMS volts, and the mean watts of all phases."""
        return self.sums / max(self.cycles, 1)

    def add(self, window: Waveform) -> None:
        """Count the samples and cycles in a window's span."""
        start_ns, stop_ns = window.span or (window.start_ns, window.stop_ns)
        start_ns, stop_ns = max(start_ns, window.start_ns), min(stop_ns, window.stop_ns)
        rate = self.sample_rate = window.sample_rate
        phases = window.each_phase()
        self.start_ns, self.stop_ns = min(self.start_ns, start_ns), max(self.stop_ns, stop_ns)
        low, high = (round((t - window.start_ns) * rate / SECOND_NS) for t in (start_ns, stop_ns))
        self.seconds += np.count_nonzero(np.isfinite(phases[0].voltage[low:high])) / rate
        cycles, *others = (
            found[(found.start >= low) & (found.start < high)] for found in map(find_cycles, phases)
        )
        self.sums[2] += len(cycles) * sum(other.watts.mean() for other in others if len(other))
        self.cycles += len(cycles)
        self.sums += np.sum([rate / (cycles.stop - cycles.start), cycles.volts, cycles.watts], 1)


def survey_recording(
    recording: Recording, options: ReadOptions, storage: Storage
) -> WaveformSurvey:
    """Read a recording, and summarise its samples and cycles."""
    survey = WaveformSurvey()
    for item in recording_windows(recording, options, storage):
        if isinstance(item, Reject):
            survey.rejects.add(item)
        else:
            survey.add(item)
    return survey
