"""Parquet tables, read a block of rows at a time."""

import contextlib
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from wattprint.data.rows import Rows
from wattprint.schemas import InputError
from wattprint.schemas.storage import Storage

_BLOCK_ROWS = 1 << 18


class ParquetFile:
    """Reads like :class:`~wattprint.data.delimited.DelimitedFile`, with types from the file."""

    decimal = "."

    def __init__(self, path: str, storage: Storage) -> None:
        self.path, self.storage = path, storage
        with self._open() as file:
            self.columns: list[str] = file.schema_arrow.names

    def sample(self, position: int) -> pa.Array:
        """The first values of a column, as text."""
        for rows in self.blocks({"sample": position}, {}):
            return rows.table[0][:1000].combine_chunks().cast(pa.string())
        return pa.array([], pa.string())

    def blocks(self, positions: Mapping[str, int], _: Mapping[str, pa.DataType]) -> Iterator[Rows]:
        stored = {name: self.columns[position] for name, position in positions.items()}
        first = 1
        with self._open() as file:
            for batch in file.iter_batches(_BLOCK_ROWS, columns=list(stored.values())):
                table = pa.table({name: _plain(batch[column]) for name, column in stored.items()})
                yield self._rows(table, first)
                first += len(table)

    def _rows(self, table: pa.Table, first: int) -> Rows:
        def locate(row: int) -> tuple[str, str]:
            cells = (column[row].cast(pa.string()).as_py() or "" for column in table.columns)
            return f"row {first + row}", ",".join(cells)

        return Rows(self.path, table, locate)

    @contextlib.contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with self.storage.open(self.path) as file:
                yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self.path} cannot be read as Parquet: {error}") from None


def _plain(column: pa.Array) -> pa.Array:
    """Numbers and timestamps as they are, and all else as text."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp)
    return column if any(is_kind(column.type) for is_kind in kinds) else column.cast(pa.string())
