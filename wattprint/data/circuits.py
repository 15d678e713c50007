"""Reading the circuits and plugs that a table has beside its mains."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wattprint.data.layouts.layout import FLOWS, Quantity
from wattprint.data.power import read_power_file
from wattprint.data.sources import PowerFile
from wattprint.schemas import InputError, PowerReadings, Reject
from wattprint.schemas.storage import Storage
from wattprint.signal.cells import merge_readings, to_cells
from wattprint.signal.resample import resample

_INTERVAL_S = 60
_GATHERED_VALUES = 1 << 23


class CircuitPower(NamedTuple):
    """The mean power of one circuit of a meter, as ``ROW`` records in order of time."""

    meter: str
    circuit: str
    rows: np.ndarray


def circuits_of(file: PowerFile) -> dict[str, Quantity]:
    """Return the circuits and appliances that a table measures beside its mains, by their names."""
    quantities = file.layout.quantities if file.layout and file.has_mains else {}
    return {name: quantity for name, quantity in quantities.items() if name not in FLOWS}


def read_circuits(file: PowerFile, storage: Storage) -> Iterator[CircuitPower | Reject]:
    """Yield the power of a table's circuits, by the minute or at their own longer interval.

    The rejects are only those that concern a circuit, since reading mains gives the others.
    """
    circuits = circuits_of(file)
    columns = [term.source for quantity in circuits.values() for term in quantity.terms]
    reasons = tuple(column + rest for column in columns for rest in (":", " is not a number"))
    gathered: dict[tuple[str, str], list[PowerReadings]] = defaultdict(list)
    count = 0
    try:
        for item in read_power_file(file, storage, appliances=True):
            if isinstance(item, Reject):
                if item.reason.startswith(reasons):
                    yield item
                continue
            for circuit in item.watts.keys() & circuits.keys():
                for readings in item.by_meter(circuit):
                    gathered[readings.meter, circuit].append(readings)
                    count += len(readings.time_ns)
            if count >= _GATHERED_VALUES:
                yield from _resampled(gathered)
                gathered, count = defaultdict(list), 0
    except InputError as error:
        yield Reject(file.path, "", f"its circuits are left out from here on: {error}")
    yield from _resampled(gathered)


def _resampled(gathered: dict[tuple[str, str], list[PowerReadings]]) -> Iterator[CircuitPower]:
    for (meter, circuit), blocks in sorted(gathered.items()):
        if len(rows := resample(to_cells(merge_readings(blocks), _INTERVAL_S), _INTERVAL_S)):
            yield CircuitPower(meter, circuit, rows)
