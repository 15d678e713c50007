"""Reading a file with the price of electricity in each hour, or in other intervals."""

import re
from typing import NamedTuple

import numpy as np

from wattprint.data.layouts.layout import Layout, Quantity, Term, UnclearLayout
from wattprint.data.layouts.names import words_of
from wattprint.data.layouts.time_columns import find_clock
from wattprint.data.meter_series import usual_lengths
from wattprint.data.numbers import to_numbers
from wattprint.data.options import ReadOptions
from wattprint.data.parsed import LENGTH, ParsedBlock, SeriesKey
from wattprint.data.power_tables import parse_table
from wattprint.data.tables import OpenTable, open_table, plain_name
from wattprint.schemas import InputError, Reject
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.site import Tariff
from wattprint.schemas.storage import Storage

_PRICE_WORD = re.compile(r"price|preis|prix|prijs|pris|prezzo|precio|rate|tarif|import")
_FEED_IN_WORD = re.compile(r"feed|export|sell|einspeis|teruglever|inject")
_HUNDREDTHS = re.compile(
    r"(?i)(?<![^\W\d_])(c|ct|cts|snt|p|pence|[oöø]re|(euro)?cents?)(?![^\W\d_])|¢"
)
_AMOUNT = re.compile(r"\D*\d+[.,]\d+\D*")
_LIKELY_MOST = 3
"""A higher median in a column that names no unit may be in cents, or for a MWh."""


class PriceList(NamedTuple):
    """Intervals in order of time, with their prices for a kWh. All arrays are (intervals,).

    Attributes:
        start_s, stop_s: The Unix seconds at which each begins and ends.
        price, feed_in: What import costs and what export earns, or NaN where the file does not say.
    """

    start_s: np.ndarray
    stop_s: np.ndarray
    price: np.ndarray
    feed_in: np.ndarray


def read_prices(tariff: Tariff, zone: str, storage: Storage) -> PriceList:
    """Read the file ``tariff.prices``, and add the tariff's markup and tax to its import prices.

    Args:
        tariff: It names the file, and may name the column and the unit.
        zone: The zone of times that name none.
        storage: Where the file lies.

    Raises:
        InputError: If the file leaves anything in doubt, or a row cannot be read.
    """
    path = str(tariff.prices)
    try:
        opened = open_table(path, storage)
        labels = [name.strip() for name in opened.table.columns]
        options = ReadOptions(timezone=zone, day_first=tariff.day_first)
        clock, doubts = find_clock(opened, labels, options, None)
        if doubts:
            doubt = doubts[0].partition("; add --")[0]
            raise UnclearLayout(f"{doubt}; write day_first = true or false under [tariff]")
        positions = _price_columns(opened, set(clock.positions.values()), tariff.price_column)
    except UnclearLayout as error:
        raise InputError(f"{path}: {error}") from None
    quantities = {name: Quantity([Term(name)], "starting") for name in positions}
    rows = _read_rows(Layout(opened.table, clock, quantities, positions), storage)

    is_ending = clock.marks == "end" and not clock.has_ends
    length_ns = usual_lengths(rows.time_ns, is_ending, zone)
    if LENGTH in rows.values:
        length_ns = np.where(rows.values[LENGTH] > 0, rows.values[LENGTH] * SECOND_NS, length_ns)
    if not length_ns.all():
        raise InputError(f"{path} has a single price, which does not show for how long it holds")
    start_s = (rows.time_ns - is_ending * length_ns.astype(np.int64)) // SECOND_NS
    prices = dict.fromkeys(["price", "feed_in"], np.full(len(start_s), np.nan))
    for name, position in positions.items():
        values, names = rows.values[name], [labels[position], *opened.title]
        prices[name] = values * _scale(path, values, names, tariff.price_unit)
    price = (prices["price"] + tariff.markup) * (1 + tariff.vat)
    stop_s = start_s + length_ns.astype(np.int64) // SECOND_NS
    return PriceList(start_s, stop_s, price, prices["feed_in"])


def _price_columns(opened: OpenTable, times: set[int], stated: str | None) -> dict[str, int]:
    """Return the position of the column ``price``, and of ``feed_in`` if there is one."""
    labels, numeric = opened.table.columns, []
    for position in sorted(set(range(len(labels))) - times):
        cells = opened.head.column(str(position))
        values, unreadable = to_numbers(cells, opened.table.decimal)
        if np.isfinite(values).sum() > unreadable.sum():
            numeric.append(position)
        elif unreadable.any() and _AMOUNT.fullmatch(cell := str(cells[unreadable.argmax()])):
            raise UnclearLayout(f"write prices as plain numbers, with no currency, unlike {cell!r}")
    feed_in = [k for k in numeric if _FEED_IN_WORD.search(" ".join(words_of(labels[k])))]
    others = [k for k in numeric if k not in feed_in]
    price = [k for k in others if _PRICE_WORD.search(labels[k].casefold())] or others
    if stated:
        price = [k for k in numeric if plain_name(labels[k]) == plain_name(stated)]
    if not numeric:
        raise UnclearLayout("no column holds prices; write them as plain numbers, with no currency")
    if len(price) > 1 or len(feed_in) > 1 or (stated and not price):
        choices = ", ".join(repr(labels[k].strip()) for k in numeric[:12])
        raise UnclearLayout(
            f"it is not clear which of {choices} holds the price; name the one for import as "
            "price_column under [tariff], and keep at most one for export"
        )
    return {name: found[0] for name, found in [("price", price), ("feed_in", feed_in)] if found}


def _read_rows(layout: Layout, storage: Storage) -> ParsedBlock:
    """Return the rows in order of time, and each time once. A row with no price is left out."""
    names, blocks = list(layout.quantities), []
    for item in parse_table(layout, names, names, storage):
        if not isinstance(item, Reject):
            blocks.append(item)
        elif item.reason != f"{names[0]} has no value":
            raise InputError(str(item))
    rows = ParsedBlock.join(SeriesKey(""), blocks)
    rows = rows.take(np.argsort(rows.time_ns, kind="stable"))
    is_new = np.diff(rows.time_ns, prepend=-1) != 0
    for name in names:
        if (clashes := ~is_new[1:] & (np.abs(np.diff(rows.values[name])) > 0)).any():
            time = np.datetime_as_string(rows.time_ns[1:][clashes].astype("M8[ns]")[0], "m", "UTC")
            raise InputError(f"{layout.table.path} has two different prices for {time}")
    return rows.take(is_new)


def _scale(path: str, values: np.ndarray, names: list[str], stated: str | None) -> float:
    """Return the factor to a price for a kWh, from the first of a column's names with a unit."""
    for name in [stated] if stated else names:
        hundredths = 0.01 if _HUNDREDTHS.search(name) else 1
        if "mwh" in name.casefold():
            return hundredths / 1000
        if "kwh" in name.casefold() or (hundredths < 1 and name is names[0]):
            return hundredths
    if (median := np.nanmedian(np.abs(values))) > _LIKELY_MOST:
        raise InputError(
            f"{path}: {names[0]!r} names no unit, and is about {median:.3g}; write price_unit = "
            '"cent/kWh", "kWh" or "MWh" under [tariff]'
        )
    return 1
