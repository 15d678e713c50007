"""Which columns hold the time, and in which zone."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattprint.data.layouts.date_order import find_date_order
from wattprint.data.layouts.layout import Clock, Doubt
from wattprint.data.layouts.names import is_time_name, meaning_of, words_of
from wattprint.data.layouts.sums import listed, parse_sum
from wattprint.data.numbers import to_numbers
from wattprint.data.options import ReadOptions, is_zone
from wattprint.data.rows import TIME, TIME_OF_DAY, Rows
from wattprint.data.tables import OpenTable
from wattprint.data.times import (
    NO_ZONE,
    SPELLED_HOUR,
    UNREADABLE,
    is_iso,
    iso_type,
    join_times,
    looks_like_time,
    to_times,
)

_SAMPLE = 50
_ENDS = {"end", "ending", "to", "tot", "bis", "ende", "until", "fin", "stop"}
_ROUNDED = r"^\d([.,]\d{1,5})?E\+\d\d$"
_DAY_OR_HOUR = r"^20[0-4]\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-4])?$"
_NAMED_ZONE = re.compile(r"[A-Z][A-Za-z]+(?:/[A-Z][\w+-]+){1,2}")
_OFFSET = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z])(?: ?([+-])(\d\d?)(?::?(\d\d))?)?")
_SEASONAL = re.compile(r"(?i)\((utc|gmt)[^)]*\) +(?!coordinated|time|date)[a-z]{3}|gmt ?/ ?bst")
"""``(UTC+01:00) Berlin`` and ``GMT/BST`` give an offset that holds only in winter."""


def find_clock(
    opened: OpenTable, labels: Sequence[str], options: ReadOptions
) -> tuple[Clock, list[str]]:
    """The clock, and what is in doubt about it."""
    positions = _positions(opened, labels, options.columns.get(TIME))
    name, decimal = " ".join(labels[k] for k in positions), opened.table.decimal
    first = head_times(opened.head, positions)
    zone = _zone(name, opened.title) or options.timezone
    order, doubts = find_date_order(opened, time_positions(positions), first, options)
    problems = to_times(first, replace(order, day_first=order.day_first is not False), decimal)[1]
    local = problems.get(NO_ZONE, np.zeros(0, bool))
    if not zone and 2 * np.count_nonzero(local) > np.count_nonzero(~problems[UNREADABLE]):
        doubts.append(f"{opened.head.describe(int(local.argmax()))}: {NO_ZONE}")
    ends = bool(_ENDS & set(words_of(name)))
    settings = replace(order, timezone=zone)
    _refuse_false_unix_times(opened.head.column(str(positions[0])), decimal, len(positions) > 1)
    kind = pa.string() if len(positions) > 1 else _quickest_type(first, decimal)
    return Clock(positions, kind, settings, ends, bool(local.any())), doubts


def head_times(head: Rows, positions: Sequence[int]) -> pa.Array:
    columns = [head.column(str(position)) for position in positions]
    return join_times(*columns) if len(columns) > 1 else columns[0]


def wall_times(column: pa.Array, clock: Clock, decimal: str) -> np.ndarray:
    """Times good enough to tell order and spacing, whatever is in doubt; -1 where unreadable."""
    options = replace(clock.options, timezone="UTC")
    if options.day_first is None and not is_iso(column):
        options = replace(options, day_first=True)
    time_ns, problems = to_times(column, options, decimal)
    return np.where(problems[UNREADABLE], -1, time_ns)


def time_positions(positions: Sequence[int]) -> dict[str, int]:
    return dict(zip([TIME, TIME_OF_DAY], positions, strict=False))


def _positions(opened: OpenTable, labels: Sequence[str], told: str | None) -> list[int]:
    if told:
        terms = parse_sum(told, labels, "--column time")
        if len(terms) > 2:
            raise Doubt("--column time takes a column, or a date's plus a time of day's")
        return [labels.index(term.label) for term in terms]
    moments: list[int] = []
    days, hours, large = [], [], []
    for position, label in enumerate(labels):
        column = opened.head.column(str(position))
        text = pc.utf8_trim_whitespace(column.drop_null()[: 4 * _SAMPLE].cast(pa.string()))
        text = text.filter(pc.not_equal(text, ""))[:_SAMPLE]
        cells = text.to_pylist()
        if _most([bool(re.match(r"\d\d?[:h]\d\d", cell)) for cell in cells]):
            hours += [position] * _most(_matches(text, rf"(?i)^{SPELLED_HOUR}"))
        elif not _most(list(map(looks_like_time, cells))):
            continue
        elif _most(_matches(text, r"^[\d.,]{9,}$")) and not _most(_matches(text, r"\..*\.")):
            # A serial number or a counter may be as large as a Unix time.
            if is_time_name(label):
                moments.append(position)
            elif not meaning_of(label).is_power:
                large.append(position)
        elif all(_matches(text, r"^[^:]{6,18}$|[T ](0?0:00[:.0]*|12:00(:00)? AM)$")):
            days.append(position)
        else:
            moments.append(position)

    def rank(position: int) -> tuple[bool, bool]:
        return bool(_ENDS & set(words_of(labels[position]))), opened.keys[position] != TIME

    if days and hours:
        return [min(days, key=rank), min(hours, key=rank)]
    if TIME in opened.keys and opened.keys.index(TIME) not in hours:
        return [opened.keys.index(TIME)]
    named = [k for k, label in enumerate(labels) if is_time_name(label) and k not in hours]
    if named and hours and not moments:
        return [named[0], min(hours, key=rank)]
    if found := moments or days or named or large:
        still = {k for k in found if len(opened.head.column(str(k)).unique()) == 1}
        return [min(found, key=lambda k: (k in still, rank(k)[0], not _zone(labels[k], ())))]
    raise Doubt(f"no column holds dates and times, of {listed(labels)}; add --column time=COLUMN")


def _matches(text: pa.Array, pattern: str) -> list[bool]:
    return pc.match_substring_regex(text, pattern).to_pylist()


def _most(votes: Sequence[bool]) -> bool:
    return 2 * sum(votes) > len(votes)


def _zone(name: str, title: Sequence[str]) -> str | None:
    """The zone in the time's name, or in a line of the title that speaks of one."""
    for text in [name, *(line for line in title if re.search(r"(?i)zone|times (are )?in", line))]:
        if zone := next(filter(is_zone, _NAMED_ZONE.findall(text)), None):
            return zone
        if (match := _OFFSET.search(text)) and not _SEASONAL.search(text):
            zone = f"{match[1]}{int(match[2]):02}:{match[3] or '00'}" if match[1] else "UTC"
            return zone if is_zone(zone) else None
    return None


def _refuse_false_unix_times(first: pa.Array, decimal: str, whole_days: bool) -> None:
    if not len(numbers := _numbers(first, decimal)):
        return
    text = first[:_SAMPLE].drop_null().cast(pa.string())
    if _most(_matches(text, _ROUNDED)):
        raise Doubt(
            f"times such as {text[0]} were rounded by a spreadsheet; use the original export"
        )
    if not whole_days and len(text) > 1 and all(_matches(text, _DAY_OR_HOUR)):
        raise Doubt(
            f"times such as {text[0]} look like dates with no minutes; "
            "write them as 2024-03-01 12:00"
        )
    steps = np.diff(np.unique(numbers))
    fine = len(steps) > 0 and np.median(steps) < 0.05
    if (fine or whole_days) and 30_000 < np.median(numbers) < 70_000:
        raise Doubt(
            f"times such as {numbers[0]} look like a spreadsheet's day numbers; "
            "format the column as a date and time, and save it again"
        )


def _quickest_type(first: pa.Array, decimal: str) -> pa.DataType:
    if pa.types.is_timestamp(first.type):
        return first.type
    if not len(numbers := _numbers(first, decimal)):
        text = first.cast(pa.string())
        return iso_type(text.filter(pc.not_equal(text, "")))
    # Such as 202403131200, which would be no Unix time.
    compact = np.any([(low < numbers) & (numbers < 1.2 * low) for low in (1.9e11, 1.9e13)], axis=0)
    return pa.string() if compact.all() else pa.float64()


def _numbers(first: pa.Array, decimal: str) -> np.ndarray:
    """Empty unless most of the times are numbers."""
    if pa.types.is_timestamp(first.type):
        return np.empty(0)
    first = first[: 2 * _SAMPLE]
    numbers = to_numbers(first, decimal)[0]
    numbers = numbers[np.isfinite(numbers)]
    return numbers if 2 * len(numbers) >= len(first) else numbers[:0]
