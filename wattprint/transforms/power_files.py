"""Power files, sorted by window and meter.

A meter's readings may lie in any file, in any order. They are spilled with a key that is their
window's number times ``BUCKETS`` plus their meter's bucket, so a shard holds whole windows with
their context.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import msgspec
import numpy as np
import pyarrow as pa

from wattprint.data.power import ReadingBlock, read_power_file
from wattprint.data.sources import MAINS, PowerFile
from wattprint.schemas import InputError, PowerReadings, Reject
from wattprint.schemas.records import (
    BATTERY,
    BATTERY_INTERVAL_S,
    DAY_NS,
    SECOND_NS,
    BatteryPower,
    BatteryReadings,
)
from wattprint.signal.grid import add_channels, coarse_spacing, to_grid, too_coarse
from wattprint.signal.runs import group_rows
from wattprint.signal.windows import PowerWindowing
from wattprint.transforms.base import Transform, count, split_rejects, tagged
from wattprint.transforms.files import STORAGE
from wattprint.transforms.spill import BUCKETS, Shard, Spill, SpillFn, buckets

_SPACING_SAMPLE = 10_000


class _Origin(msgspec.Struct, array_like=True):
    """What a block's rows have in common. As one column, it takes little room in a spill."""

    source: str
    spacing_s: float
    leg: int
    legs: int
    """A battery has none."""


_ORIGIN = msgspec.msgpack.Decoder(_Origin)


@dataclass(eq=False)
class SpillPower(Transform):
    """``PowerFile`` sources to the pair ``spills, rejects``."""

    folder: str
    windowing: PowerWindowing
    with_mains: bool = True

    def expand(self, files: beam.PCollection) -> Any:
        spill = _SpillPowerFn(self.folder, self.windowing, self.with_mains)
        return split_rejects(files, beam.ParDo(spill))


@dataclass(eq=False)
class ReadShards(Transform):
    """Shards to gathered readings of mains, measured ``BatteryPower``, and rejects."""

    windowing: PowerWindowing

    def expand(self, shards: beam.PCollection) -> Any:
        read = beam.FlatMap(_read_usable, self.windowing)
        return tuple(shards | read.with_outputs(BATTERY, "rejects", main=MAINS))


def read_shard(
    shard: Shard, windowing: PowerWindowing
) -> Iterator[tuple[PowerReadings, str, float]]:
    """Each meter's window, in order of the windows, with a file that it came from and that file's
    ``coarse_spacing``. Its ``BatteryReadings`` come before its mains."""
    table, numbers = shard.read(), shard.keys() // BUCKETS
    meters, origins, time_ns, watts = (column.chunk(0) for column in table.columns)
    codes, which = meters.indices.to_numpy(), origins.indices.to_numpy()
    time_ns, watts = time_ns.to_numpy(), watts.to_numpy()
    origins = [_ORIGIN.decode(origin) for origin in origins.dictionary.to_pylist()]
    leg, legs = np.array([(origin.leg, origin.legs) for origin in origins]).T
    for rows in group_rows((numbers * len(meters.dictionary) + codes) * 2 + (legs > 0)[which]):
        first, readings = rows[0], (time_ns[rows], watts[rows])
        span = windowing.span(int(numbers[first]))
        if not (inside := span.holds(readings[0])).any():
            continue
        if (channels := legs[which[first]]) > 1:
            own = (rows[leg[which[rows]] == k] for k in range(channels))
            index, mains = add_channels(
                [to_grid(time_ns[some], watts[some], windowing.interval_s) for some in own]
            )
            readings = index * (windowing.interval_s * SECOND_NS), mains
        kind = PowerReadings if channels else BatteryReadings
        origin = origins[which[rows[inside.argmax()]]]
        yield kind(meters[first].as_py(), *readings, span), origin.source, origin.spacing_s


def _read_usable(shard: Shard, windowing: PowerWindowing) -> Iterator[Any]:
    for readings, source, spacing_s in read_shard(shard, windowing):
        if isinstance(readings, BatteryReadings):
            index, watts = to_grid(readings.time_ns, readings.mains, BATTERY_INTERVAL_S)
            power = BatteryPower([readings.meter], np.zeros(len(index), np.int32), index, watts)
            yield beam.pvalue.TaggedOutput(BATTERY, power)
        elif readings.span and (
            problem := too_coarse(readings.time_ns, windowing.interval_s, spacing_s)
        ):
            day = np.datetime64(readings.span.start_ns // DAY_NS, "D")
            yield tagged(Reject(source, f"meter {readings.meter} on {day}", problem))
        else:
            yield readings


class _SpillPowerFn(SpillFn):
    def __init__(self, folder: str, windowing: PowerWindowing, with_mains: bool) -> None:
        super().__init__(folder)
        self.windowing, self.with_mains = windowing, with_mains

    def process(self, file: PowerFile) -> Iterator[Any]:
        try:
            for item in read_power_file(file, STORAGE):
                if isinstance(item, Reject):
                    yield tagged(item)
                else:
                    count("readings", len(item.time_ns))
                    yield from self._take(item, file)
        except InputError as error:
            # Raised here, it would be retried, and reach the user inside a runner's traceback.
            yield Spill(file.path, error=str(error))

    def _take(self, block: ReadingBlock, file: PowerFile) -> Iterator[Spill]:
        if BATTERY in block.watts:
            rows = np.flatnonzero(np.isfinite(block.watts[BATTERY]))
            numbers = block.time_ns[rows] // self.windowing.length_ns
            yield from self.hold(_keyed(block, BATTERY, rows, numbers, file))
        if MAINS in block.watts and self.with_mains:
            known = np.flatnonzero(np.isfinite(block.watts[MAINS]))
            whole = len(known) == len(block.time_ns)
            time_ns = block.time_ns if whole else block.time_ns[known]
            spacing_s = coarse_spacing(time_ns[:_SPACING_SAMPLE], self.windowing.interval_s)
            rows, numbers = self.windowing.spread(time_ns)
            yield from self.hold(
                _keyed(block, MAINS, rows if whole else known[rows], numbers, file, spacing_s or 0)
            )


def _keyed(
    block: ReadingBlock,
    name: str,
    rows: np.ndarray,
    numbers: np.ndarray,
    file: PowerFile,
    spacing_s: float = 0,
) -> pa.Table:
    codes = block.codes[rows].astype(np.int32, copy=False)
    origin = _Origin(file.path, spacing_s, file.leg, file.legs * (name == MAINS))
    return pa.table(
        {
            "key": numbers * BUCKETS + buckets(block.meters)[codes],
            "meter": pa.DictionaryArray.from_arrays(codes, block.meters),
            "origin": pa.DictionaryArray.from_arrays(
                np.zeros_like(codes), [msgspec.msgpack.encode(origin)]
            ),
            "time_ns": block.time_ns[rows],
            "watts": block.watts[name][rows],
        }
    )
