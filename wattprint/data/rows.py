"""A block of a table's rows, and the refusal of those that cannot be used."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattprint.data.limits import MAX_UNUSABLE_ROWS
from wattprint.data.numbers import to_numbers
from wattprint.data.options import ReadOptions
from wattprint.data.times import NO_ORDER, NO_ZONE, Problems, to_times
from wattprint.data.units import Unit
from wattprint.schemas import InputError, Reject
from wattprint.schemas.records import MAX_VALUE
from wattprint.schemas.storage import Storage

Part = tuple[int, int]
"""The start and stop of a text file's bytes, or of a Parquet file's row groups."""

TIME, METER = "time", "meter"


@dataclass
class Rows:
    """A block of a table's rows, whose methods convert columns and mark the rows that fail.

    ``good`` is true for each row that has not been refused, and ``reasons`` says by row number why
    the others were.
    """

    path: str
    table: pa.Table
    locate: Callable[[int], tuple[str, str]]
    """Returns a row's place in the file, and its text."""
    decimal: str = "."
    reasons: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.good = np.ones(len(self.table), bool)
        self.good[list(self.reasons)] = False
        self._placed: tuple[Sequence[str], np.ndarray, np.ndarray, np.ndarray] | None = None

    def place(self, meters: Sequence[str], codes: np.ndarray, time_ns: np.ndarray) -> None:
        """Note the meter and the time of each row that is still good, for any later reject of it.

        Row ``k`` belongs to ``meters[codes[k]]``.
        """
        self._placed = meters, codes, time_ns, self.good.copy()

    def refuse(self, rows: np.ndarray, reason: str) -> None:
        """Refuse the rows where the mask ``rows`` is true, unless they were refused before."""
        if rows.any():
            self.reasons.update(dict.fromkeys(np.flatnonzero(rows & self.good).tolist(), reason))
            self.good &= ~rows

    def numbers(self, name: str, required: bool = True, unit: Unit | None = None) -> np.ndarray:
        """Convert the column ``name`` to numbers in ``unit``, with NaN where there is none.

        A row without a number is refused only if the value is ``required``.
        """
        values, unreadable = to_numbers(self.column(name), self.decimal, unit)
        unreadable |= np.abs(values) > MAX_VALUE
        reason = f"{name} is not a number between -1e9 and 1e9"
        if required:
            self.refuse(unreadable, reason)
            self.refuse(np.isnan(values), f"{name} has no value")
        elif unreadable.any():
            self.reasons.update(dict.fromkeys(np.flatnonzero(unreadable & self.good), reason))
        return np.where(unreadable, np.nan, values) if unreadable.any() else values

    def refuse_empty(self, empty: np.ndarray, name: str) -> None:
        """Refuse the rows marked ``empty``. An unreadable cell in such a row stays the reason."""
        self.good[[row for row in self.reasons if empty[row]]] = False
        self.refuse(empty, f"{name} has no value")

    def times(self, options: ReadOptions) -> np.ndarray:
        """Convert the time column to nanoseconds since the epoch, and refuse what fails."""
        time_ns, problems = to_times(self.column(TIME), options, self.decimal)
        self.refuse_times(problems)
        return time_ns

    def refuse_times(self, problems: Problems) -> None:
        """Refuse rows for their times, or raise ``InputError`` if most of them need an option."""
        for reason, rows in problems.items():
            if reason in (NO_ZONE, NO_ORDER) and np.count_nonzero(rows) > len(rows) / 2:
                raise InputError(f"{self.path}, {self.describe(int(rows.argmax()))}: {reason}")
            self.refuse(rows, reason)

    def describe(self, row: int) -> str:
        """Name a row for a message, by its place and the start of its text."""
        place, text = self.locate(row)
        return f"{place} ({text[:40]!r})"

    def names(self, name: str) -> tuple[list[str], np.ndarray]:
        """Return a text column's distinct values, and each row's position among them."""
        text = pc.utf8_trim_whitespace(self.column(name).cast(pa.string()).fill_null(""))
        encoded = text.dictionary_encode()
        values, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        garbled = np.array(["\ufffd" in value for value in values], bool)
        self.refuse(garbled[codes], f"{name} is not UTF-8 text")
        return values, codes

    def meters(self, default: str) -> tuple[list[str], np.ndarray]:
        """Return the :meth:`names` of the meters, or ``default`` if there is no such column."""
        if METER not in self.table.column_names:
            return [default], np.zeros(len(self.table), np.int32)
        meters, codes = self.names(METER)
        self.refuse(codes == (meters.index("") if "" in meters else -1), "meter has no value")
        return [meter.replace("\N{NO-BREAK SPACE}", " ") for meter in meters], codes

    def rejects(self) -> Iterator[Reject]:
        """Yield a reject for each refused row, except for blank ones."""
        for row in sorted(self.reasons):
            place, text = self.locate(int(row))
            if not is_blank(text):
                yield Reject(self.path, place, self.reasons[row], text, None, *self._origin(row))

    def _origin(self, row: int) -> tuple[str, int | None]:
        if self._placed:
            meters, codes, time_ns, is_placed = self._placed
            if is_placed[row]:
                return meters[codes[row]], int(time_ns[row])
        return "", None

    def column(self, name: str) -> pa.Array:
        """Return the column ``name`` as it was read."""
        return self.table[name].combine_chunks()


class Table(Protocol):
    """A file of any format, seen as named columns that are read a block of rows at a time."""

    @property
    def path(self) -> str:
        """The path of the file, or of the member of a zip file or workbook."""

    @property
    def columns(self) -> Sequence[str]:
        """The names of the columns, as the header spells them."""

    @property
    def decimal(self) -> str:
        """The decimal mark of numbers that are stored as text."""

    def head(self, storage: Storage) -> Iterator[Rows]:
        """Yield small blocks of all columns, each named by its position."""

    def blocks(
        self,
        storage: Storage,
        positions: Mapping[str, int],
        types: Mapping[str, pa.DataType],
        part: Part | None = None,
    ) -> Iterator[Rows]:
        """Yield the columns at ``positions``, under their keys, for a ``part`` or the whole file.

        A column has its type from ``types`` where that speeds up reading and all of a block fits.
        """

    def parts(self, storage: Storage, size: int, count: int) -> list[Part]:
        """Divide ``size`` bytes into up to ``count`` parts, or none if the format cannot be."""


def is_blank(line: str) -> bool:
    """Tell whether a line holds nothing but separators and empty cells."""
    return not line.strip(' \t,;|"\x1a')


def convert_blocks[Item](
    path: str,
    blocks: Iterable[Rows],
    convert: Callable[[Rows], Iterable[Item]],
    required: bool = True,
) -> Iterator[Item | Reject]:
    """Yield each block's rejects, and what ``convert`` makes of it, from the first usable row on.

    Raises :class:`InputError` if a usable row is ``required`` and there is none.
    """
    usable, first, unusable = False, None, 0
    for rows in blocks:
        items = list(convert(rows))
        if not usable:
            stop = int(rows.good.argmax()) if rows.good.any() else len(rows.good)
            unusable += sum(int(row) < stop for row in rows.reasons)
            if required and unusable > MAX_UNUSABLE_ROWS:
                first = first or next(rows.rejects(), None)
                break
            usable = bool(rows.good.any())
        for reject in rows.rejects():
            first = first or reject
            yield reject
        if usable:
            yield from items
    if usable or not required:
        return
    within = f" in its first {MAX_UNUSABLE_ROWS:,} rows" * (unusable > MAX_UNUSABLE_ROWS)
    if first is None:
        raise InputError(f"{path} has no rows of data{within}")
    raise InputError(
        f"{path} has no usable row{within}; {first.place} ({first.input[:60]!r}): {first.reason}"
    )
