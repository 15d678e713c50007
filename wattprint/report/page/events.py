"""Events: all are counted, and the latest of each meter and appliance are shown."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from wattprint.report.page.files import Query
from wattprint.report.page.keys import (
    NAME,
    TIME,
    checked_seconds,
    make_keys,
    microseconds,
    split_keys,
)
from wattprint.report.page.packing import fit, pack, pack_rows, shorten
from wattprint.report.page.shortlist import Shortlist, ranks_in_group
from wattprint.schemas.results import TRAJECTORY

EVENTS_QUERY = Query(
    "events",
    pa.schema(
        {
            "meter": NAME,
            "time": TIME,
            "change": pa.string(),
            "appliance": NAME,
            "phase": pa.string(),
        }
        | {"confidence": pa.float64(), "watts": pa.float64(), "trajectory": pa.binary()}
    ),
    batch_rows=1 << 15,
    optional=("confidence", "watts", "trajectory", "phase"),
)

_LISTED = 5000


class EventLog:
    """Counts each meter's events, and keeps those that the page is to show."""

    def __init__(self) -> None:
        self.counts: dict[int, Counter[str]] = defaultdict(Counter)
        """The number of events, by the meter's number and the appliance's name."""
        self._appliance_numbers: dict[str, int] = {}
        self._shortlist = Shortlist(_LISTED, _latest_first)

    def add(self, batch: pa.RecordBatch, meter: np.ndarray) -> None:
        """Take rows of ``EVENTS_QUERY``, and the number of each row's meter."""
        batch.validate(full=True)
        names = batch["appliance"].dictionary.to_pylist()
        codes = batch["appliance"].indices.to_numpy()
        pairs, counts = np.unique(make_keys(meter, codes), return_counts=True)
        for number, code, count in np.column_stack([*split_keys(pairs), counts]).tolist():
            self.counts[number][names[code]] += count
        numbers = self._appliance_numbers
        appliance = np.array([numbers.setdefault(name, len(numbers)) for name in names])[codes]
        time_us = microseconds(batch["time"])
        checked_seconds(time_us)
        numeric = {"meter": meter, "appliance": appliance, "time": time_us}
        self._shortlist.add(pa.table({name: batch[name] for name in batch.column_names} | numeric))

    def totals(self) -> Counter[str]:
        """Return the number of each appliance's events, over all meters."""
        total: Counter[str] = Counter()
        for counts in self.counts.values():
            total.update(counts)
        return total

    def pack(self, names: list[str], room: float) -> list[str]:
        """Pack the latest events into ``room`` bytes. ``names`` are the meters', by their numbers.

        Returns:
            The packed events, and a packed matrix with a row of voltage and one of current for
            each of them.
        """
        rows, appliances = self._shortlist.rows(), list(self._appliance_numbers)
        trajectories = np.zeros(len(rows), TRAJECTORY)
        for position, row in enumerate(rows):
            stored = row.pop("trajectory")
            if stored and len(stored) == TRAJECTORY.itemsize:
                trajectories[position] = np.frombuffer(stored, TRAJECTORY)[0]
                row["peaks"] = [_rounded(peak) for peak in trajectories["peaks"][position].tolist()]
            row["meter"] = shorten(names[row["meter"]])
            row["appliance"] = shorten(appliances[row["appliance"]])
            row["time"], row["change"] = round(row["time"] / 1e6, 3), shorten(row["change"])
            row["phase"] = shorten(row["phase"] or "")
            row["watts"], row["confidence"] = _rounded(row["watts"]), _rounded(row["confidence"])
        cycles = trajectories["path"].reshape(-1, trajectories["path"].shape[2])

        def pack_first(count: int) -> list[str]:
            return [pack(rows[:count]), pack_rows(cycles[: 2 * count])]

        return fit(len(rows), room, pack_first)[0]


def _rounded(value: float | None) -> float | None:
    """Round to five significant digits, which take less room."""
    return value and float(f"{value:.5g}")


def _latest_first(table: pa.Table) -> np.ndarray:
    """Order events so that the latest of each meter and appliance comes before any second one."""
    meter, appliance, time_us = (table[name].to_numpy() for name in ("meter", "appliance", "time"))
    return np.lexsort([-time_us, ranks_in_group(make_keys(meter, appliance), -time_us)])
