"""Sorting power readings by window and meter, through files.

A meter's readings may lie in any file, in any order. Beam's local runner would hold all of them
in memory to group them, so a backfill first *spills* them into sorted files, and then reads those
back in *shards* of bounded size, each of which holds whole windows with their context.
"""

import uuid
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wattprint.data.options import ReadOptions
from wattprint.data.power import ReadingBlock, read_power_file
from wattprint.data.sources import MAINS, PowerFile
from wattprint.schemas import InputError, PowerReadings, Reject
from wattprint.schemas.records import DAY_NS, SECOND_NS
from wattprint.signal.grid import add_channels, to_grid, too_coarse, too_sparse
from wattprint.signal.runs import group_rows
from wattprint.signal.windows import PowerWindowing
from wattprint.transforms.base import Transform, count, split_rejects, tagged
from wattprint.transforms.files import STORAGE

SPILL_ROWS = 1 << 20
_GROUP_ROWS = 1 << 14
_BUCKETS = 1 << 16
"""A key is a window's number times this, plus a hash of the meter below this."""


class Spill(msgspec.Struct, frozen=True, tag=True):
    """A sorted file, with how many rows each of its keys has; or why an input failed."""

    path: str
    keys: bytes = b""
    counts: bytes = b""
    error: str | None = None
    unsuited: str | None = None
    """Why a model cannot take an input that was read."""


@dataclass(frozen=True)
class Shard:
    rows: list[tuple[str, int, int]]
    """A spill's path, and the start and stop of the rows to read from it."""

    @property
    def size(self) -> int:
        return sum(stop - start for _, start, stop in self.rows)


@dataclass(eq=False)
class SpillPower(Transform):
    """``PowerFile`` sources to the pair ``spills, rejects``."""

    folder: str
    windowing: PowerWindowing
    options: ReadOptions

    def expand(self, files: beam.PCollection) -> Any:
        spill = _SpillFn(self.folder, self.windowing, self.options)
        return split_rejects(files, beam.ParDo(spill))


@dataclass(eq=False)
class ReadShards(Transform):
    """Shards to the pair ``readings, rejects``. The readings are gathered."""

    windowing: PowerWindowing

    def expand(self, shards: beam.PCollection) -> Any:
        return split_rejects(shards, beam.FlatMap(_read_usable, self.windowing))


def plan_shards(spills: Sequence[Spill], rows: int) -> list[Shard]:
    """Divide the keys, in order, into shards of about this many rows."""
    keys = [np.frombuffer(spill.keys, np.int64) for spill in spills]
    counts = [np.frombuffer(spill.counts, np.int64) for spill in spills]
    distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
    totals = np.bincount(which, np.concatenate(counts))
    firsts = distinct[np.unique((np.cumsum(totals) - totals) // rows, return_index=True)[1]]
    shards = [Shard([]) for _ in firsts]
    for spill, own_keys, own_counts in zip(spills, keys, counts, strict=True):
        offsets = np.append(0, np.cumsum(own_counts))
        bounds = np.append(offsets[np.searchsorted(own_keys, firsts)], offsets[-1])
        for k in np.flatnonzero(np.diff(bounds)):
            shards[k].rows.append((spill.path, int(bounds[k]), int(bounds[k + 1])))
    return shards


def read_shard(shard: Shard, windowing: PowerWindowing) -> Iterator[tuple[PowerReadings, str]]:
    """Each meter's window, in order of the windows, and a file that it came from."""
    table = pa.concat_tables(_read_rows(*rows) for rows in shard.rows)
    meters = table["meter"].combine_chunks().dictionary_encode()
    codes, names = meters.indices.to_numpy(), meters.dictionary.to_pylist()
    keys, time_ns, watts, leg, legs = (
        table[name].to_numpy() for name in ("key", "time_ns", "watts", "leg", "legs")
    )
    for rows in group_rows(keys // _BUCKETS * len(names) + codes):
        first = rows[0]
        readings = time_ns[rows], watts[rows]
        if legs[first] > 1:
            own = (rows[leg[rows] == k] for k in range(legs[first]))
            index, mains = add_channels(
                [to_grid(time_ns[some], watts[some], windowing.interval_s) for some in own]
            )
            readings = index * (windowing.interval_s * SECOND_NS), mains
        meter, span = names[codes[first]], windowing.span(int(keys[first] // _BUCKETS))
        own_rows = rows[span.holds(time_ns[rows])]
        if len(own_rows):
            yield PowerReadings(meter, *readings, span), table["source"][own_rows[0]].as_py()


def _read_usable(shard: Shard, windowing: PowerWindowing) -> Iterator[Any]:
    for readings, source in read_shard(shard, windowing):
        if readings.span and (problem := too_coarse(readings.time_ns, windowing.interval_s)):
            day = np.datetime64(readings.span.start_ns // DAY_NS, "D")
            yield tagged(Reject(source, f"meter {readings.meter} on {day}", problem))
        else:
            yield readings


def _read_rows(path: str, start: int, stop: int) -> pa.Table:
    groups = range(start // _GROUP_ROWS, (stop - 1) // _GROUP_ROWS + 1)
    with STORAGE.open(path) as file:
        table = pq.ParquetFile(file, pre_buffer=False).read_row_groups(groups, use_threads=False)
    # Taking copies, so the rest of the row groups is freed.
    return table.take(np.arange(stop - start) + start % _GROUP_ROWS)


class _SpillFn(beam.DoFn):
    def __init__(self, folder: str, windowing: PowerWindowing, options: ReadOptions) -> None:
        self.folder, self.windowing, self.options = folder, windowing, options

    def start_bundle(self) -> None:
        self.tables: list[pa.Table] = []
        self.held = 0

    def process(self, file: PowerFile) -> Iterator[Any]:
        try:
            for item in read_power_file(file, self.options, STORAGE):
                if isinstance(item, Reject):
                    yield tagged(item)
                    continue
                count("readings", len(item.time_ns))
                if problem := too_sparse(item.time_ns, self.windowing.interval_s):
                    yield Spill(file.path, unsuited=f"{file.path}: {problem}")
                self.tables.append(self._keyed(item, file))
                self.held += len(self.tables[-1])
                if self.held >= SPILL_ROWS:
                    yield self._flush()
        except InputError as error:
            # Raised here, it would be retried, and reach the user inside a runner's traceback.
            yield Spill(file.path, error=str(error))

    def finish_bundle(self) -> Iterator[Any]:
        if self.tables:
            yield beam.window.GlobalWindows.windowed_value(self._flush())

    def _keyed(self, block: ReadingBlock, file: PowerFile) -> pa.Table:
        rows, numbers = self.windowing.spread(block.time_ns)
        buckets = np.array([zlib.crc32(meter.encode()) % _BUCKETS for meter in block.meters])
        codes = block.codes[rows]
        return pa.table(
            {
                "key": numbers * _BUCKETS + buckets[codes],
                "meter": pa.array(block.meters).take(codes),
                "time_ns": block.time_ns[rows],
                "watts": block.watts[MAINS][rows],
                "leg": np.full(len(rows), file.leg, np.int16),
                "legs": np.full(len(rows), file.legs, np.int16),
                "source": pa.DictionaryArray.from_arrays(
                    np.zeros(len(rows), np.int32), [file.path]
                ),
            }
        )

    def _flush(self) -> Spill:
        table = pa.concat_tables(self.tables).unify_dictionaries()
        self.start_bundle()
        keys = table["key"].to_numpy()
        order = np.argsort(keys, kind="stable")
        path = f"{self.folder}/{uuid.uuid4().hex}"
        with STORAGE.create(path) as file:
            pq.write_table(
                table.take(order),
                file,
                _GROUP_ROWS,
                use_dictionary=["key", "meter", "leg", "legs", "source"],
                compression="none",
                write_statistics=False,
            )
        keys, counts = np.unique(keys[order], return_counts=True)
        return Spill(path, keys.tobytes(), counts.tobytes())
