"""Whether production is a meter's export, as Tibber's is, or the output of solar panels."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from wattprint.data.layouts.columns import SERIES_SAMPLE, Column, Columns
from wattprint.data.layouts.layout import Doubt
from wattprint.data.layouts.roles import Signed, beside_production
from wattprint.data.tables import OpenTable
from wattprint.schemas.records import SECOND_NS

_CLOSE_NS = 300 * SECOND_NS
_IDLE_SHARE, _CLOSE_IDLE_SHARE = 0.25, 0.9
"""Within an hour a meter may both draw and export, but seldom within minutes."""


def less_production(opened: OpenTable, columns: Columns, free: Sequence[Column]) -> Signed:
    """Mains as a total less production. A home never uses nothing, so a total that rests at 0
    while there is production is the meter's import. Empty if there is no such pair, or the total
    has a sign of its own."""
    drawn, fed = beside_production(free)
    if not drawn:
        return []
    pairs = [(total, made) for (total, _), (made, _) in zip(drawn, fed, strict=False)]
    spans_ns = pairs[0][0].steps()[2]
    close = len(spans_ns) and np.median(spans_ns) <= _CLOSE_NS
    # A battery that takes the panels' surplus holds the grid at 0 too.
    battery = any(column.meaning.role == "battery" for column in columns.found)
    for total, made in _held(pairs) if columns.long else _side_by_side(opened, columns, pairs):
        if np.any(total < 0):
            return []
        if (producing := np.abs(made) > 0).any():
            idle = np.mean(total[producing] == 0)
            if battery or idle < (_CLOSE_IDLE_SHARE if close else _IDLE_SHARE):
                raise _doubt(*pairs[0])
            return drawn + fed
    if columns.long and any(len(made.values) == SERIES_SAMPLE for made, _ in fed):
        raise _doubt(*pairs[0])
    # Nothing is produced, and an empty cell of production must cost no row.
    return [] if battery else drawn


def _doubt(total: Column, made: Column) -> Doubt:
    return Doubt(
        f"cannot tell whether {made.label!r} is to be taken off {total.label!r}; "
        f"add --mains '{total.label} - {made.label}' if so, or else --mains '{total.label}'"
    )


def _side_by_side(
    opened: OpenTable, columns: Columns, pairs: Sequence[tuple[Column, Column]]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The first rows may all be of a night, so this goes on through the file."""
    positions = {c.label: columns.positions[c.label] for pair in pairs for c in pair}
    types = dict.fromkeys(positions, pa.float64())
    for rows in opened.table.blocks(opened.storage, positions, types):
        total, made = (
            np.concatenate([rows.numbers(c.label, False, c.meaning.unit) for c in side])
            for side in zip(*pairs, strict=True)
        )
        yield total, made


def _held(pairs: Sequence[tuple[Column, Column]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A long table's first production, each value with the total's last before it."""
    for total, made in pairs:
        order = np.argsort(total.time_ns)
        rows = np.searchsorted(total.time_ns[order], made.time_ns, "right") - 1
        yield total.values[order][rows.clip(0)], made.values
