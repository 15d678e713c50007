"""Publishing files, or simulated homes, to the topics that a stream reads."""

import contextlib
import heapq
import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from wattprint.data import Home, ReadOptions, discover
from wattprint.data.discovery import Paths
from wattprint.data.options import DEFAULT_OPTIONS
from wattprint.data.sources import Dataset, Recording
from wattprint.data.waveforms import read_or_reject
from wattprint.history.files import FileOutcome, plan_tasks
from wattprint.history.meter import CHANNELS
from wattprint.io.kafka import Kafka
from wattprint.io.kafka.writer import TopicWriter
from wattprint.io.readings import split_by_day
from wattprint.io.storage import STORAGE
from wattprint.pipelines.live.job import INPUT_TOPICS
from wattprint.runners.spill import sorted_groups
from wattprint.schemas import InputError, PowerReadings, Reject, WattprintError, Waveform
from wattprint.schemas.frames import encode_frame
from wattprint.schemas.messages import encode_readings
from wattprint.schemas.records import DAY_NS, MAINS, SECOND_NS, SOLAR, Kind
from wattprint.signal.cells import merge_readings
from wattprint.signal.runs import group_rows, true_runs

_RUN_S, _RUN_READINGS = 3600, 4096
_FRAME_SAMPLES = 1 << 16
_LONGEST_PAUSE_S = 60
_PATIENCE_S = 120
_SIMULATED_DAYS, _SIMULATED_S = 1, 60


@dataclass
class Replayed:
    """What a replay has sent, and what it has left out."""

    messages: Counter[Kind] = field(default_factory=Counter)
    rejects: int = 0
    """Rows and files that could not be read, and were left out."""
    first_reject: Reject | None = None
    notes: list[str] = field(default_factory=list)

    def note(self, reject: Reject) -> None:
        self.rejects += 1
        self.first_reject = self.first_reject or reject


class _Message(NamedTuple):
    time_ns: int
    """When its meter could have sent it."""
    kind: Kind
    meter: str
    value: bytes


def replay(
    data: Paths,
    kafka: Kafka,
    speed: float | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    simulate: int = 0,
    on_progress: Callable[[Replayed], None] = lambda replayed: None,
) -> Replayed:
    """Publish each meter's data in order of time, and that of ``simulate`` simulated homes.

    Args:
        data: Files, folders and globs, as for a backfill.
        kafka: The brokers and topics.
        speed: How many seconds of data take a second. Recordings then play one by one. By default
            all is sent as fast as it can be.
        options: How to read the files.
        on_progress: Is told the totals after each message.
    """
    if speed is not None and not 0 < speed < math.inf:
        raise WattprintError("--speed must be above 0")
    dataset = discover(data, STORAGE, options) if data or not simulate else Dataset()
    dataset.check()
    topics = {kind: kafka.topic(name) for kind, name in INPUT_TOPICS.items()}
    kafka.ensure_topics(list(topics.values()), STORAGE)
    replayed, homes = Replayed(notes=dataset.notes), [Home(seed) for seed in range(simulate)]
    with (
        kafka.plain_errors(),
        contextlib.closing(TopicWriter(kafka.settings(STORAGE), _PATIENCE_S)) as writer,
    ):
        readings = itertools.chain(_read_power(dataset, replayed), map(_power_of, homes))
        blocks = itertools.chain(_read_waveforms(dataset, options, replayed), map(_wave_of, homes))
        runs, frames = _runs(readings, speed), (f for block in blocks for f in _frames(block))
        for message in _paced([runs, frames], speed) if speed else itertools.chain(runs, frames):
            writer.send(topics[message.kind], message.meter, message.value)
            replayed.messages[message.kind] += 1
            on_progress(replayed)
        writer.flush()
    if not replayed.messages:
        raise InputError(str(replayed.first_reject or "the mains' legs share no time"))
    return replayed


def _read_power(dataset: Dataset, replayed: Replayed) -> Iterator[PowerReadings]:
    """Yield each meter's readings of each day, one day after another, with its battery first."""

    def by_day_and_meter() -> Iterator[tuple[str, PowerReadings]]:
        for item in (item for task in plan_tasks(dataset.power) for item in task.read()):
            if isinstance(item, PowerReadings):
                yield from ((f"{day:06} {item.meter}", part) for day, part in split_by_day(item))
            elif isinstance(item, Reject):
                replayed.note(item)
            elif isinstance(item, FileOutcome):
                if item.error:
                    raise InputError(item.error)
                replayed.notes += item.notes

    for _, blocks in sorted_groups(by_day_and_meter()):
        for channel in (SOLAR, *reversed(CHANNELS)):
            if parts := [block for block in blocks if block.channel == channel]:
                readings = merge_readings(parts).known()
                if len(readings.mains):
                    yield readings


def _read_waveforms(
    dataset: Dataset, options: ReadOptions, replayed: Replayed
) -> Iterator[Waveform]:
    def start_ns(recording: Recording) -> int:
        """Files that continue each other must go in order."""
        items = read_or_reject(recording, options, STORAGE) if recording.excerpt else []
        return next((item.start_ns for item in items if isinstance(item, Waveform)), 0)

    for recording in sorted(dataset.recordings, key=start_ns):
        for item in read_or_reject(recording, options, STORAGE):
            if isinstance(item, Reject):
                replayed.note(item)
            else:
                yield item


def _power_of(home: Home) -> PowerReadings:
    series = home.power(_SIMULATED_DAYS)
    return PowerReadings(home.meter, series.time_ns, series.mains)


def _wave_of(home: Home) -> Waveform:
    waveform = home.waveform(home.busy_spell(_SIMULATED_S), _SIMULATED_S)
    return replace(waveform, start_ns=home.power(1).time_ns[0])


def _runs(blocks: Iterable[PowerReadings], speed: float | None) -> Iterator[_Message]:
    """Yield runs of readings. At a speed, each is a second's worth, and the meters take turns."""
    run_ns = round(min(speed or _RUN_S, _RUN_S) * SECOND_NS) or 1

    def runs_of(block: PowerReadings) -> Iterator[tuple[int, bool, _Message]]:
        for run in group_rows(block.time_ns // run_ns):
            for first in range(0, len(run), _RUN_READINGS):
                rows = run[first : first + _RUN_READINGS]
                value = encode_readings(block.time_ns[rows], block.mains[rows], block.channel)
                message = _Message(int(block.time_ns[rows[-1]]), "power", block.meter, value)
                yield message.time_ns // run_ns, block.channel == MAINS, message

    for _, day in itertools.groupby(blocks, lambda block: block.time_ns[0] // DAY_NS):
        for _, together in itertools.groupby(day, lambda block: bool(speed) or block.meter):
            # Other channels go before the mains of their time, whose rows depend on them.
            yield from (message for *_, message in heapq.merge(*map(runs_of, together)))


def _frames(block: Waveform) -> Iterator[_Message]:
    """Yield frames of up to a second, without the samples that are missing."""
    size = min(round(block.sample_rate), _FRAME_SAMPLES // block.phases)
    present = np.isfinite(block.voltage + block.current).reshape(-1, len(block)).all(axis=0)
    for start, stop in true_runs(present).tolist():
        for first in range(start, stop, size):
            frame = block.take(first, min(first + size, stop))
            yield _Message(frame.stop_ns, "waveform", block.meter, encode_frame(frame))


def _paced(streams: list[Iterator[_Message]], speed: float) -> Iterator[_Message]:
    """Play the streams side by side, each from its own start. Long gaps are cut short."""

    def timed(messages: Iterator[_Message]) -> Iterator[tuple[float, _Message]]:
        due_s, last_ns = 0.0, math.inf
        for message in messages:
            due_s += min(max(message.time_ns - last_ns, 0) / SECOND_NS / speed, _LONGEST_PAUSE_S)
            last_ns = message.time_ns
            yield due_s, message

    started = None
    for due_s, message in heapq.merge(*map(timed, streams)):
        started = started or time.monotonic()
        time.sleep(max(started + due_s - time.monotonic(), 0))
        yield message
