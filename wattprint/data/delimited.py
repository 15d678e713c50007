"""Delimited text, read a block of lines at a time."""

import contextlib
import csv
import gzip
import io
import itertools
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import IO, Self

import pyarrow as pa
from pyarrow import csv as arrow_csv

from wattprint.data.numbers import decimal_mark
from wattprint.data.rows import Rows, is_blank
from wattprint.schemas import InputError
from wattprint.schemas.storage import Storage

MAX_LINE = 100_000
MAX_COLUMNS = 1000
BLOCK_CHARACTERS = 8 << 20
_HEAD_CHARACTERS = 1 << 16
_HEAD_ROWS = _TITLE_LINES = 100
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class DelimitedFile:
    path: str
    storage: Storage
    columns: Sequence[str]
    delimiter: str = ","
    header_lines: int = 0
    decimal: str = "."
    head: Sequence[Sequence[str]] = ()
    """The cells of the first rows."""

    @classmethod
    def find_header(
        cls, path: str, storage: Storage, is_header: Callable[[list[str]], bool]
    ) -> Self:
        """Work out the separator and the decimal mark, and skip any title."""
        with _text(path, storage) as text:
            lines = _read_lines(text, _HEAD_CHARACTERS, path, 1).split("\n")
        for number, line in enumerate(lines[:_TITLE_LINES], 1):
            for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
                columns = [cell.strip() for cell in _cells(line, delimiter)]
                if not is_header(columns):
                    continue
                if "\ufffd" in line:
                    raise InputError(f"{path}, line {number}: not UTF-8 text; save it as UTF-8")
                if len(columns) > MAX_COLUMNS:
                    raise InputError(f"{path}, line {number}: more than {MAX_COLUMNS} columns")
                rows = (_cells(row, delimiter) for row in lines[number:] if not is_blank(row))
                head = list(itertools.islice(rows, _HEAD_ROWS))
                decimal = _decimal_mark(path, itertools.chain(head, rows))
                return cls(path, storage, columns, delimiter, number, decimal, head)
        first = next((line for line in lines if not is_blank(line)), None)
        if first is None:
            raise InputError(f"{path} is empty")
        if "\0" in first or "\ufffd" in first:
            raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
        return cls(path, storage, _cells(first, max(_DELIMITERS, key=first.count))[:MAX_COLUMNS])

    def sample(self, position: int) -> pa.Array:
        """The first values of a column, as text."""
        return pa.array([row[position] for row in self.head if len(row) > position], pa.string())

    def blocks(
        self, positions: Mapping[str, int], types: Mapping[str, pa.DataType]
    ) -> Iterator[Rows]:
        """The columns at ``positions``, under the names given. Each has its type from ``types``
        if all of the block fits those, and is text otherwise."""
        line = self.header_lines + 1
        with _text(self.path, self.storage) as text:
            for _ in range(self.header_lines):
                text.readline()
            while block := _read_lines(text, BLOCK_CHARACTERS, self.path, line):
                rows = self._parse(block, line, positions, types)
                line += len(rows.table)
                yield rows

    def _parse(
        self, block: str, line: int, positions: Mapping[str, int], types: Mapping[str, pa.DataType]
    ) -> Rows:
        """Gives one row for each line, so that a row's number tells its place."""
        lines = cache(lambda: block.removesuffix("\n").split("\n"))

        def locate(row: int) -> tuple[str, str]:
            return f"line {line + row}", lines()[row]

        names = [f"#{position}" for position in range(len(self.columns))]
        for name, position in positions.items():
            names[position] = name
        content = pa.py_buffer(block.encode())
        for wanted in (types, dict.fromkeys(positions, pa.string())):
            with contextlib.suppress(pa.ArrowInvalid):
                table = arrow_csv.read_csv(
                    pa.BufferReader(content),
                    arrow_csv.ReadOptions(column_names=names),
                    arrow_csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                    arrow_csv.ConvertOptions(
                        column_types=wanted,
                        include_columns=list(positions),
                        decimal_point=self.decimal,
                    ),
                )
                # A stray quote swallows the lines after it.
                if '"' not in block or len(table) == len(lines()):
                    return Rows(self.path, table, locate, self.decimal)
        table, reasons = self._parse_lines(lines(), positions.keys(), names)
        return Rows(self.path, table, locate, self.decimal, reasons)

    def _parse_lines(
        self, lines: list[str], wanted: Collection[str], names: list[str]
    ) -> tuple[pa.Table, dict[int, str]]:
        """The slow way, for a block whose lines differ in their number of cells."""
        width = max(position for position, name in enumerate(self.columns) if name) + 1
        rows, reasons = [_cells(line, self.delimiter) for line in lines], {}
        for number, row in enumerate(rows):
            if len(row) != width and (len(row) < width or any(map(str.strip, row[len(names) :]))):
                reasons[number] = f"the row has {len(row)} cells, not {width}"
                rows[number] = [""] * width
        places = {name: names.index(name) for name in wanted}
        columns = {name: [row[place] for row in rows] for name, place in places.items()}
        return pa.table(columns), reasons


def _decimal_mark(path: str, rows: Iterable[list[str]]) -> str:
    try:
        return decimal_mark(cell for row in rows for cell in row if "," in cell or "." in cell)
    except ValueError as cell:
        raise InputError(
            f"{path}: the comma in {cell} could mark decimals or thousands; "
            "save the numbers with a decimal point, or without thousands marks"
        ) from None


def _cells(line: str, delimiter: str) -> list[str]:
    if '"' in line and len(line) <= MAX_LINE:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return line.split(None if delimiter == " " else delimiter)


@contextlib.contextmanager
def _text(path: str, storage: Storage) -> Iterator[IO[str]]:
    try:
        with storage.open(path) as file:
            stream = gzip.GzipFile(fileobj=file) if path.lower().endswith(".gz") else file
            yield io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def _read_lines(text: IO[str], characters: int, path: str, line: int) -> str:
    """About this many characters, up to the end of a line."""
    block = text.read(characters) + text.readline(MAX_LINE + 1)
    start = 0
    while len(block) - start > MAX_LINE:
        end = block.rfind("\n", start, start + MAX_LINE + 1)
        if end < 0:
            line += block.count("\n", 0, start)
            raise InputError(f"{path}, line {line}: longer than {MAX_LINE:,} characters")
        start = end + 1
    return block
