"""What a results folder remembers of each meter: its readings, and its battery's checkpoints.

``_readings/`` has a row for each block of readings, partitioned by day like the results. Blocks are
only ever added, so a stream and a backfill can both write there. Where two claim one time, the
reader keeps the later to arrive.
"""

import contextlib
import os
import sys
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wattprint.io.parquet import (
    CHECKPOINTS,
    READINGS,
    damage_reported,
    list_days,
    list_files,
    parquet_of,
    read_table,
)
from wattprint.io.storage import STORAGE
from wattprint.schemas import PowerReadings
from wattprint.schemas.records import DAY_NS
from wattprint.schemas.results import TIME_TYPE
from wattprint.schemas.updates import BatteryUpdate, Checkpoint
from wattprint.signal.runs import group_rows

_READINGS = pa.schema(
    {
        "meter": pa.string(),
        "time": TIME_TYPE,  # the start of the block's day
        "channel": pa.string(),
        "source": pa.int64(),
        "arrivals": pa.large_binary(),  # like steps_ns, or a single number for all readings
        "steps_ns": pa.large_binary(),  # int64 differences between its times, the first from 0
        "watts": pa.large_binary(),  # float64
        "filled": pa.large_binary(),  # a byte for each reading, or null if none is filled
    }
)
_CHECKPOINTS = pa.schema(
    {
        "meter": pa.string(),
        "time": TIME_TYPE,
        "fingerprint": pa.string(),
        "state": pa.large_binary(),
    }
)
_CACHED_BYTES = 96 << 20


class Withdrawal(NamedTuple):
    """Says that a file is being read again, so the readings that it no longer has are void."""

    meter: str
    day: int
    source: int


def split_by_day(block: PowerReadings) -> Iterator[tuple[int, PowerReadings]]:
    """Yield each UTC day of a block, counted from the epoch, with its readings."""
    days = block.time_ns // DAY_NS
    for rows in group_rows(days):
        yield int(days[rows[0]]), block if len(rows) == len(days) else block.take(rows)


def readings_table(blocks: Sequence[PowerReadings]) -> pa.Table:
    """Return the rows of ``_readings/`` for blocks that each lie within one day."""
    columns = [
        [block.meter for block in blocks],
        [int(block.time_ns[0]) // DAY_NS * (DAY_NS // 1000) for block in blocks],
        [block.channel for block in blocks],
        [block.source for block in blocks],
        [_steps(np.atleast_1d(block.arrival)) for block in blocks],
        [_steps(block.time_ns) for block in blocks],
        [block.mains.astype("<f8", copy=False).tobytes() for block in blocks],
        [None if block.filled is None else block.filled.tobytes() for block in blocks],
    ]
    return pa.table(columns, schema=_READINGS)


def _steps(time_ns: np.ndarray) -> bytes:
    """Return the differences between times, which compress far better than the times do."""
    steps = time_ns.astype("<i8")
    steps[1:] -= time_ns[:-1]
    return steps.tobytes()


def _arrival(stored: bytes) -> int | np.ndarray:
    arrivals = np.frombuffer(stored, "<i8").cumsum()
    return arrivals if len(arrivals) > 1 else int(arrivals[0])


def checkpoints_table(updates: Sequence[BatteryUpdate]) -> pa.Table:
    """Return the rows of ``_checkpoints/``."""
    rows = [
        (update.meter, day * (DAY_NS // 1000), fingerprint, state)
        for update in updates
        for day, fingerprint, state in update.checkpoints
    ]
    return pa.table([[row[k] for row in rows] for k in range(4)], schema=_CHECKPOINTS)


class ReadingStore:
    """Looks up one meter at a time in a results folder, as the folder was when first asked.

    With no folder, it is empty.
    """

    def __init__(self, out: str | None) -> None:
        self.out = out
        self._days: dict[str, list[int]] = {}
        self._files: dict[tuple[str, int], dict[str, int]] = {}
        self._cache = _FileCache()

    def days(self, result: str = READINGS) -> list[int]:
        """Return the days on which any meter has readings, in order."""
        if result not in self._days:
            self._days[result] = list_days(self.out, result) if self.out else []
        return self._days[result]

    def read(self, meter: str, day: int) -> list[PowerReadings]:
        """Return a meter's blocks of one day, of all channels."""
        return [
            PowerReadings(
                meter,
                np.frombuffer(row["steps_ns"], "<i8").cumsum(),
                np.frombuffer(row["watts"], "<f8"),
                filled=row["filled"] and np.frombuffer(row["filled"], bool),
                arrival=_arrival(row["arrivals"]),
                source=row["source"],
                channel=row["channel"],
            )
            for row in self._rows(READINGS, meter, day)
        ]

    def checkpoint(self, meter: str, last_day: int) -> Checkpoint | None:
        """Return a meter's latest checkpoint up to the start of ``last_day``, if it has one."""
        days = self.days(CHECKPOINTS)
        for day in reversed(days[: bisect_right(days, last_day)]):
            for row in self._rows(CHECKPOINTS, meter, day):
                return Checkpoint(day, row["fingerprint"], row["state"])
        return None

    def meters(self, day: int) -> list[str]:
        """Return the meters that have readings on a day, in order."""
        tables = [read_table(path, ["meter"]) for path in self._list(READINGS, day)]
        return sorted({meter for table in tables for meter in table["meter"].to_pylist()})

    def _list(self, result: str, day: int) -> dict[str, int]:
        if (result, day) not in self._files:
            exists = self.out and day in self.days(result)
            self._files[result, day] = list_files(str(self.out), result, day) if exists else {}
        return self._files[result, day]

    def _rows(self, result: str, meter: str, day: int) -> Iterator[dict[str, Any]]:
        for path, size in self._list(result, day).items():
            # A file that a backfill has just removed is made up for when a stream learns of that.
            with contextlib.suppress(FileNotFoundError), damage_reported(path):
                yield from self._cache.rows_of(meter, path, size)


class _FileIndex(NamedTuple):
    metadata: pq.FileMetaData
    meters: list[str]
    """Each row's meter, in order."""
    group_starts: list[int]


class _FileCache:
    """The indexes and row groups that were read last. Meters are mostly asked for in order, so
    their neighbours' rows are needed next.

    A file is known by its path and size, as one that is topped up keeps its path.
    """

    def __init__(self) -> None:
        self.bytes = 0
        self.entries: OrderedDict[tuple[str, int, int], tuple[Any, int]] = OrderedDict()

    def rows_of(self, meter: str, path: str, size: int) -> list[dict[str, Any]]:
        with contextlib.suppress(KeyError):
            return self._rows_of(meter, path, size, None)
        with STORAGE.open(path) as file:
            return self._rows_of(meter, path, file.seek(0, os.SEEK_END), file)

    def _rows_of(self, meter: str, path: str, size: int, file: Any) -> list[dict[str, Any]]:
        """With no open ``file``, raise ``KeyError`` if anything is missing from the cache."""
        if file and (path, size, -1) not in self.entries:
            parquet, _ = parquet_of(file, path)
            names = parquet.read(["meter"], use_threads=False)["meter"].cast(pa.string())
            counts = [parquet.metadata.row_group(k).num_rows for k in range(parquet.num_row_groups)]
            meters = list(map(sys.intern, names.to_pylist()))
            index = _FileIndex(parquet.metadata, meters, np.cumsum([0, *counts]).tolist())
            self._add((path, size, -1), index, 8 * len(meters) + 4000 * len(counts))
        index, rows = self._get((path, size, -1)), []
        for row in range(bisect_left(index.meters, meter), bisect_right(index.meters, meter)):
            group = bisect_right(index.group_starts, row) - 1
            if file and (path, size, group) not in self.entries:
                parquet = pq.ParquetFile(file, metadata=index.metadata, pre_buffer=False)
                table = parquet.read_row_group(group, use_threads=False).drop_columns("time")
                self._add((path, size, group), table.to_pylist(), table.nbytes + 500 * len(table))
            rows.append(self._get((path, size, group))[row - index.group_starts[group]])
        return rows

    def _get(self, key: tuple[str, int, int]) -> Any:
        self.entries.move_to_end(key)
        return self.entries[key][0]

    def _add(self, key: tuple[str, int, int], value: Any, size: int) -> None:
        while self.entries and self.bytes + size > _CACHED_BYTES:
            self.bytes -= self.entries.popitem(last=False)[1][1]
        self.entries[key] = value, size
        self.bytes += size
