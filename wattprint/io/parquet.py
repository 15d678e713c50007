"""The Parquet files in a results folder: where each belongs, and writing and reading one."""

import contextlib
import glob
import time
import uuid
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wattprint.io.storage import STORAGE
from wattprint.schemas import InputError
from wattprint.schemas.records import DAY_NS
from wattprint.schemas.results import FORMAT_VERSION, READABLE_VERSIONS, VERSION_KEY
from wattprint.signal.runs import group_rows

READINGS, CHECKPOINTS = "_readings", "_checkpoints"
"""The folders that only wattprint reads. It looks up one meter at a time in them."""

_DAY_US = DAY_NS // 1000
_REPEATED = "meter", "time", "appliance", "interval_s", "model", "change", "source", "reason"
_NAMES = ["meter", "appliance", "model"]
_LOOKUP_GROUP_BYTES = 1 << 17


class StagedFile(NamedTuple):
    """A finished file that waits to be moved into the partition of its result and day."""

    path: str
    size: int
    result: str
    day: int


def partition(result: str, day: int) -> str:
    """Return the folder, relative to the results folder, of a result's rows of one UTC day."""
    return f"{result}/date={np.datetime64(day, 'D')}"


def list_days(out: str, result: str) -> list[int]:
    """Return the days, counted from the epoch, for which a result has a partition."""
    names = [name for name in STORAGE.folders(f"{out}/{result}") if name.startswith("date=")]
    dates = np.array([name.removeprefix("date=") for name in names], "datetime64[D]")
    return sorted(dates.astype(np.int64).tolist())


def list_files(out: str, result: str, day: int) -> dict[str, int]:
    """Return the size of each file in a partition, in order of their paths."""
    pattern = glob.escape(f"{out}/{partition(result, day)}") + "/*.parquet"
    return dict(sorted(STORAGE.match(pattern).items()))


def times_us(table: pa.Table, missing: int = 0) -> np.ndarray:
    return table["time"].cast(pa.int64()).fill_null(missing).to_numpy()


def stage_table(table: pa.Table, result: str, folder: str) -> Iterator[StagedFile]:
    """Write a file for each day of the rows. A reject with no time counts as today's."""
    days = times_us(table, time.time_ns() // 1000) // _DAY_US
    for rows in group_rows(days):
        is_run = rows[-1] - rows[0] + 1 == len(rows)
        part = table.slice(rows[0], len(rows)) if is_run else table.take(rows)
        yield stage_day(part, result, int(days[rows[0]]), folder)


def stage_day(table: pa.Table, result: str, day: int, folder: str) -> StagedFile:
    """Write one day's rows, in order of meter, under a name that no glob for Parquet finds."""
    path, table = f"{folder}/{uuid.uuid4().hex}.part", _by_meter(table)
    group_rows = None
    if result in (READINGS, CHECKPOINTS):
        group_rows = max(_LOOKUP_GROUP_BYTES * len(table) // table.nbytes, 1)
    repeated = [name for name in table.column_names if name in _REPEATED]
    summarised = [field.name for field in table.schema if field.type != pa.large_binary()]
    settings = {"use_dictionary": repeated, "write_statistics": summarised, "store_schema": False}
    with STORAGE.create(path) as file:
        with pq.ParquetWriter(file, table.schema, compression="zstd", **settings) as writer:
            writer.write_table(table, group_rows)
            writer.add_key_value_metadata({VERSION_KEY: str(FORMAT_VERSION)})
        return StagedFile(path, file.tell(), result, day)


def _by_meter(table: pa.Table) -> pa.Table:
    table = table.unify_dictionaries().combine_chunks()
    if "meter" not in table.column_names:
        return table
    meters = table["meter"].chunk(0).dictionary_encode()
    ranks = pc.rank(meters.dictionary, tiebreaker="dense").to_numpy()[meters.indices.to_numpy()]
    return table if (ranks[1:] >= ranks[:-1]).all() else table.take(np.argsort(ranks, stable=True))


def read_table(path: str, columns: list[str] | None = None) -> pa.Table:
    """Read a file of results, with its names as dictionaries."""
    with open_parquet(path) as (parquet, _):
        return parquet.read(columns, use_threads=False)


@contextlib.contextmanager
def open_parquet(path: str) -> Iterator[tuple[pq.ParquetFile, int]]:
    """Open a file of results, and give it with its format version."""
    with damage_reported(path), STORAGE.open(path) as file:
        yield parquet_of(file, path)


def parquet_of(file: IO[bytes], path: str) -> tuple[pq.ParquetFile, int]:
    metadata = pq.read_metadata(file)
    version = (metadata.metadata or {}).get(VERSION_KEY.encode(), b"").decode()
    if version not in READABLE_VERSIONS:
        raise InputError(f"{path} is not a result of this wattprint; choose another --out")
    names = [name for name in _NAMES if name in metadata.schema.names]
    parquet = pq.ParquetFile(file, metadata=metadata, read_dictionary=names, pre_buffer=False)
    return parquet, int(version)


@contextlib.contextmanager
def damage_reported(path: str) -> Iterator[None]:
    """Turn a failure to make sense of a file into an error that names it."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        # Arrow raises a bare OSError. Any other comes from the disk or the network.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        raise InputError(f"{path} is damaged ({error}); move it away and run again") from None
