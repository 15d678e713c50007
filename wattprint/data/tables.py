"""Opening a table in any format, and telling from its header what it holds."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from wattprint.data.channels import sample_columns
from wattprint.data.day_rows import DayRows, find_interval_columns
from wattprint.data.green_button import GreenButtonFile, is_green_button
from wattprint.data.header import NoTable, find_table, first_lines
from wattprint.data.layouts.names import is_time_name, meaning_of
from wattprint.data.nem12 import find_nem12
from wattprint.data.numbers import to_numbers
from wattprint.data.parquet import ParquetFile
from wattprint.data.rows import Rows, Table
from wattprint.data.sample_clock import with_elapsed_time
from wattprint.schemas import InputError
from wattprint.schemas.storage import Storage

Content = Literal["power", "waveform", "list"]

PARQUET_SUFFIXES = (".parquet", ".pq")
XML_SUFFIX = ".xml"
_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".pdf")

_ALIASES = {
    **dict.fromkeys(["timestamp", "datetime", "date_time", "unix_ts", "unix_time"], "time"),
    **dict.fromkeys(["meter_id", "meter_name"], "meter"),
    "aggregate": "mains",
}
_BASE_UNIT = re.compile(r"^(time|voltage|current)_?[\[(_](s|seconds?|v|volts?|a|amp\w*)[\])]?$")
_OSCILLOSCOPE = ["source", "ch1", "ch2"]
_NEEDED: list[tuple[Content, set[str]]] = [
    ("power", {"time", "mains"}),
    ("waveform", {"voltage", "current"}),
    ("list", {"file"}),
    ("power", {"time", "battery"}),
]
_SINGLE = {"meter"}.union(*(needed for _, needed in _NEEDED))


@dataclass(frozen=True, eq=False)
class OpenTable:
    """A table, with the storage that it lies in and what its first rows show."""

    table: Table
    storage: Storage
    title: Sequence[str] = ()
    """The lines above the header."""

    @cached_property
    def keys(self) -> list[str]:
        """The names of the columns, as :func:`column_keys` spells them."""
        return column_keys(self.table.columns)

    @cached_property
    def head(self) -> Rows:
        """The first rows, with each column named by its position."""
        for rows in itertools.islice(self.table.head(self.storage), 1):
            return rows
        raise NoTable(f"{self.table.path} has no rows of data")

    def head_columns(self, positions: Mapping[str, int]) -> pa.Table:
        """Return the first rows of the columns at ``positions``, under their keys."""
        return pa.table({key: self.head.column(str(k)) for key, k in positions.items()})

    def scan(self, positions: Mapping[str, int]) -> Iterator[Rows]:
        """Yield all rows of the columns at ``positions`` in blocks, without converting them."""
        return self.table.blocks(self.storage, positions, {})

    @property
    def content(self) -> Content:
        """Whether the table holds power, samples of waveforms, or a list of recordings."""
        content = _content(self.table.columns) or "power"
        return "power" if content == "waveform" and self._is_power_log() else content

    def _is_power_log(self) -> bool:
        """Tell a plug's log from a waveform: it also has power, and no negative voltage."""
        if not any(meaning_of(name).is_power for name in self.table.columns):
            return False
        position = sample_columns(self.keys)[0][0]
        volts = to_numbers(self.head.column(str(position)), self.table.decimal)
        return not np.any(volts[0] < 0)


def open_table(path: str, storage: Storage) -> OpenTable:
    """Open the file or the container's member at ``path``, and find its header.

    Raises:
        NoTable: If the file holds something other than a table of readings.
        InputError: If it cannot be read.
    """
    table, title = _open(path, storage)
    if interval_columns := find_interval_columns(table.columns):
        table = DayRows(table, interval_columns)
    opened = OpenTable(table, storage, title)
    for key in _SINGLE:
        if opened.keys.count(key) > 1:
            raise InputError(f"{path}: more than one column is named {key!r}")
    return opened


def column_keys(names: Sequence[str]) -> list[str]:
    """Spell column names as the readers know them, whatever their case and spacing."""
    keys = [_BASE_UNIT.sub(r"\1", plain_name(name).strip("_")) for name in names]
    if [key.partition("_[")[0] for key in keys[:3]] == _OSCILLOSCOPE:
        return ["time", "voltage", "current", *keys[3:]]
    for position, key in enumerate(keys):
        if key in _ALIASES and _ALIASES[key] not in keys:
            keys[position] = _ALIASES[key]
    return keys


def plain_name(name: str) -> str:
    """Spell a name in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _open(path: str, storage: Storage) -> tuple[Table, Sequence[str]]:
    if path.lower().endswith(PARQUET_SUFFIXES):
        return ParquetFile.open(path, storage), ()
    if path.lower().endswith(XML_SUFFIX):
        if not is_green_button(path, storage):
            raise NoTable(f"{path} is XML, but not Green Button's; save its readings as CSV")
        return GreenButtonFile(path), ()
    if path.lower().endswith(_UNREAD_SUFFIXES):
        raise NoTable(f"{path}: files of this type are not read; save it as CSV or .xlsx")
    lines = first_lines(path, storage)
    if nem12 := find_nem12(path, lines.text):
        return nem12, ()
    table, title = find_table(path, lines, _is_header, _has_time)
    return with_elapsed_time(table, lines.text[table.header_lines :]), title


def _content(names: Sequence[str]) -> Content | None:
    keys = set(spelled := column_keys(names))
    if sample_columns(spelled):
        keys |= {"voltage", "current"}
    return next((content for content, needed in _NEEDED if needed <= keys), None)


def _is_header(names: Sequence[str]) -> bool:
    return bool(_content(names) or find_interval_columns(names))


def _has_time(names: Sequence[str]) -> bool:
    return sum(map(bool, names)) > 1 and any(map(is_time_name, names))
