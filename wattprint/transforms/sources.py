"""The transforms that turn users' files and messages into blocks."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from wattprint.data.circuits import circuits_of, read_circuits
from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.sources import Recording
from wattprint.data.waveforms import read_or_reject, recording_windows
from wattprint.history.files import FileOutcome, PowerTask
from wattprint.io.metrics import count
from wattprint.io.readings import Withdrawal
from wattprint.io.storage import STORAGE
from wattprint.schemas import InputError, PowerReadings, Reject, Waveform
from wattprint.schemas.messages import (
    MessageBatch,
    ReadingBatch,
    decode_meter,
    decode_readings,
    reject_message,
)
from wattprint.transforms.base import Transform, split_rejects, tagged
from wattprint.transforms.circuits import FileCircuit
from wattprint.transforms.coders import typed


@dataclass
class FileMeters:
    """What a table of power says of its meters besides their readings.

    Attributes:
        zone: The time zone in which it was read, or the offset of its first time, if known.
        meters: The meters that it has readings for.
        blank_ns: For each meter, the first and the last time of a row with no usable value.
    """

    path: str
    zone: str | None
    meters: set[str] = field(default_factory=set)
    blank_ns: dict[str, tuple[int, int]] = field(default_factory=dict)

    def note_blank(self, meter: str, time_ns: int) -> None:
        """Take the time of one more row with no usable value."""
        first_ns, last_ns = self.blank_ns.get(meter, (time_ns, time_ns))
        self.blank_ns[meter] = min(first_ns, time_ns), max(last_ns, time_ns)


@dataclass(eq=False)
class ReadRecordings(Transform):
    """Reads ``Recording`` sources, and gives the pair of ``Waveform`` blocks and ``Reject``s.

    Args:
        options: How to read the files.
        gathered: Whether to cut each file into windows by itself, ready for
            ``WindowWaveforms(gathered=True)``. Turn it off where files continue each other.
    """

    options: ReadOptions = DEFAULT_OPTIONS
    gathered: bool = True

    def expand(self, recordings: beam.PCollection) -> Any:
        read = beam.FlatMap(_read_recording, self.options, self.gathered)
        waveforms, rejects = split_rejects(recordings, read)
        return typed(waveforms, Waveform), rejects


@dataclass(eq=False)
class ReadPowerFiles(Transform):
    """Reads ``PowerTask``s, and gives four collections.

    They hold the readings, the ``Reject``s, a ``FileOutcome`` and a ``FileMeters`` for each task,
    and the input for ``MergeCircuits``.
    """

    def expand(self, tasks: beam.PCollection) -> Any:
        tags = "rejects", "outcomes", "circuits"
        return tuple(tasks | beam.FlatMap(_read_power).with_outputs(*tags, main="readings"))


@dataclass(eq=False)
class DecodeReadings(Transform):
    """Decodes ``MessageBatch``es of power, and gives ``ReadingBatch``es and ``Reject``s."""

    def expand(self, batches: beam.PCollection) -> Any:
        readings, rejects = split_rejects(batches, beam.FlatMap(_decode))
        return typed(readings, ReadingBatch), rejects


def _read_recording(recording: Recording, options: ReadOptions, gathered: bool) -> Iterator[Any]:
    read = recording_windows if gathered else read_or_reject
    return map(tagged, read(recording, options, STORAGE))


def _read_power(task: PowerTask) -> Iterator[Any]:
    file = task.files[0]
    found, has_circuits = FileMeters(task.path, file.timezone), bool(circuits_of(file))
    for item in task.read():
        match item:
            case PowerReadings():
                count("readings", len(item.time_ns))
                found.meters.add(item.meter)
            case Reject(reading_ns=int(time_ns)):
                found.note_blank(item.meter or file.meter, time_ns)
            case Withdrawal() if has_circuits:
                yield TaggedOutput("circuits", item)
            case FileOutcome(record=record, error="") if record and has_circuits:
                yield from _read_circuits(task, record.source)
        yield TaggedOutput("outcomes", item) if isinstance(item, FileOutcome) else tagged(item)
    yield TaggedOutput("outcomes", found)


def _read_circuits(task: PowerTask, source: int) -> Iterator[Any]:
    for item in read_circuits(task.files[0], STORAGE):
        if isinstance(item, Reject):
            yield tagged(item)
        else:
            yield TaggedOutput("circuits", FileCircuit(item, task.arrival, source))


def _decode(batch: MessageBatch) -> Iterator[Any]:
    yield from map(tagged, batch.lost)
    readings, now_ms = ReadingBatch(), time.time_ns() // 1_000_000
    for message in batch.messages:
        try:
            meter = decode_meter(message.key)
            # By its timestamp, a message that is read again does not win over a later correction.
            arrival_ms = message.timestamp if 0 < message.timestamp < now_ms else now_ms
            mains, others, problem = decode_readings(message.value or b"", arrival_ms * 1000)
            if mains:
                readings.mains.append((meter, mains))
            if others:
                readings.others += ((meter, channel, flat) for channel, flat in others.items())
        except InputError as error:
            problem = str(error)
        if problem:
            yield tagged(reject_message(batch.topic, message, problem))
    yield readings
