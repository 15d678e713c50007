"""Reading a results folder in batches, while a job may be changing it."""

import glob
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from wattprint.schemas import InputError
from wattprint.schemas.results import FORMAT_VERSION, READABLE_VERSIONS, VERSION_KEY
from wattprint.schemas.storage import Storage

RESULTS = "alerts", "power", "battery", "events", "rejects"

_READ_AT_ONCE_BYTES = 64 << 20
_LISTING_ATTEMPTS = 20


class FileVanished(Exception):
    """A listed file is gone, so its rows may now be in a file that was not listed."""


class DamagedRows(Exception):
    """A file holds values that no job writes. ``ResultFiles.scan`` adds the file's name."""


class Query(NamedTuple):
    """Says what to read from one of the result folders.

    Attributes:
        result: The folder's name.
        columns: The columns to read, with the types to give them.
        batch_rows: About how many rows a batch may have.
        optional: The columns that may be absent or hold nulls.
        whole_meters: Whether a batch must end where a meter's run of rows does.
        partition: A glob for the folders inside it that are to be read, with its last slash.
    """

    result: str
    columns: pa.Schema
    batch_rows: int
    optional: tuple[str, ...] = ()
    whole_meters: bool = False
    partition: str = "date=*/"


@dataclass(frozen=True)
class ResultFiles:
    """The Parquet files of a results folder.

    Attributes:
        folder: The ``--out`` of a backfill or a stream.
        storage: What lists and opens the files.
        skip_vanished: Whether to pass over a file that vanishes, rather than raise
            ``FileVanished``.
    """

    folder: str
    storage: Storage
    skip_vanished: bool = False

    def sizes(self, query: Query) -> dict[str, int]:
        """Return the path and the bytes of each file that a query reads."""
        pattern = f"{glob.escape(self.folder)}/{query.result}/{query.partition}*.parquet"
        for _ in range(_LISTING_ATTEMPTS):
            try:
                return self.storage.match(pattern)
            except FileNotFoundError:
                continue
        return self.storage.match(pattern)

    def scan(self, query: Query, take: Callable[[pa.RecordBatch], None]) -> None:
        """Call ``take`` with each batch, in order of days, while another thread decodes the next.

        No batch is empty, and none holds rows of two files.
        """
        batches = self._batches(query)
        with ThreadPoolExecutor(1) as reader:
            upcoming = reader.submit(next, batches, None)
            while (item := upcoming.result()) is not None:
                upcoming = reader.submit(next, batches, None)
                path, batch = item
                try:
                    take(batch)
                except (DamagedRows, UnicodeDecodeError, pa.ArrowInvalid) as error:
                    raise _damaged(path, error) from None

    def _batches(self, query: Query) -> Iterator[tuple[str, pa.RecordBatch]]:
        for path, size in sorted(self.sizes(query).items()):
            try:
                with self.storage.open(path) as file:
                    # An object store may replace a file between two reads of it.
                    source = pa.BufferReader(file.read()) if size < _READ_AT_ONCE_BYTES else file
                    batches = _decode(source, query)
                    for batch in _whole_meters(batches) if query.whole_meters else batches:
                        yield path, batch
            except (OSError, DamagedRows, UnicodeDecodeError, pa.ArrowException) as error:
                if isinstance(error, PermissionError):
                    raise
                if not isinstance(error, FileNotFoundError) and path in self.sizes(query):
                    raise _damaged(path, error) from None
                if not self.skip_vanished:
                    raise FileVanished from None


def _decode(source: object, query: Query) -> Iterator[pa.RecordBatch]:
    """Yield a file's rows with the query's columns. An absent column is given as nulls."""
    metadata, schema = pq.read_metadata(source), query.columns
    version = (metadata.metadata or {}).get(VERSION_KEY.encode(), b"").decode()
    if version not in ("", *READABLE_VERSIONS):
        raise DamagedRows(
            f"its format is version {version}, and this wattprint reads {FORMAT_VERSION}"
        )
    stored = metadata.schema.names
    present = [name for name in schema.names if name in stored]
    if missing := [name for name in schema.names if name not in (*present, *query.optional)]:
        raise DamagedRows(f"it has no column {missing[0]}")
    coded = [name for name in present if pa.types.is_dictionary(schema.field(name).type)]
    parquet = pq.ParquetFile(source, metadata=metadata, read_dictionary=coded, pre_buffer=False)
    for batch in parquet.iter_batches(query.batch_rows, columns=present, use_threads=False):
        columns = []
        for field in schema:
            column = batch[field.name] if field.name in present else pa.nulls(len(batch))
            if column.null_count and field.name not in query.optional:
                raise DamagedRows(f"a row has no {field.name}")
            columns.append(column if column.type == field.type else column.cast(field.type))
        if len(batch):
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _whole_meters(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Move each batch's last run of one meter's rows to the next batch, where it may go on.

    A file holds one day, so the run that is held back stays small.
    """
    held = next(batches, None)
    if held is None:
        return
    for batch in batches:
        meter = held["meter"].indices.to_numpy()
        is_earlier_meter = meter != meter[-1]
        if is_earlier_meter.any():
            run_start = len(meter) - int(is_earlier_meter[::-1].argmax())
            yield held[:run_start]
            held = held[run_start:]
        held = pa.concat_batches([held, batch])
    yield held


def _damaged(path: str, error: Exception) -> InputError:
    return InputError(f"{path} is damaged ({str(error).strip()}); move it away and run again")
