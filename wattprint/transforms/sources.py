"""Reading users' files inside a pipeline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.sources import Recording
from wattprint.data.waveforms import read_or_reject, recording_windows
from wattprint.schemas import Reject
from wattprint.transforms.base import Transform
from wattprint.transforms.files import STORAGE


@dataclass(eq=False)
class ReadRecordings(Transform):
    """``Recording`` sources to the pair ``waveforms, rejects``.

    The waveforms are ``gathered`` within each file. Turn that off where files continue each other.
    """

    options: ReadOptions = DEFAULT_OPTIONS
    gathered: bool = True

    def expand(self, recordings: beam.PCollection) -> Any:
        read = beam.FlatMap(_read, self.options, self.gathered)
        waveforms, rejects = recordings | read.with_outputs("rejects", main="waveforms")
        return waveforms, rejects


def _read(recording: Recording, options: ReadOptions, gathered: bool) -> Iterator[Any]:
    for item in (recording_windows if gathered else read_or_reject)(recording, options, STORAGE):
        yield beam.pvalue.TaggedOutput("rejects", item) if isinstance(item, Reject) else item
