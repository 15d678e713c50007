"""One Parquet file of results: where it belongs, and writing and reading it."""

import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wattprint.schemas import InputError
from wattprint.schemas.records import DAY_NS
from wattprint.schemas.results import FORMAT_VERSION, VERSION_KEY
from wattprint.signal.runs import group_rows
from wattprint.transforms.files import STORAGE

_SELDOM_REPEATED = "watts", "confidence", "trajectory", "evidence"


def partition(result: str, day: int) -> str:
    return f"{result}/date={np.datetime64(day, 'D')}"


def by_partition(result: str, table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    days = table["time"].cast(pa.int64()).to_numpy() // (DAY_NS // 1000)
    for rows in group_rows(days):
        own = table if len(rows) == len(table) else table.take(rows)
        yield partition(result, int(days[rows[0]])), own


def write_result(table: pa.Table, folder: str, rows_per_group: int | None = None) -> str:
    """Write a table under a new name that no glob for Parquet files finds."""
    path = f"{folder}/{uuid.uuid4().hex}.part"
    names = [name for name in table.column_names if name not in _SELDOM_REPEATED]
    with (
        STORAGE.create(path) as file,
        pq.ParquetWriter(
            file, table.schema, compression="zstd", use_dictionary=names, store_schema=False
        ) as writer,
    ):
        writer.write_table(table.unify_dictionaries().combine_chunks(), rows_per_group)
        writer.add_key_value_metadata({VERSION_KEY: str(FORMAT_VERSION)})
    return path


def read_result(
    path: str, columns: list[str] | None = None, near: dict[str, list] | None = None
) -> pa.Table:
    """With ``near``, only the row groups whose range in each named column holds one of its
    values, which must be sorted."""
    try:
        with STORAGE.open(path) as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            version = (parquet.metadata.metadata or {}).get(VERSION_KEY.encode())
            if version != str(FORMAT_VERSION).encode():
                raise InputError(f"{path} is not a result of this wattprint; choose another --out")
            groups = [k for k in range(parquet.num_row_groups) if _reaches(parquet, k, near or {})]
            return parquet.read_row_groups(groups, columns, use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged ({error}); move it away and run again") from None


def _reaches(parquet: pq.ParquetFile, group: int, near: dict[str, list]) -> bool:
    for name, values in near.items():
        position = parquet.schema.names.index(name)
        known = parquet.metadata.row_group(group).column(position).statistics
        bounded = known and known.has_min_max
        if bounded and bisect_left(values, known.min) == bisect_right(values, known.max):
            return False
    return True
