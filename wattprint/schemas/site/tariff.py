"""The site file's tariff: what a kWh costs and earns at each time, and the standing charge."""

import contextlib
import datetime
import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from wattprint.schemas.site.tables import checked_table

_WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NAMED_RANGES = {"weekday": "mon-fri", "weekend": "sat-sun"}
MOST_PERIODS = 200


class Period(msgspec.Struct, frozen=True):
    """Times that have prices of their own. A time belongs to it if it meets every condition.

    Attributes:
        price, feed_in: What an imported kWh costs and an exported one earns, where they differ.
        start_minute, stop_minute: The time of day, in minutes from local midnight. A stop that is
            not after the start lies in the next day.
        days: The days of the week, with 0 for Monday.
        months: The months, with 0 for January.
        since, until: The first and the last date.
    """

    price: float | None = None
    feed_in: float | None = None
    start_minute: int = 0
    stop_minute: int = 0
    days: tuple[int, ...] = tuple(range(7))
    months: tuple[int, ...] = tuple(range(12))
    since: datetime.date = datetime.date.min
    until: datetime.date = datetime.date.max


class Tariff(msgspec.Struct, frozen=True):
    """The prices of electricity, all in one currency.

    Attributes:
        currency: The sign to show beside costs.
        price: The price of an imported kWh, at the times that have no other.
        feed_in: What an exported kWh earns at those times.
        standing_charge: The fixed charge for a day.
        periods: The times that have other prices. Where two overlap, the later in the list counts.
        timezone: The zone of the periods, and of the times in the file of prices.
        prices: The path of a file with a price for each hour or other interval. Where it has one,
            that comes before all others.
        price_column: That file's column of import prices, if its header leaves a doubt.
        price_unit: The unit of its prices, such as ``cent/kWh``, if its header names none.
        day_first: Whether the day comes first in its dates, if they leave a doubt.
        markup: What is added to each import price in that file, for a kWh.
        vat: The share that is then added as tax, such as 0.19.
    """

    currency: str = ""
    price: float | None = None
    feed_in: float | None = None
    standing_charge: float | None = None
    periods: tuple[Period, ...] = ()
    timezone: str | None = None
    prices: str | None = None
    price_column: str | None = None
    price_unit: str | None = None
    day_first: bool | None = None
    markup: float = 0
    vat: float = 0


def parse_tariff(table: Any, folder: str) -> Tariff:
    """Convert the table ``[tariff]``. The path of a file of prices starts from ``folder``."""
    readers: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(["currency", "timezone", "prices", "price_column"], _text),
        **dict.fromkeys(["price", "feed_in", "standing_charge", "markup"], _amount),
        "price_unit": _unit,
        "day_first": _flag,
        "vat": _share,
        "periods": _list_of_tables,
    }
    fields = _read_entries(table, readers, "[tariff]")
    fields["periods"] = tuple(
        _parse_period(entries, f"[[tariff.periods]] number {number}")
        for number, entries in enumerate(fields.get("periods", ()), 1)
    )
    if path := fields.get("prices"):
        fields["prices"] = path if "://" in path else os.path.join(folder, path)
    elif unused := fields.keys() & {"price_column", "price_unit", "day_first", "markup", "vat"}:
        raise ValueError(
            f"[tariff]: {min(unused)} applies only to a file of prices, and none is named; "
            "write all other prices as you pay them"
        )
    return Tariff(**fields)


def _parse_period(table: Any, place: str) -> Period:
    readers: dict[str, Callable[[Any], Any]] = {
        "name": _text,
        **dict.fromkeys(["price", "feed_in"], _amount),
        **dict.fromkeys(["from", "to"], _minute_of_day),
        "days": lambda value: _positions(value, _WEEKDAYS, '"mon-fri" or ["sat", "sun"]'),
        "months": lambda value: _positions(value, _MONTHS, '"nov-mar" or [6, 7, 8]'),
        **dict.fromkeys(["since", "until"], _date),
    }
    fields = _read_entries(table, readers, place)
    fields.pop("name", None)
    if not fields.keys() & {"price", "feed_in"}:
        raise ValueError(f"{place} needs a price, or a feed_in")
    if ("from" in fields) != ("to" in fields):
        raise ValueError(f"{place} needs both from and to, or neither")
    period = Period(start_minute=fields.pop("from", 0), stop_minute=fields.pop("to", 0), **fields)
    if period.until < period.since:
        raise ValueError(f"{place}: until lies before since")
    return period


def _read_entries(
    table: Any, readers: dict[str, Callable[[Any], Any]], place: str
) -> dict[str, Any]:
    """Convert each entry of a table with the reader for its key, which raises what it expects."""
    fields = {}
    for key, value in checked_table(table, place).items():
        if (key := key.replace("-", "_")) not in readers:
            raise ValueError(f"{place} has {key!r}, which is none of {', '.join(readers)}")
        try:
            fields[key] = readers[key](value)
        except ValueError as expected:
            raise ValueError(f"{place}: {key} is {str(value)[:40]!r}; write {expected}") from None
    return fields


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("it as text, in quotation marks")
    return value.strip()


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false, with no quotation marks")
    return value


def _unit(value: Any) -> str:
    if not re.search("(?i)[km]wh", text := _text(value)):
        raise ValueError('"kWh", "cent/kWh" or "MWh"')
    return text


def _amount(value: Any) -> float:
    """Read a number, which in quotation marks may have a decimal comma."""
    text = str(value).strip()
    if not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):  # That comma may separate thousands.
        with contextlib.suppress(ValueError):
            if math.isfinite(amount := float(text.replace(",", "."))) and abs(amount) < 1e9:
                return amount
    raise ValueError("a plain number with no unit, such as 0.32")


def _share(value: Any) -> float:
    if not 0 <= (share := _amount(value)) < 1:
        raise ValueError("a share, such as 0.19 for 19%")
    return share


def _list_of_tables(value: Any) -> list[Any]:
    if not isinstance(value, list) or len(value) > MOST_PERIODS:
        raise ValueError(f"up to {MOST_PERIODS} periods, each headed [[tariff.periods]]")
    return value


def _minute_of_day(value: Any) -> int:
    """Read a time such as 23:30, 7 or 9pm. The last minute of a day stands for its end."""
    text = str(value).strip().casefold()
    if match := re.fullmatch(r"(\d\d?)(?:[:.h]([0-5]\d))?(?::\d\d)? ?(?:([ap])m)?", text):
        hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
        if half and 1 <= hour <= 12:
            return (hour % 12 + 12 * (half == "p")) * 60 + minute
        if not half and not isinstance(value, float) and (total := 60 * hour + minute) <= 1440:
            return 0 if total >= 1439 else total
    raise ValueError('a time of day, such as "23:30"')


def _date(value: Any) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError("a date, such as 2024-04-01") from None


def _positions(value: Any, names: Sequence[str], examples: str) -> tuple[int, ...]:
    """Read days or months, alone or in ranges, as their positions among ``names``."""

    def position(word: str) -> int:
        # Days have no numbers, since countries start the week on different ones.
        if names is _MONTHS and word.isdecimal() and 1 <= int(word) <= 12:
            return int(word) - 1
        for number, name in enumerate(names):
            if len(word) >= 3 and name.startswith(word):
                return number
        raise ValueError(f"names in English, such as {examples}")

    found: set[int] = set()
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    for part in (part.strip() for part in text.casefold().split(",")):
        ends = re.split(
            r" *[-\N{EN DASH}] *| to ", _NAMED_RANGES.get(part.rstrip("s"), part), maxsplit=1
        )
        first, last = position(ends[0]), position(ends[-1])
        found.update((first + k) % len(names) for k in range((last - first) % len(names) + 1))
    return tuple(sorted(found))
