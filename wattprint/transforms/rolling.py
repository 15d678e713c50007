"""Gathering a stream's results, and rolling them into the result folders."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.coders import BytesCoder, VarIntCoder
from apache_beam.transforms import userstate
from apache_beam.utils.timestamp import Timestamp

from wattprint.schemas import Events, Reject
from wattprint.schemas.alerts import Alert, alerts_table
from wattprint.schemas.records import BatteryPower, FleetSeries
from wattprint.schemas.results import battery_table, events_table, power_table, rejects_table
from wattprint.signal.runs import group_rows
from wattprint.transforms.base import Transform, count
from wattprint.transforms.live_files import HELD_BYTES, KEYS, LiveFiles

Result = FleetSeries | BatteryPower | Alert | Events | Reject


class HeldRows:
    """Results on their way to the files."""

    def __init__(self) -> None:
        self.tables: dict[str, list[pa.Table]] = defaultdict(list)
        self.rejects: dict[tuple[str, str, int | None], Reject] = {}
        self.bytes = 0
        self.totals: Counter[str] = Counter()
        self.last_reject: Reject | None = None

    def add(self, result: Result) -> None:
        if isinstance(result, Reject):
            self.rejects[result.source, result.place, result.time_ns] = result
            self.bytes += len(result.input) + 500
            self.totals["rejects"] += 1
            self.last_reject = result
            count("rejects")
            return
        if isinstance(result, Alert):
            name, table = "alerts", alerts_table([result])
        elif isinstance(result, BatteryPower):
            name, table = "battery", battery_table(result)
        elif isinstance(result, Events):
            name, table = "events", events_table(result)
        else:
            name, table = "power", power_table(result)
        self.tables[name].append(table)
        self.bytes += table.get_total_buffer_size() + 2000
        self.totals[name] += 1 if isinstance(result, Alert) else len(result.time_ns)

    def take(self) -> dict[str, list[pa.Table]]:
        """By result folder, in the order that they came."""
        tables = self.tables
        if self.rejects:
            tables["rejects"].append(rejects_table(list(self.rejects.values())))
        self.tables, self.rejects, self.bytes = defaultdict(list), {}, 0
        return tables


@dataclass(eq=False)
class RollResults(Transform):
    """Holds results in the runner's state, and writes them every ``roll_s``, or sooner by size."""

    out: str
    roll_s: float
    shards: int

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        return (
            results
            | beam.ParDo(_DealFn(self.shards)).with_output_types(tuple[str, bytes])
            | beam.ParDo(_RollFn(self.out, self.roll_s, self.shards))
        )


class _DealFn(beam.DoFn):
    def __init__(self, shards: int) -> None:
        self.shards = shards

    def process(self, result: Result) -> Iterator[tuple[str, bytes]]:
        held = HeldRows()
        held.add(result)
        for name, (table,) in held.take().items():
            names = table[KEYS[name][0]].cast(pa.string()).combine_chunks().dictionary_encode()
            shards = [zlib.crc32(n.encode()) % self.shards for n in names.dictionary.to_pylist()]
            own = np.array(shards)[names.indices.to_numpy()]
            for rows in group_rows(own):
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, table.schema) as writer:
                    writer.write_table(table.take(rows))
                yield f"{name}/{own[rows[0]]}", sink.getvalue().to_pybytes()


class _RollFn(beam.DoFn):
    ROWS = beam.DoFn.StateParam(userstate.BagStateSpec("rows", BytesCoder()))
    SIZE = beam.DoFn.StateParam(userstate.ReadModifyWriteStateSpec("size", VarIntCoder()))
    ROLL = userstate.TimerSpec("roll", beam.TimeDomain.REAL_TIME)
    END = userstate.TimerSpec("end", beam.TimeDomain.WATERMARK)
    ROLL_TIMER, END_TIMER = beam.DoFn.TimerParam(ROLL), beam.DoFn.TimerParam(END)

    def __init__(self, out: str, roll_s: float, shards: int) -> None:
        self.out, self.roll_s, self.shards = out, roll_s, shards

    def setup(self) -> None:
        self.files: dict[str, LiveFiles] = {}

    def process(
        self,
        keyed: tuple[str, bytes],
        rows: Any = ROWS,
        size: Any = SIZE,
        roll: Any = ROLL_TIMER,
        end: Any = END_TIMER,
    ) -> None:
        held = size.read() or 0
        if not held:
            roll.set(Timestamp.now() + self.roll_s)
            end.set(beam.window.GlobalWindow().max_timestamp())
        rows.add(held.to_bytes(8) + keyed[1])
        size.write(held + len(keyed[1]))
        if held + len(keyed[1]) >= HELD_BYTES:
            self._write(keyed[0], rows, size, roll)

    @userstate.on_timer(ROLL)
    def on_roll(
        self,
        key: Any = beam.DoFn.KeyParam,
        rows: Any = ROWS,
        size: Any = SIZE,
        roll: Any = ROLL_TIMER,
    ) -> None:
        self._write(key, rows, size, roll)

    @userstate.on_timer(END)
    def on_end(
        self,
        key: Any = beam.DoFn.KeyParam,
        rows: Any = ROWS,
        size: Any = SIZE,
        roll: Any = ROLL_TIMER,
    ) -> None:
        self._write(key, rows, size, roll)

    def _write(self, key: str, rows: Any, size: Any, roll: Any) -> None:
        result, shard = key.split("/")
        files = self.files.setdefault(key, LiveFiles(self.out, result, int(shard), self.shards))
        # A bag keeps no order, so each part starts with the size of those before it.
        files.write([pa.ipc.open_stream(part[8:]).read_all() for part in sorted(rows.read())])
        rows.clear()
        size.clear()
        roll.clear()
