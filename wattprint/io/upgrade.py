"""Bringing a results folder from format 1 to format 2.

Format 1 kept no readings. But an interval's rows in ``power/`` sum to mains, and ``battery/`` has
each minute's mean, so the readings can be worked out from those, on their grid.
"""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from wattprint.io.commit import FolderWriter, Journal
from wattprint.io.parquet import list_days, list_files, open_parquet, partition, stage_day, times_us
from wattprint.io.rows import HeldRows
from wattprint.schemas import PowerReadings
from wattprint.schemas.records import BATTERY, DAY_S, MAINS, SECOND_NS, Channel
from wattprint.schemas.results import POWER
from wattprint.signal.cells import MIGRATED_SOURCE
from wattprint.signal.runs import group_rows

_ENOUGH_ROWS = 3
type _Grid = tuple[int, int]
"""The greatest common divisor of a day's times in seconds, and their number."""


def stage_upgrade(writer: FolderWriter) -> Journal | None:
    """Stage the readings, and ``power/`` with its new columns. Return None if nothing is old."""
    files, grids = [], defaultdict[str, dict[int, _Grid]](dict)
    for result, channel in ("power", MAINS), ("battery", BATTERY):
        for day in list_days(writer.out, result):
            held = HeldRows()
            for block in _readings(
                [table for _, table in _old_tables(writer.out, result, day)], channel
            ):
                held.add(block)
                if result == "power":
                    times_s = block.time_ns // SECOND_NS
                    grids[block.meter][day] = (
                        int(np.gcd.reduce(times_s, initial=DAY_S)),
                        len(times_s),
                    )
            files += held.stage(writer.staging).files
    if not files:
        return None
    journal = writer.plan(files, {})
    for day in list_days(writer.out, "power"):
        for path, table in _old_tables(writer.out, "power", day):
            staged = stage_day(_with_new_columns(table, grids, day), "power", day, writer.staging)
            journal.moves[staged.path] = f"{partition('power', day)}/{os.path.basename(path)}"
    return journal


def _old_tables(out: str, result: str, day: int) -> Iterator[tuple[str, pa.Table]]:
    for path in list_files(out, result, day):
        with open_parquet(path) as (parquet, version):
            if version == 1:
                yield path, parquet.read(use_threads=False)


def _readings(tables: list[pa.Table], channel: Channel) -> Iterator[PowerReadings]:
    if not tables:
        return
    table = pa.concat_tables(tables).unify_dictionaries()
    sums = table.group_by(["meter", "time"], use_threads=False).aggregate([("watts", "sum")])
    meters = sums["meter"].combine_chunks()
    # Rounding takes away the error of adding up, so that a round reading is round again.
    time_ns, watts = times_us(sums) * 1000, sums["watts_sum"].to_numpy().round(9)
    for rows in group_rows(meters.indices.to_numpy()):
        readings = meters[rows[0]].as_py(), time_ns[rows], watts[rows]
        yield PowerReadings(*readings, source=MIGRATED_SOURCE, channel=channel)


def _interval_s(days: Mapping[int, _Grid], day: int) -> int:
    """Rows lay on a grid from midnight, so their interval is the largest that fits all of them.

    A day with too few rows to tell takes the grid of all the meter's days.
    """
    if days[day][1] >= _ENOUGH_ROWS:
        return days[day][0]
    divisors_s, counts = zip(*days.values(), strict=True)
    # A meter with too few rows altogether is taken to have the default interval of a minute.
    return math.gcd(*divisors_s) if sum(counts) >= _ENOUGH_ROWS else math.gcd(*divisors_s, 60)


def _with_new_columns(table: pa.Table, grids: Mapping[str, dict[int, _Grid]], day: int) -> pa.Table:
    """The model that made the rows is not known, and none was filled in."""
    meters = table["meter"].combine_chunks()
    intervals_s = [_interval_s(grids[meter], day) for meter in meters.dictionary.to_pylist()]
    interval_s = np.array(intervals_s, np.int32)[meters.indices.to_numpy()]
    unknown = pa.nulls(len(table), POWER.field("model").type)
    return pa.table([*table.columns, interval_s, unknown, np.zeros(len(table), bool)], schema=POWER)
