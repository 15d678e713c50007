"""Reading users' files inside a pipeline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.sources import Recording
from wattprint.data.waveforms import recording_windows
from wattprint.schemas import Reject
from wattprint.transforms.base import Transform
from wattprint.transforms.files import STORAGE


@dataclass(eq=False)
class ReadRecordings(Transform):
    """``Recording`` sources to the pair ``waveforms, rejects``. The waveforms are gathered."""

    options: ReadOptions = DEFAULT_OPTIONS

    def expand(self, recordings: beam.PCollection) -> Any:
        read = beam.FlatMap(_read, self.options).with_outputs("rejects", main="waveforms")
        waveforms, rejects = recordings | read
        return waveforms, rejects


def _read(recording: Recording, options: ReadOptions) -> Iterator[Any]:
    for item in recording_windows(recording, options, STORAGE):
        yield beam.pvalue.TaggedOutput("rejects", item) if isinstance(item, Reject) else item
