"""Finding where a text table starts, and how its cells and numbers are written."""

import operator
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from wattprint.data.delimited import (
    HEAD_BYTES,
    DelimitedFile,
    cells,
    check_lines,
    decode,
    read_blocks,
)
from wattprint.data.limits import MAX_TITLE_LINES, check_columns
from wattprint.data.numbers import decimal_mark
from wattprint.data.rows import is_blank
from wattprint.data.times import looks_like_time
from wattprint.schemas import InputError
from wattprint.schemas.storage import Storage

_DELIMITERS = ";\t|,"
_LINES = 2000
_NUMBER = re.compile(r"[-+−(]?[\d.,' \xa0\u202f]*\d([eE][-+]?\d+)?[-)]?(\s*[kK]?Wh?)?")
_UNIT_CELL = re.compile(
    r"(?i)[\[(].*[\])]|k?(w|va)h?|watts?|volts?|amps?|amperes?|seconds?|[-vas%]|hz|.*(yyyy|hh:mm).*"
)

IsHeader = Callable[[list[str]], bool]


class _Start(NamedTuple):
    """The first line of data, counted from 0, and the line of the names."""

    data: int
    delimiter: str
    names: int | None


def find_table(
    path: str, storage: Storage, is_header: IsHeader, might_be_header: IsHeader
) -> tuple[DelimitedFile, list[str]]:
    """The table, and the lines above its header. The header is known by its names, or else by the
    readings below it. Where there is none, the columns are ``column 1`` and so on."""
    stored = _first_lines(path, storage)
    lines = [decode(line.rstrip(b"\r\n")) for line in stored]
    first = next((line for line in lines if not is_blank(line)), None)
    if first is None:
        raise InputError(f"{path} is empty")
    if "\0" in first:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
    start = _by_names(lines, is_header) or _by_readings(lines, _DELIMITERS)
    start = start or _by_names(lines, might_be_header) or _by_readings(lines, " ")
    if start is None:
        if "\ufffd" in first:
            raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
        raise InputError(
            f"{path}: found no table in the first {MAX_TITLE_LINES + 1} lines, which needs a time "
            "and a column of power, or voltage and current, or file for a list of recordings; "
            f"it starts with {first[:100]!r}"
        )
    data, delimiter, names = start
    if names is None:
        columns = [f"column {k + 1}" for k in range(len(_split(lines[data], delimiter)))]
    elif "\ufffd" in lines[names]:
        raise InputError(f"{path}, line {names + 1}: not UTF-8 text; save it as UTF-8")
    else:
        columns = _split(lines[names], delimiter)
        below = next((k for k in range(data, len(lines)) if not is_blank(lines[k])), None)
        if below is not None and _is_units(units := _split(lines[below], delimiter)):
            columns, data = _with_units(columns, units), below + 1
    check_columns(path, len(columns))
    decimal = _decimal_mark(path, lines[data:], delimiter)
    table = DelimitedFile(path, columns, delimiter, decimal, data, sum(map(len, stored[:data])))
    return table, lines[: data if names is None else names]


def _first_lines(path: str, storage: Storage) -> list[bytes]:
    lines: list[bytes] = []
    for block in read_blocks(path, storage, 0, None, HEAD_BYTES):
        check_lines(path, block, partial(operator.add, len(lines) + 1))
        lines += block.splitlines(keepends=True)
        if len(lines) > 2 * MAX_TITLE_LINES:
            break
    return lines[:_LINES]


def _by_names(lines: list[str], is_header: IsHeader) -> _Start | None:
    for number, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            if is_header(_split(line, delimiter)):
                return _Start(number + 1, delimiter, number)
    return None


def _by_readings(lines: list[str], delimiters: str) -> _Start | None:
    """The first row with a time and a number, below the nearest row that could name its cells."""
    filled = [number for number, line in enumerate(lines) if not is_blank(line)]
    for place, number in enumerate(filled):
        for delimiter in delimiters:
            if not _is_reading(row := _split(lines[number], delimiter)):
                continue
            later = [_split(lines[k], delimiter) for k in filled[place + 1 : place + 4]]
            if later and not any(map(_has_time, later[:1] if len(later) < 3 else later[::2])):
                continue
            if len(later) > 1 and any(later[-1]) and _names(later[0], later[-1]):
                continue  # a title's date and total, above the header
            for above in filled[:place][::-1]:
                if above <= MAX_TITLE_LINES and _names(_split(lines[above], delimiter), row):
                    return _Start(above + 1, delimiter, above)
            timed = (k for k in filled if _is_like(_split(lines[k], delimiter), row))
            first = next(timed)
            return _Start(first, delimiter, None) if first <= MAX_TITLE_LINES else None
    return None


def _is_reading(row: list[str]) -> bool:
    times = [looks_like_time(cell) for cell in row]
    numbers = (_NUMBER.fullmatch(cell) for cell, time in zip(row, times, strict=True) if not time)
    return any(times) and any(numbers)


def _is_like(row: list[str], reading: list[str]) -> bool:
    return list(map(looks_like_time, row)) == list(map(looks_like_time, reading))


def _has_time(row: list[str]) -> bool:
    return any(map(looks_like_time, row))


def _names(row: list[str], reading: list[str]) -> bool:
    """Whether a row could be the header of a reading. That of its time may be empty."""
    words = sum(bool(cell) and not _NUMBER.fullmatch(cell) for cell in row)
    wide = len(row) >= max(k + 1 for k, cell in enumerate(reading) if cell)
    enough = words >= 2 or (words == 1 and len(row) == 2 and not row[0])
    return wide and enough and not _has_time(row) and not _is_units(row)


def _is_units(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    units = sum(bool(_UNIT_CELL.fullmatch(cell)) for cell in filled)
    return 2 * units > len(filled) and not _has_time(row) and not any(map(_NUMBER.fullmatch, row))


def _with_units(names: list[str], units: list[str]) -> list[str]:
    units = [unit.strip("[]()-") for unit in units] + [""] * len(names)
    return [f"{name} [{unit}]" if unit else name for name, unit in zip(names, units, strict=False)]


def _split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in cells(line, delimiter)]


def _decimal_mark(path: str, lines: list[str], delimiter: str) -> str:
    try:
        found = (cell for line in lines for cell in cells(line, delimiter))
        return decimal_mark(found, delimiter == ";")
    except ValueError as cell:
        raise InputError(
            f"{path}: the mark in {cell} could be for decimals or thousands; "
            "save the numbers with a decimal point, and without thousands marks"
        ) from None
