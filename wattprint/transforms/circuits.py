"""The transform that turns the circuits in a backfill's files into rows of ``circuits/``."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa

from wattprint.data.circuits import CircuitPower
from wattprint.io.readings import Withdrawal
from wattprint.io.replacing import Scope
from wattprint.io.rows import Rows
from wattprint.runners.shuffle import Shuffle, Workload
from wattprint.schemas import Span
from wattprint.schemas.records import DAY_S
from wattprint.schemas.results import CIRCUITS
from wattprint.signal.runs import group_rows
from wattprint.signal.spans import merge_spans
from wattprint.transforms.base import Transform

_MERGING = Workload("Storing circuits", 50 << 20)


class FileCircuit(NamedTuple):
    """A circuit's power, with the ``arrival`` and the ``source`` that its file's readings have."""

    power: CircuitPower
    arrival: int
    source: int


@dataclass(eq=False)
class MergeCircuits(Transform):
    """Merges ``FileCircuit``s and ``Withdrawal``s by meter and day, and gives ``Rows`` to store.

    Where two files cover one time, the later to arrive wins. The rows replace the stored ones of
    their circuit and time.
    """

    def expand(self, circuits: beam.PCollection) -> beam.PCollection:
        return circuits | beam.FlatMap(_by_day) | Shuffle(_MERGING) | beam.FlatMapTuple(_merge)


def _by_day(item: FileCircuit | Withdrawal) -> Iterator[tuple[str, Any]]:
    if isinstance(item, Withdrawal):
        yield f"{item.day:06} {item.meter}", item
        return
    days = item.power.rows["start_s"] // DAY_S
    for rows in group_rows(days):
        part = item._replace(power=item.power._replace(rows=item.power.rows[rows]))
        yield f"{days[rows[0]]:06} {item.power.meter}", part


def _merge(key: str, items: Iterable[FileCircuit | Withdrawal]) -> Iterator[Any]:
    day, _, meter = key.partition(" ")
    by_circuit: dict[str, list[FileCircuit]] = defaultdict(list)
    for item in items:
        if isinstance(item, Withdrawal):
            whole_day = Span.of_seconds(int(day) * DAY_S, (int(day) + 1) * DAY_S)
            scope = Scope("circuits", ("meter", "source"))
            yield Rows(scope, None, [(f"{meter}\n{item.source}", whole_day)])
        else:
            by_circuit[item.power.circuit].append(item)
    tables, replaced = [], []
    for circuit, parts in sorted(by_circuit.items()):
        covered_s = np.empty((0, 2), np.int64)
        for part in sorted(parts, key=lambda part: (-part.arrival, -part.power.rows[0]["start_s"])):
            rows = part.power.rows
            spans_s = np.column_stack([rows["start_s"], rows["start_s"] + rows["interval_s"]])
            is_free = np.searchsorted(covered_s.ravel(), rows["start_s"], "right") % 2 == 0
            tables.append(_table(meter, circuit, rows[is_free], part.source))
            covered_s = merge_spans(np.concatenate([covered_s, spans_s]))
        replaced += [(f"{meter}\n{circuit}", Span.of_seconds(*span)) for span in covered_s]
    if tables:
        yield Rows(Scope("circuits", ("meter", "circuit")), pa.concat_tables(tables), replaced)


def _table(meter: str, circuit: str, rows: np.ndarray, source: int) -> pa.Table:
    first = np.zeros(len(rows), np.int32)
    columns = [
        pa.DictionaryArray.from_arrays(first, [meter]),
        rows["start_s"] * 1_000_000,
        pa.DictionaryArray.from_arrays(first, [circuit]),
        rows["watts"].round(3),
        rows["interval_s"].copy(),
        np.full(len(rows), source),
    ]
    return pa.table(columns, schema=CIRCUITS)
