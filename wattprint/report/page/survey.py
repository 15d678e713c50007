"""One pass over a results folder, which keeps all totals and a bounded amount of detail."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa

from wattprint.report.page.alerts import ALERTS_QUERY, Alerts
from wattprint.report.page.batteries import NO_BATTERY_SEEN, find_batteries
from wattprint.report.page.battery_rows import BATTERY_QUERY, HeldBatteryRows
from wattprint.report.page.circuits import Circuits
from wattprint.report.page.coverage import Stretches
from wattprint.report.page.curves import Curves
from wattprint.report.page.energy import Energy
from wattprint.report.page.events import EVENTS_QUERY, EventLog
from wattprint.report.page.files import Query, ResultFiles
from wattprint.report.page.format1 import GridIntervals
from wattprint.report.page.keys import MeterNumbers, split_keys
from wattprint.report.page.ownership import OWNERSHIP_QUERY, Ownership
from wattprint.report.page.prices import Prices
from wattprint.report.page.readings import POWER_QUERY, Readings, power_readings
from wattprint.report.page.rejects import REJECTS_QUERY, Rejects
from wattprint.report.page.trust import Verdicts
from wattprint.report.page.zone import Zone
from wattprint.schemas.meters import read_meters
from wattprint.schemas.records import DAY_S

_URGENT_METERS = 12


class Survey:
    """Reads a results folder, and holds what the page may show of it.

    Meters are known by their numbers, which index ``names``.

    Args:
        files: The folder's files.
        zone: The time zone of the days.
        chosen: The names of the meters to read. If it is empty, all are read.
        most_cells: About how many numbers each set of curves may hold in memory.
        prices: The prices, if they depend on the time.
        listed: The names of the meters that the site file gives a battery.

    Attributes:
        energy, coverage: The daily energy and the covered time, of ``power`` and of ``battery``.
        stored: The content of ``meters.json``.
        blank: The meters that the input or the site file lists, but that have no results.
        batteries: The battery of each meter that may have one.
        urgent: The meters with the worst alerts. Their curves are kept apart in ``urgent_curves``,
            so that a large fleet does not coarsen them.
        ranked: All meters, in the order in which the page lists them.
    """

    def __init__(
        self,
        files: ResultFiles,
        zone: Zone,
        chosen: Collection[str],
        most_cells: int,
        prices: Prices | None = None,
        listed: Collection[str] = (),
    ) -> None:
        self._files, self.meters = files, MeterNumbers(chosen)
        self.alerts, self.events, self.rejects = Alerts(), EventLog(), Rejects()
        self.verdicts = Verdicts(files)
        self.urgent_curves, self.curves = Curves(most_cells), Curves(most_cells)
        self.energy = {
            "power": Energy(zone, is_mains=True, prices=prices),
            "battery": Energy(zone, is_mains=False),
        }
        self._stretches = {"power": Stretches(), "battery": Stretches()}
        self.format1, self.ownership = GridIntervals(), Ownership()

        # This is read first, so that no battery is called watched past the alerts that are read.
        self.stored = stored = read_meters(files.folder, files.storage)
        self._scan(ALERTS_QUERY, self.alerts.add)
        self.urgent = sorted(self.alerts.counts, key=self.alerts.rank)[:_URGENT_METERS]
        self._read_power()
        self._read_batteries()
        self._scan(EVENTS_QUERY, self.events.add)
        self._scan(OWNERSHIP_QUERY, self.ownership.add)
        files.scan(REJECTS_QUERY, self.rejects.add)

        records = {self.meters.number(name): record for name, record in stored.batteries.items()}
        records.pop(-1, None)
        blank_s = self._blank_spans()
        wanted = {*blank_s, *map(self.meters.number, listed)} - {-1}
        self.names = list(self.meters.numbers)
        self.batteries = find_batteries(
            records, self.energy["battery"].battery_flows(), self.energy["power"].battery_flows()
        )
        expected_s = self._expected(blank_s, int(stored.latest.timestamp()))
        self.coverage = {
            result: stretches.coverage(expected_s[result])
            for result, stretches in self._stretches.items()
        }
        has_curve = (self.coverage["power"].covered_s + self.coverage["battery"].covered_s) > 0
        found = {*np.flatnonzero(has_curve).tolist(), *self.alerts.counts, *self.events.counts}
        self.blank = wanted - found
        self.ranked = self._ranked(found | self.batteries.keys() | self.blank, has_curve)

    def _scan(self, query: Query, add: Callable[[pa.RecordBatch, np.ndarray], None]) -> None:
        """Call ``add`` with each batch of the chosen meters' rows, and those meters' numbers."""

        def take(batch: pa.RecordBatch) -> None:
            batch, meter = self.meters.select(batch)
            if len(batch):
                add(batch, meter)

        self._files.scan(query, take)

    def _read_power(self) -> None:
        circuits = Circuits(self._files, self.meters)

        def add(batch: pa.RecordBatch, meter: np.ndarray) -> None:
            for readings in power_readings(batch, meter):
                if not readings.length_s[0]:
                    readings = self.format1.complete(readings)
                for merged in circuits.merged(readings):
                    self._add("power", merged, merged.length_s)

        self._scan(POWER_QUERY, add)
        for readings in self.format1.finish():
            self._add("power", readings, readings.length_s)

    def _read_batteries(self) -> None:
        rows = HeldBatteryRows(lambda readings, usual_s: self._add("battery", readings, usual_s))
        self._scan(BATTERY_QUERY, rows.add)
        rows.finish()

    def _add(self, result: str, readings: Readings, interval_s: np.ndarray) -> None:
        if not len(readings.keys):
            return
        self._stretches[result].add(readings, interval_s)
        self.energy[result].add(readings)
        is_urgent = np.isin(split_keys(readings.keys)[0], self.urgent)
        for curves, is_wanted in (self.urgent_curves, is_urgent), (self.curves, ~is_urgent):
            if is_wanted.any():
                curves.add(result, readings.where(is_wanted))

    def _blank_spans(self) -> dict[int, tuple[int, int]]:
        """Return the first and the last Unix second of each meter's input rows with no value."""
        spans_s: dict[int, tuple[int, int]] = {}
        for by_meter in self.stored.blank_rows.values():
            for name, (first, last) in by_meter.items():
                if (meter := self.meters.number(name)) >= 0:
                    ends_s = int(first.timestamp()), int(last.timestamp()), *spans_s.get(meter, ())
                    spans_s[meter] = min(ends_s), max(ends_s)
        return spans_s

    def _expected(
        self, blank_s: dict[int, tuple[int, int]], latest_s: int
    ) -> dict[str, np.ndarray]:
        """Return, for each result, the (2, meters) times between which there should be rows, or 0.

        A battery that fell silent over a day before the folder's latest reading is missing since.
        """
        shape = 2, len(self.names)
        expected_s = {result: np.zeros(shape, np.int64) for result in self._stretches}
        for meter, span_s in blank_s.items():
            expected_s["power"][:, meter] = expected_s["battery"][:, meter] = span_s
        for meter, battery in self.batteries.items():
            if battery.state != NO_BATTERY_SEEN and 0 < battery.until_s < latest_s - DAY_S:
                until_s = expected_s["battery" if battery.is_measured else "power"][1]
                until_s[meter] = max(until_s[meter], latest_s)
        return expected_s

    def _ranked(self, meters: set[int], has_curve: np.ndarray) -> list[int]:
        """Order the meters by their alerts, then those with no readings or an unwatched battery,
        then those with a curve, and then by name."""
        unwatched = {meter for meter, battery in self.batteries.items() if battery.is_unwatched}

        def rank(meter: int) -> tuple[object, ...]:
            needs_care = meter in unwatched or meter in self.blank
            return self.alerts.rank(meter), not needs_care, not has_curve[meter], self.names[meter]

        return sorted(meters, key=rank)
