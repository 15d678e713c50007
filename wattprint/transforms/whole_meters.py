"""Bringing each meter's windows together, since a battery is followed from one to the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import apache_beam as beam
import numpy as np
import pyarrow as pa

from wattprint.schemas import PowerSeries
from wattprint.schemas.records import BatteryPower
from wattprint.signal.runs import group_rows
from wattprint.transforms.base import Transform
from wattprint.transforms.hazards import Block
from wattprint.transforms.spill import Shard, Spill, SpillFn, buckets


@dataclass(eq=False)
class SpillMeters(Transform):
    """The mains of estimates, or one meter's ``BatteryPower`` at a time, to ``Spill``s."""

    folder: str

    def expand(self, blocks: beam.PCollection) -> beam.PCollection:
        return blocks | beam.ParDo(_SpillMetersFn(self.folder))


def gather_meters(shard: Shard, interval_s: int) -> Iterator[list[Block]]:
    """For each meter, its measured battery and its mains."""
    table = shard.read()
    meters = table["meter"].chunk(0)
    index, watts, measured = (table[name].to_numpy() for name in ("index", "watts", "measured"))
    for rows in group_rows(meters.indices.to_numpy()):
        meter, battery, mains = meters[rows[0]].as_py(), rows[measured[rows]], rows[~measured[rows]]
        yield [
            BatteryPower([meter], np.zeros(len(battery), np.int32), index[battery], watts[battery]),
            PowerSeries(meter, interval_s, index[mains], watts[mains]),
        ]


class _SpillMetersFn(SpillFn):
    def process(self, block: Block) -> Iterator[Spill]:
        if isinstance(block, PowerSeries):
            meters, watts = [block.meter], block.mains
        else:
            meters, watts = block.meters, block.watts
        columns = {
            "key": np.repeat(buckets(meters), len(watts)),
            "meter": pa.DictionaryArray.from_arrays(np.zeros(len(watts), np.int32), meters),
            "index": block.index,
            "watts": watts,
            "measured": np.full(len(watts), isinstance(block, BatteryPower)),
        }
        return self.hold(pa.table(columns))
