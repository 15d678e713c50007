"""Publishing files, or simulated homes, to the topics that a stream reads."""

import contextlib
import heapq
import itertools
import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from wattprint.data import Home, ReadOptions, discover
from wattprint.data.discovery import Paths
from wattprint.data.options import DEFAULT_OPTIONS
from wattprint.data.sources import MAINS, Dataset, Recording
from wattprint.data.topics import Kafka
from wattprint.data.topics.writer import TopicWriter
from wattprint.data.waveforms import read_or_reject
from wattprint.pipelines.backfill import sort_power
from wattprint.pipelines.live.job import INPUT_TOPICS
from wattprint.pipelines.runner import Runner
from wattprint.schemas import InputError, PowerReadings, Reject, WattprintError, Waveform
from wattprint.schemas.messages import encode_frame, encode_readings
from wattprint.schemas.records import BATTERY, DAY_NS, SECOND_NS, BatteryReadings, Kind
from wattprint.signal.context import Context
from wattprint.signal.runs import group_rows, true_runs
from wattprint.signal.windows import PowerWindowing
from wattprint.transforms.files import STORAGE
from wattprint.transforms.power_files import read_shard
from wattprint.transforms.spill import plan_shards

_RUN_S, _RUN_READINGS = 3600, 4096
_FRAME_SAMPLES = 1 << 16
_LONGEST_PAUSE_S = 60
_PATIENCE_S = 120
_SHARD_ROWS = 250_000
_SIMULATED_DAYS, _SIMULATED_S = 1, 60


@dataclass
class Replayed:
    messages: Counter[Kind] = field(default_factory=Counter)
    rejects: int = 0
    """Rows and files that could not be read, and were left out."""
    first_reject: Reject | None = None
    notes: list[str] = field(default_factory=list)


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

    With a ``speed``, that many seconds of data take a second, and recordings play one by one.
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
    """Each meter's day, one day after another. Legs are added up second by second."""
    if not dataset.power:
        return
    windowing, runner = PowerWindowing.of(1, Context()), Runner(())
    with tempfile.TemporaryDirectory() as folder:
        with runner.workers:
            spills, receipts = sort_power(dataset, windowing, runner, folder)
        for receipt in receipts:
            replayed.rejects += receipt.rejects
            replayed.first_reject = replayed.first_reject or receipt.first_reject
        for shard in plan_shards(spills, _SHARD_ROWS):
            yield from (block for block, *_ in read_shard(shard, windowing) if len(block.mains))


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
                replayed.rejects += 1
                replayed.first_reject = replayed.first_reject or item
            else:
                yield item


def _power_of(home: Home) -> PowerReadings:
    series = home.power(_SIMULATED_DAYS)
    return PowerReadings(home.meter, series.time_ns, series.mains)


def _wave_of(home: Home) -> Waveform:
    waveform = home.waveform(home.busy_spell(_SIMULATED_S), _SIMULATED_S)
    return replace(waveform, start_ns=home.power(1).time_ns[0])


def _runs(blocks: Iterable[PowerReadings], speed: float | None) -> Iterator[_Message]:
    """Runs of readings. At a speed, each is a second's worth, and a day's meters take turns."""
    run_ns = round(min(speed or _RUN_S, _RUN_S) * SECOND_NS) or 1

    def runs_of(block: PowerReadings) -> Iterator[tuple[int, bool, _Message]]:
        measured = isinstance(block, BatteryReadings)
        order = np.argsort(block.time_ns, kind="stable")
        for run in group_rows(block.time_ns[order] // run_ns):
            for first in range(0, len(run), _RUN_READINGS):
                rows = order[run[first : first + _RUN_READINGS]]
                value = encode_readings(
                    block.time_ns[rows], block.mains[rows], BATTERY if measured else MAINS
                )
                message = _Message(int(block.time_ns[rows[-1]]), "power", block.meter, value)
                yield message.time_ns // run_ns, not measured, message

    for _, day in itertools.groupby(blocks, lambda block: block.time_ns[0] // DAY_NS):
        for _, together in itertools.groupby(day, lambda block: bool(speed) or block.meter):
            # A battery's run goes before the mains of its time, which then need not be searched.
            yield from (message for *_, message in heapq.merge(*map(runs_of, together)))


def _frames(block: Waveform) -> Iterator[_Message]:
    """Frames of up to a second, without the samples that are missing."""
    size = min(round(block.sample_rate), _FRAME_SAMPLES)
    for start, stop in true_runs(np.isfinite(block.voltage + block.current)).tolist():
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
