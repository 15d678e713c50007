"""The transforms that turn users' files and messages into blocks."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.sources import Recording
from wattprint.data.waveforms import read_or_reject, recording_windows
from wattprint.history.files import FileOutcome, PowerTask
from wattprint.io.metrics import count
from wattprint.io.storage import STORAGE
from wattprint.schemas import InputError, PowerReadings, Waveform
from wattprint.schemas.messages import (
    MessageBatch,
    ReadingBatch,
    decode_meter,
    decode_readings,
    reject_message,
)
from wattprint.transforms.base import Transform, split_rejects, tagged
from wattprint.transforms.coders import typed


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
    """Reads ``PowerTask``s, and gives their readings, ``Reject``s and ``FileOutcome``s."""

    def expand(self, tasks: beam.PCollection) -> Any:
        read = beam.FlatMap(_read_power).with_outputs("rejects", "outcomes", main="readings")
        return tuple(tasks | read)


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
    for item in task.read():
        if isinstance(item, PowerReadings):
            count("readings", len(item.time_ns))
        is_outcome = isinstance(item, FileOutcome)
        yield beam.pvalue.TaggedOutput("outcomes", item) if is_outcome else tagged(item)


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
