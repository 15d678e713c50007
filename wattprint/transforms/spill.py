"""Sorting rows by a key, through files.

Beam's local runner would hold all rows in memory to group them. So a backfill *spills* them into
sorted files, and reads those back in *shards* of bounded size, each of which holds whole keys.
"""

import uuid
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import apache_beam as beam
import msgspec
import numpy as np
import pyarrow as pa

from wattprint.transforms.files import STORAGE

SPILL_ROWS = 1 << 20
_GROUP_ROWS = 1 << 14
BUCKETS = 1 << 16


class Spill(msgspec.Struct, frozen=True, tag=True):
    """A sorted file, with how many rows each of its keys has; or why an input failed."""

    path: str
    keys: bytes = b""
    counts: bytes = b""
    error: str | None = None


class _Stretch(NamedTuple):
    """Some keys of a spill, whose rows begin at ``start``."""

    path: str
    start: int
    keys: np.ndarray
    counts: np.ndarray

    def read(self) -> pa.Table:
        size = int(self.counts.sum())
        groups = range(self.start // _GROUP_ROWS, (self.start + size - 1) // _GROUP_ROWS + 1)
        with STORAGE.open(self.path) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            table = pa.Table.from_batches(map(reader.get_batch, groups))
        own = table.slice(self.start % _GROUP_ROWS, size)
        # Taking copies, so the rest of the groups is freed.
        return own if 2 * size > len(table) else own.take(np.arange(size))


@dataclass(frozen=True, eq=False)
class Shard:
    stretches: list[_Stretch]

    @cached_property
    def size(self) -> int:
        return sum(int(stretch.counts.sum()) for stretch in self.stretches)

    def keys(self) -> np.ndarray:
        """Each row's."""
        return np.concatenate([np.repeat(one.keys, one.counts) for one in self.stretches])

    def read(self) -> pa.Table:
        """The rows with no ``key``, each column in one chunk."""
        return _joined([stretch.read() for stretch in self.stretches])


def buckets(meters: Sequence[str]) -> np.ndarray:
    """A hash of each name, below ``BUCKETS``."""
    return np.array([zlib.crc32(meter.encode()) % BUCKETS for meter in meters])


def count_rows(spills: Sequence[Spill]) -> int:
    return sum(int(np.frombuffer(spill.counts, np.int64).sum()) for spill in spills)


def count_keys(spills: Sequence[Spill]) -> int:
    """A key counts once for each spill that has it."""
    return sum(len(np.frombuffer(spill.keys, np.int64)) for spill in spills)


def plan_shards(spills: Sequence[Spill], rows: int) -> list[Shard]:
    """Divide the keys, in order, into shards of about this many rows."""
    if not spills:
        return []
    keys = [np.frombuffer(spill.keys, np.int64) for spill in spills]
    counts = [np.frombuffer(spill.counts, np.int64) for spill in spills]
    distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
    totals = np.bincount(which, np.concatenate(counts))
    firsts = distinct[np.unique((np.cumsum(totals) - totals) // rows, return_index=True)[1]]
    shards = [Shard([]) for _ in firsts]
    for spill, own_keys, own_counts in zip(spills, keys, counts, strict=True):
        offsets = np.append(0, np.cumsum(own_counts))
        bounds = np.append(np.searchsorted(own_keys, firsts), len(own_keys))
        for k in np.flatnonzero(np.diff(bounds)):
            own, start = slice(bounds[k], bounds[k + 1]), int(offsets[bounds[k]])
            shards[k].stretches.append(_Stretch(spill.path, start, own_keys[own], own_counts[own]))
    return shards


def _joined(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables).unify_dictionaries().combine_chunks()


class SpillFn(beam.DoFn):
    """A base for steps that give ``Spill``s of the tables that they ``hold``."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def start_bundle(self) -> None:
        self.tables: list[pa.Table] = []
        self.held = 0

    def hold(self, table: pa.Table) -> Iterator[Spill]:
        """The table needs a column ``key``."""
        if len(table):
            self.tables.append(table)
            self.held += len(table)
        if self.held >= SPILL_ROWS:
            yield self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        if self.tables:
            yield beam.window.GlobalWindows.windowed_value(self._flush())

    def _flush(self) -> Spill:
        table = _joined(self.tables)
        self.start_bundle()
        keys, table = table["key"].to_numpy(), table.drop_columns("key")
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            table, keys = table.take(order), keys[order]
        path = f"{self.folder}/{uuid.uuid4().hex}"
        with STORAGE.create(path) as file, pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table, _GROUP_ROWS)
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        return Spill(path, keys[firsts].tobytes(), np.diff(firsts, append=len(keys)).tobytes())
