"""Running totals of each appliance's energy, which never fall and count no row twice.

A commit adds the rows that it writes, and takes off the ones that they replace. The totals are part
of that same commit, so a correction, a repeat and a crash all leave them equal to the rows. Early
estimates are in no file. They are added on top until final rows replace them, so that Home
Assistant books energy in the hour in which it was used.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa

from wattprint.io.parquet import list_days, list_files, read_table
from wattprint.io.replacing import Scope, is_replaced
from wattprint.io.rows import Receipt
from wattprint.schemas.records import DAY_NS

_POWER = Scope("power")
_COLUMNS = ["meter", "time", "appliance", "watts", "interval_s"]


class Total(msgspec.Struct, frozen=True):
    """The kWh that have flowed in one direction.

    Attributes:
        counted: The sum over the stored rows.
        shown: The highest that this sum has been, together with the early estimates. After an
            estimate is lowered, it stands still until the sum has caught up, because Home
            Assistant would take a fall for a new meter.
    """

    counted: float = 0
    shown: float = 0

    def plus(self, stored_kwh: float, early_kwh: float) -> Total:
        counted = self.counted + stored_kwh
        return Total(counted, max(self.shown, counted + early_kwh))


class Energy(msgspec.Struct, frozen=True):
    """An appliance's totals of its positive rows, and of its negative ones."""

    used: Total = Total()
    given: Total = Total()

    def plus(self, stored_kwh: Sequence[float], early_kwh: Sequence[float]) -> Energy:
        """Return the totals after a commit.

        Args:
            stored_kwh: The energy used and the energy given that the commit adds.
            early_kwh: The signed energy of each early row that is not final yet.
        """
        used, given = (sum(max(sign * kwh, 0) for kwh in early_kwh) for sign in (1, -1))
        return Energy(self.used.plus(stored_kwh[0], used), self.given.plus(stored_kwh[1], given))


def energy_changes(out: str, receipt: Receipt) -> dict[str, dict[str, list[float]]]:
    """Return, by meter and appliance, the kWh used and the kWh given that a commit will add.

    ``out`` is the results folder, which must not have the receipt's rows yet.
    """
    tables = [_kwh(read_table(f.path, _COLUMNS), 1) for f in receipt.files if f.result == "power"]
    spans = receipt.replaced.get(_POWER, {})
    edges = [span for listed in spans.values() for span in listed]
    for day in list_days(out, "power") if edges else ():
        if any(start < (day + 1) * DAY_NS and day * DAY_NS < stop for start, stop in edges):
            for path in list_files(out, "power", day):
                if rows := read_table(path, _COLUMNS):
                    tables.append(_kwh(rows.filter(is_replaced(rows, _POWER, spans)), -1))
    changes: dict[str, dict[str, list[float]]] = {}
    for (meter, name), kwh in (item for sums in tables for item in sums.items()):
        of_meter = changes.setdefault(meter, {})
        of_meter[name] = (kwh + of_meter.get(name, 0)).tolist()
    return changes


def _kwh(rows: pa.Table, sign: int) -> dict[tuple[str, str], np.ndarray]:
    """Return the (2,) kWh used and given by each meter and appliance, times ``sign``."""
    if not rows:
        return {}
    meters, names = (rows[key].combine_chunks() for key in ("meter", "appliance"))
    codes = meters.indices.to_numpy().astype(np.int64) * len(names.dictionary)
    groups, members = np.unique(codes + names.indices.to_numpy(), return_inverse=True)
    kwh = rows["watts"].to_numpy() * rows["interval_s"].to_numpy() / 3.6e6
    sums = np.column_stack([np.bincount(members, np.maximum(part, 0)) for part in (kwh, -kwh)])
    keys = (divmod(group, len(names.dictionary)) for group in groups.tolist())
    return {
        (meters.dictionary[meter].as_py(), names.dictionary[name].as_py()): sign * pair
        for (meter, name), pair in zip(keys, sums, strict=True)
    }
