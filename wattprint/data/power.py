"""Reading power: a table, or a channel of a REDD or UK-DALE house."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from wattprint.data.delimited import DelimitedFile
from wattprint.data.numbers import to_numbers
from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.rows import Rows, convert_blocks
from wattprint.data.sources import MAINS, PowerFile
from wattprint.data.tables import Table, column_keys, open_table
from wattprint.data.times import has_open_order, shows_day_first
from wattprint.schemas import InputError, Reject
from wattprint.schemas.records import OTHER
from wattprint.schemas.storage import LOCAL, Storage


@dataclass(frozen=True, eq=False)
class ReadingBlock:
    """Rows as a file has them. Row ``k`` belongs to ``meters[codes[k]]``."""

    meters: list[str]
    codes: np.ndarray
    time_ns: np.ndarray
    watts: dict[str, np.ndarray]


def read_power_file(
    file: PowerFile,
    options: ReadOptions = DEFAULT_OPTIONS,
    storage: Storage = LOCAL,
    appliances: bool = False,
) -> Iterator[ReadingBlock | Reject]:
    """A file's readings in bounded blocks, and the rows that cannot be used.

    A table's appliance columns are read only if asked for. Raises :class:`InputError` if no row
    of mains can be used.
    """
    table = _open(file, storage)
    keys = column_keys(table.columns)
    positions = {key: keys.index(key) for key in ("time", "meter", MAINS) if key in keys}
    extra = {
        name.strip(): position
        for position, (name, key) in enumerate(zip(table.columns, keys, strict=True))
        if appliances and key not in (*positions, OTHER, "") and not key.startswith("__index")
    }
    extra = {"battery" if keys[p] == "battery" else name: p for name, p in extra.items()}
    for name in [name for name, position in extra.items() if _holds_text(table, position)]:
        del extra[name]
        yield Reject(file.path, f"column {name}", "it holds text, not watts")
    types = dict.fromkeys([MAINS, *extra], pa.float64())
    first_times = table.sample(positions["time"])
    types |= {"meter": pa.string(), "time": _time_type(table, first_times)}
    if options.day_first is None and has_open_order(first_times):
        options = replace(options, day_first=_day_first(table, positions["time"]))

    def readings(rows: Rows) -> Iterator[ReadingBlock]:
        time_ns = rows.times("time", options)
        meters, codes = rows.meters(file.meter)
        watts = {file.channel or MAINS: rows.numbers(MAINS)}
        watts |= {name: rows.numbers(name, required=False) for name in extra}
        if rows.good.any():
            good = slice(None) if rows.good.all() else rows.good
            yield ReadingBlock(
                meters, codes[good], time_ns[good], {name: w[good] for name, w in watts.items()}
            )

    blocks = table.blocks(positions | extra, types)
    yield from convert_blocks(file.path, blocks, readings, required=file.has_mains)


def _open(file: PowerFile, storage: Storage) -> Table:
    if file.channel:
        return DelimitedFile(file.path, storage, ["time", MAINS], " ")
    return open_table(file.path, storage)[0]


def _holds_text(table: Table, position: int) -> bool:
    values, unreadable = to_numbers(table.sample(position), table.decimal)
    return bool(unreadable.sum() > 1 and np.isnan(values).all())


def _time_type(table: Table, sample: pa.Array) -> pa.DataType:
    numbers = to_numbers(sample, table.decimal)[0]
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) * 2 < len(sample):
        return pa.timestamp("ns", "UTC")
    steps = np.diff(np.unique(numbers))
    if len(steps) and np.median(steps) < 0.05 and 30_000 < np.median(numbers) < 70_000:
        raise InputError(
            f"{table.path}: times such as {numbers[0]} look like a spreadsheet's day numbers; "
            "format the column as a date and time, and save it again"
        )
    return pa.float64()


def _day_first(table: Table, position: int) -> bool | None:
    """Where dates read like 01/02/2024, look ahead for one that tells the day from the month."""
    for rows in table.blocks({"time": position}, {"time": pa.string()}):
        if (day_first := shows_day_first(rows.table["time"])) is not None:
            return day_first
    return None
