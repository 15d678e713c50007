"""Times as meters and spreadsheets write them."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattprint.data.numbers import to_numbers
from wattprint.data.options import ReadOptions
from wattprint.schemas.records import DAY_S, LAST_S, SECOND_NS

UNREADABLE = (
    "the time is not a date and time between 1970 and 2100, such as 2024-03-01T12:00:00Z, "
    "or Unix seconds"
)
NO_ZONE = "the time names no zone; add --timezone, such as --timezone UTC or Europe/Berlin"
NO_ORDER = "the date could have its day or its month first; add --day-first or --month-first"
CLOCK_CHANGE = "the clocks changed at this local time, so it came twice or never"

_SPELLED = (
    r"(?i)^(?P<a>\d{4}|\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d?)"
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?)?"
    r"\s*(?P<half>AM|PM)?\s*(?P<zone>Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)

Problems = dict[str, np.ndarray]
"""For each reason, the rows that it applies to."""


def to_times(column: pa.Array, options: ReadOptions, decimal: str) -> tuple[np.ndarray, Problems]:
    """Nanoseconds since the epoch, and the rows for which they mean nothing."""
    if pa.types.is_string(column.type):
        column = pc.utf8_trim_whitespace(column.fill_null(""))
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.timestamp("ns", "UTC"))
    if pa.types.is_string(column.type):
        return _from_text(column, options, decimal)
    if not pa.types.is_timestamp(column.type):
        time_ns, good = _from_epoch(to_numbers(column)[0])
        return time_ns, {UNREADABLE: ~good}
    ticks = column.cast(pa.int64()).fill_null(-1).to_numpy()
    tick_ns = {"s": SECOND_NS, "ms": 10**6, "us": 1000, "ns": 1}[column.type.unit]
    good = (ticks >= 0) & (ticks < LAST_S * SECOND_NS // tick_ns)
    return _localise(ticks * tick_ns, good, good & (column.type.tz is None), options)


def has_open_order(column: pa.Array) -> bool:
    """Whether any date is spelled like 01/02/2024. With dots, the day always comes first."""
    return bool(pc.any(pc.match_substring_regex(column, r"^\s*\d\d?[-/]\d\d?[-/]\d{4}")).as_py())


def shows_day_first(column: pa.Array) -> bool | None:
    """Whether the day comes first, if a day past the 12th tells."""
    late = r"(1[3-9]|2\d|3[01])"
    first, second = (
        pc.sum(pc.match_substring_regex(column, rf"^\s*{date}[-/]\d{{4}}")).as_py()
        for date in (late + r"[-/]\d\d?", r"\d\d?[-/]" + late)
    )
    return None if first == second else bool(first > second)


def _from_epoch(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Seconds, or milli-, micro- or nanoseconds, told apart by size."""
    per_second = np.select([values < 1e10, values < 1e13, values < 1e16], [1, 1e3, 1e6], 1e9)
    seconds = values / per_second
    # Finer units count only from 1990, or a time spelled 202403011200 would pass for one.
    good = (seconds >= np.where(per_second > 1, 6.3e8, 0)) & (seconds < LAST_S)
    return np.rint(np.where(good, seconds, 0) * 1e6).astype(np.int64) * 1000, good


def _from_text(text: pa.Array, options: ReadOptions, decimal: str) -> tuple[np.ndarray, Problems]:
    found = pc.extract_regex(text, _SPELLED)
    fields = {
        field.name: values.fill_null("")
        for field, values in zip(found.type, found.flatten(), strict=True)
    }

    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(fields[name], 1, "0").cast(pa.int64()).to_numpy()

    def says(name: str, value: str) -> np.ndarray:
        return pc.equal(pc.utf8_upper(fields[name]), value).to_numpy(zero_copy_only=False)

    a, b, c = number("a"), number("b"), number("c")
    year_first = a > 99
    day_first = options.day_first if options.day_first is not None else says("mark", ".")
    no_order = ~year_first & (c > 99) & ~says("mark", ".") & (options.day_first is None)
    year = np.where(year_first, a, c)
    month = np.where(year_first | day_first, b, a)
    day = np.where(year_first, c, np.where(day_first, a, b))
    hour, minute, second = number("hour"), number("minute"), number("second")
    hour = np.where(says("half", ""), hour, hour % 12 + 12 * says("half", "PM"))

    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    good = (year >= 1970) & (year <= 2100) & (month >= 1) & (month <= 12) & ~no_order
    good &= (days.astype("datetime64[M]") == months) & (hour < 24) & (minute < 60) & (second < 61)
    offset = (number("zone_hour") * 60 + number("zone_minute")) * np.where(says("sign", "-"), -1, 1)
    seconds = days.astype(np.int64) * DAY_S + hour * 3600 + (minute - offset) * 60 + second
    fields["part"] = pc.utf8_slice_codeunits(pc.utf8_rpad(fields["part"], 9, "0"), 0, 9)
    time_ns = np.where(good, seconds, 0) * SECOND_NS + number("part")
    local = good & says("zone", "") & says("sign", "")
    if not good.all():
        epoch_ns, is_epoch = _from_epoch(to_numbers(text, decimal)[0])
        time_ns, good = np.where(is_epoch, epoch_ns, time_ns), good | is_epoch
    time_ns, problems = _localise(time_ns, good | no_order, local, options)
    return time_ns, {NO_ORDER: no_order, **problems}


def _localise(
    time_ns: np.ndarray, good: np.ndarray, local: np.ndarray, options: ReadOptions
) -> tuple[np.ndarray, Problems]:
    """Turn the ``local`` rows from wall-clock time into UTC."""
    if options.timezone is None or not local.any():
        return time_ns, {UNREADABLE: ~good, NO_ZONE: local}
    wall = pa.array(np.where(local, time_ns, 0), pa.timestamp("ns"))
    early, late = (
        pc.assume_timezone(wall, options.timezone, ambiguous=side, nonexistent=side)
        .cast(pa.int64())
        .to_numpy()
        for side in ("earliest", "latest")
    )
    return np.where(local, early, time_ns), {UNREADABLE: ~good, CLOCK_CHANGE: early != late}
