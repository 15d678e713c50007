"""The transform that writes a backfill's records, and what it shares with a stream's."""

import zlib
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from wattprint.io.rows import HeldRows, Receipt, Record

HELD_BYTES = 48 << 20
"""Rows are written once this much has gathered."""


@beam.ptransform_fn
def StageResults(records: beam.PCollection, folder: str) -> beam.PCollection:
    """Write records as files in a staging folder, and give a ``Receipt`` for each set of them."""
    return records | beam.WindowInto(beam.window.GlobalWindows()) | beam.ParDo(_StageFn(folder))


class _StageFn(beam.DoFn):
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def start_bundle(self) -> None:
        self.held = HeldRows()

    def process(self, record: Record) -> Iterator[Receipt]:
        self.held.add(record)
        if self.held.bytes >= HELD_BYTES:
            yield self.held.stage(self.folder)
            self.start_bundle()

    def finish_bundle(self) -> Iterator[Any]:
        if self.held.bytes:
            yield beam.window.GlobalWindows.windowed_value(self.held.stage(self.folder))


def shard_of(name: str | bytes, shards: int) -> int:
    """Return the shard of a meter, given by its name or its message's key."""
    return zlib.crc32(name.encode() if isinstance(name, str) else name) % shards
