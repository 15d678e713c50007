"""Reading a power table's rows as times and numbers, by its layout."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from wattprint.data.clock_changes import RepeatedHours
from wattprint.data.clocks import END
from wattprint.data.layouts.layout import SERIES, VALUE, Layout
from wattprint.data.parsed import LENGTH, ParsedBlock, SeriesKey
from wattprint.data.rows import METER, TIME, Part, Rows, convert_blocks
from wattprint.data.times import REPEATED
from wattprint.schemas import Reject
from wattprint.schemas.storage import Storage


def parse_table(
    layout: Layout,
    names: Sequence[str],
    needed: Sequence[str],
    storage: Storage,
    part: Part | None = None,
    required: bool = True,
) -> Iterator[ParsedBlock | Reject]:
    """Yield blocks of the numbers behind some quantities, in their own units, and the bad rows.

    Args:
        layout: How to read the table.
        names: The quantities whose columns are read.
        needed: The quantities of which a row must have at least one.
        storage: Where the table lies.
        part: The part to read, or None for the whole.
        required: Whether to raise ``InputError`` if no row can be used.
    """
    table, clock = layout.table, layout.clock
    terms = [term for name in names for term in layout.quantities[name].terms]
    sources = {term.source: term.unit for term in terms}
    blank_series = {term.source for term in terms if term.blank_is_zero}
    numbers = [VALUE] if layout.long else list(sources)
    # A space keeps a column's name apart from a key of the clock.
    keys = {name: name + " " * (name in (*clock.positions, METER)) for name in numbers}
    positions = {keys[name]: layout.positions[name] for name in numbers} | dict(clock.positions)
    if layout.long:
        positions[SERIES] = layout.positions[SERIES]
    if layout.meter is not None:
        positions[METER] = layout.meter
    with_lengths = clock.has_ends and not layout.is_rowwise(names)
    if END in clock.positions and not with_lengths:
        del positions[END]
    types = dict.fromkeys(keys.values(), pa.float64()) | {TIME: clock.type}
    hours = RepeatedHours(table.path, clock.options.timezone or "UTC")

    def parse(rows: Rows) -> Iterator[ParsedBlock]:
        owners, codes = _series_keys(rows, sources) if layout.long else _meter_keys(rows)
        time_ns, problems = clock.times(rows.table)
        repeated = problems.pop(REPEATED, None)
        rows.refuse_times(problems)
        rows.place([key.meter for key in owners], codes, time_ns)
        values = {name: rows.numbers(keys[name], False, sources.get(name)) for name in numbers}
        if not layout.long:
            _refuse_empty_rows(rows, layout, values, needed)
        elif all(layout.quantities[name].measure in ("starting", "ending") for name in needed):
            blank = rows.good & np.isnan(values[VALUE])
            blank[list(rows.reasons)] = False
            is_zero = np.array([key.series in blank_series for key in owners])[codes] & blank
            values[VALUE] = np.where(is_zero, 0, values[VALUE])
            rows.refuse_empty(rows.good & np.isnan(values[VALUE]), "the series")
        if with_lengths:
            lengths_s = clock.lengths_s(rows.table, time_ns)
            values[LENGTH] = (
                lengths_s if repeated is None else np.where(repeated, np.nan, lengths_s)
            )
        parsed, ready = ParsedBlock(owners, codes, time_ns, values), rows.good
        if repeated is not None and ready.any():
            ready = ready & ~hours.hold(parsed, repeated, rows)
        if ready.any():
            yield parsed if ready.all() else parsed.take(ready)

    blocks = table.blocks(storage, positions, types, part)
    yield from convert_blocks(table.path, blocks, parse, required)
    yield from hours.release()


def _meter_keys(rows: Rows) -> tuple[list[SeriesKey], np.ndarray]:
    meters, codes = rows.meters("")
    return list(map(SeriesKey, meters)), codes


def _series_keys(rows: Rows, wanted: Collection[str]) -> tuple[list[SeriesKey], np.ndarray]:
    """Return the keys of a long table's rows, and pass over the series that are not wanted."""
    series, series_codes = rows.names(SERIES)
    rows.refuse(np.array([not name for name in series])[series_codes], "it names no series")
    rows.good &= np.array([name in wanted for name in series])[series_codes]
    meters, codes = rows.meters("")
    pairs, codes = np.unique(codes.astype(np.int64) * len(series) + series_codes, False, True)
    return [
        SeriesKey(meters[k // len(series)], series[k % len(series)]) for k in pairs.tolist()
    ], codes


def _refuse_empty_rows(
    rows: Rows, layout: Layout, values: dict[str, np.ndarray], needed: Sequence[str]
) -> None:
    """Refuse the rows that give none of the ``needed`` quantities."""
    telling = []
    for quantity in map(layout.quantities.__getitem__, needed):
        terms = [values[term.source] for term in quantity.terms]
        # Counters need not be read at the same times.
        telling += terms if quantity.measure == "counter" else [quantity.add(terms)]
    rows.refuse_empty(np.logical_and.reduce([np.isnan(column) for column in telling]), needed[0])
