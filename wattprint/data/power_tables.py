"""Reading a power table by its layout."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from wattprint.data.clock_changes import RepeatedHours
from wattprint.data.layouts.clock import time_positions
from wattprint.data.layouts.layout import SERIES, VALUE, Layout
from wattprint.data.parsed import Key, Parsed
from wattprint.data.rows import METER, TIME, Part, Rows, convert_blocks
from wattprint.data.times import REPEATED, to_times
from wattprint.schemas import Reject
from wattprint.schemas.storage import Storage


def parse_table(
    layout: Layout,
    names: Sequence[str],
    needed: Sequence[str],
    storage: Storage,
    part: Part | None = None,
    required: bool = True,
) -> Iterator[Parsed | Reject]:
    """The numbers behind the quantities with these ``names``, which are already their watts if
    the table is row-wise. A row must have a value for one of those ``needed``."""
    table, clock = layout.table, layout.clock
    sources = {term.source: term.unit for name in names for term in layout.quantities[name].terms}
    numbers = [VALUE] if layout.long else list(sources)
    positions = dict(layout.positions) if layout.long else {s: layout.positions[s] for s in sources}
    positions |= time_positions(clock.positions)
    if layout.meter is not None:
        positions[METER] = layout.meter
    types = dict.fromkeys(numbers, pa.float64()) | {TIME: clock.type}
    hours = RepeatedHours(table.path, clock.options.timezone or "UTC")

    def parse(rows: Rows) -> Iterator[Parsed]:
        keys, codes = _keys(rows, sources) if layout.long else _meters(rows)
        time_ns, problems = to_times(rows.time_column(), clock.options, rows.decimal)
        repeated = problems.pop(REPEATED, None)
        rows.refuse_times(problems)
        values = {name: rows.numbers(name, False, sources.get(name)) for name in numbers}
        if not layout.long:
            values = _checked(rows, layout, values, names, needed)
        parsed, ready = Parsed(keys, codes, time_ns, values), rows.good
        if repeated is not None and ready.any():
            ready = ready & ~hours.hold(parsed, repeated, rows)
        if ready.any():
            yield parsed if ready.all() else parsed.take(ready)

    blocks = table.blocks(storage, positions, types, part)
    yield from convert_blocks(table.path, blocks, parse, required)
    yield from hours.release()


def _meters(rows: Rows) -> tuple[list[Key], np.ndarray]:
    meters, codes = rows.meters("")
    return list(map(Key, meters)), codes


def _keys(rows: Rows, wanted: Collection[str]) -> tuple[list[Key], np.ndarray]:
    """Rows of the other series are passed over."""
    series, series_codes = rows.names(SERIES)
    rows.refuse(np.array([not name for name in series])[series_codes], "it names no series")
    rows.good &= np.array([name in wanted for name in series])[series_codes]
    meters, codes = rows.meters("")
    pairs, codes = np.unique(codes.astype(np.int64) * len(series) + series_codes, False, True)
    return [Key(meters[k // len(series)], series[k % len(series)]) for k in pairs.tolist()], codes


def _checked(
    rows: Rows,
    layout: Layout,
    values: dict[str, np.ndarray],
    names: Sequence[str],
    needed: Sequence[str],
) -> dict[str, np.ndarray]:
    def terms(name: str) -> list[np.ndarray]:
        return [values[term.source] for term in layout.quantities[name].terms]

    sums = {name: layout.quantities[name].add(terms(name)) for name in names}
    # Counters need not be read at the same times.
    apart = [name for name in needed if layout.quantities[name].measure == "counter"]
    telling = [sums[name] for name in needed] + [own for name in apart for own in terms(name)]
    rows.refuse_empty(np.logical_and.reduce([np.isnan(own) for own in telling]), needed[0])
    return sums if layout.is_rowwise(names) else values
