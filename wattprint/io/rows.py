"""Turning records into the rows of a results folder, and holding them until they are written."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from wattprint.io.parquet import CHECKPOINTS, READINGS, StagedFile, stage_table
from wattprint.io.readings import Withdrawal, checkpoints_table, readings_table
from wattprint.io.replacing import Replaced, Scope, is_replaced
from wattprint.schemas import Events, PowerReadings, PowerSeries, Reject, Span
from wattprint.schemas.alerts import (
    NO_LIMITS,
    SEVERITIES,
    Alert,
    BatteryStatus,
    alerts_table,
    latest_versions,
)
from wattprint.schemas.records import DAY_NS, OTHER, BatteryPower, EarlySeries, FleetSeries
from wattprint.schemas.results import battery_table, events_table, power_table, rejects_table
from wattprint.schemas.site import Ratings
from wattprint.schemas.updates import BatteryUpdate, BatteryUpdates

_SHOWN_ALERTS = 5
_EXPORT_W = -50
_FILE_READINGS = Scope(READINGS, ("meter", "source"))


class Rows(NamedTuple):
    """Rows of one result, with the earlier rows that they take the place of."""

    scope: Scope
    table: pa.Table | None
    replaces: list[tuple[str, Span]]


Record = (
    PowerSeries | FleetSeries | Events | Reject | PowerReadings | Withdrawal | BatteryUpdates | Rows
)
"""What a pipeline gives to the results folder."""


def to_rows(record: Record | list[Any]) -> Iterator[Rows]:
    """Yield the rows for a record, or for a list of rejects or readings, in each result."""
    match record:
        case Rows():
            yield record
        case BatteryPower():
            spans = list(zip(record.meters, record.spans, strict=True))
            yield Rows(Scope("battery"), battery_table(record), spans)
        case FleetSeries():
            spans = list(zip(record.meters, record.spans, strict=True))
            yield Rows(Scope("power"), power_table(record), spans)
        case PowerSeries(span=Span() as span):
            yield Rows(Scope("power"), power_table(record), [(record.meter, span)])
        case Events():
            table = events_table(record) if len(record) else None
            yield Rows(Scope("events"), table, [(record.meter, record.searched)])
        case list([Reject(), *_]):
            spans = [
                (f"{r.source}\n{r.place}", _instant(r.time_ns))
                for r in record
                if r.time_ns is not None
            ]
            yield Rows(Scope("rejects", ("source", "place")), rejects_table(record), spans)
        case Withdrawal(meter, day, source):
            spans = [(f"{meter}\n{source}", _instant(day * DAY_NS))]
            yield Rows(_FILE_READINGS, None, spans)
        case list([PowerReadings(), *_]):
            yield Rows(Scope(READINGS), readings_table(record), [])
        case BatteryUpdates(updates):
            yield from _battery_rows(updates)


def _battery_rows(updates: list[BatteryUpdate]) -> Iterator[Rows]:
    alerts = latest_versions(alert for update in updates for alert in update.alerts)
    # A run with no limits has checked nothing, so it withdraws no alert. And an alert that had to
    # wait, such as a notice of silence, may lie before the span.
    spans = [(u.meter, u.replaced) for u in updates if not u.status or u.status.reason != NO_LIMITS]
    spans += [(alert.meter, _instant(alert.time_ns)) for alert in alerts]
    spans += [(u.meter, _instant(time_ns)) for u in updates for time_ns in u.held_ns]
    yield Rows(Scope("alerts"), alerts_table(alerts) if alerts else None, spans)
    days = [(u.meter, _instant(point.day * DAY_NS)) for u in updates for point in u.checkpoints]
    spans = [(update.meter, update.replaced) for update in updates] + days
    yield Rows(Scope(CHECKPOINTS), checkpoints_table(updates) if days else None, spans)


def _instant(time_ns: int) -> Span:
    return Span(time_ns, time_ns + 1000)


class MeterProgress(NamedTuple):
    """How far a meter's rows in ``power/`` reach, what the coarsest are like, and the finest."""

    until_ns: int
    interval_s: int
    is_estimated: bool
    finest_s: int


@dataclass
class Receipt:
    """The files that a run has staged, the rows that they replace, and what is in them."""

    files: list[StagedFile] = field(default_factory=list)
    replaced: Replaced = field(default_factory=dict)
    batteries: dict[str, tuple[BatteryStatus, Ratings | None]] = field(default_factory=dict)
    power: dict[str, MeterProgress] = field(default_factory=dict)
    episodes: dict[tuple[str, int], Alert] = field(default_factory=dict)
    """The latest version of each alert, by its meter and time."""
    counts: Counter[str] = field(default_factory=Counter)
    """It has ``intervals``, ``lone_intervals``, ``exports`` (the intervals with generation that
    nothing measures), ``seconds``, ``events``, ``rejects``, and the
    ``alerts`` that are new."""
    energy_wh: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    events: Counter[str] = field(default_factory=Counter)
    first_reject: Reject | None = None

    @classmethod
    def total(cls, receipts: Iterable[Receipt]) -> Receipt:
        """Add up the receipts of a run's bundles."""
        total = cls()
        for receipt in receipts:
            total.files += receipt.files
            for scope, owners in receipt.replaced.items():
                for owner, spans in owners.items():
                    total.replaced.setdefault(scope, {}).setdefault(owner, []).extend(spans)
            total.batteries |= receipt.batteries
            for meter, progress in receipt.power.items():
                total.note_progress(meter, progress)
            total.episodes |= receipt.episodes
            total.counts.update(receipt.counts)
            total.events.update(receipt.events)
            for name, energy_wh in receipt.energy_wh.items():
                total.energy_wh[name] += energy_wh
            total.first_reject = total.first_reject or receipt.first_reject
        return total

    def note_progress(self, meter: str, progress: MeterProgress) -> None:
        earlier = self.power.get(meter, progress)
        coarsest = progress if progress.interval_s >= earlier.interval_s else earlier
        self.power[meter] = coarsest._replace(
            until_ns=max(earlier.until_ns, progress.until_ns),
            finest_s=min(earlier.finest_s, progress.finest_s),
        )

    def note(self, record: Record) -> None:
        """Count what is in a record."""
        if isinstance(record, PowerSeries | FleetSeries) and not isinstance(record, BatteryPower):
            self._note_estimates(record)
        elif isinstance(record, Events) and record.appliance is not None:
            self.counts["events"] += len(record)
            self.events.update(record.appliance.tolist())
        elif isinstance(record, Reject):
            self.counts["rejects"] += 1
            self.first_reject = self.first_reject or record
        elif isinstance(record, BatteryUpdates):
            self.batteries |= {u.meter: (u.status, u.ratings) for u in record.updates if u.status}
            self.episodes |= {(alert.meter, alert.time_ns): alert for alert in record.alerts}
            self.counts["alerts"] += sum(update.raised for update in record.updates)

    def _note_estimates(self, block: PowerSeries | FleetSeries) -> None:
        self.counts["intervals"] += len(block.index)
        self.counts["seconds"] += len(block.index) * block.interval_s
        self.counts["exports"] += int(np.count_nonzero(block.appliances[OTHER] < _EXPORT_W))
        for name, watts in block.appliances.items():
            if (is_known := ~np.isnan(watts)).any():
                self.energy_wh[name] += float(watts[is_known].sum()) * block.interval_s / 3600
        if isinstance(block, PowerSeries):
            ends = {block.meter: int(block.time_ns[-1])} if len(block.index) else {}
            is_lone = bool((block.index[1:] - block.index[:-1] > 1).all())
            self.counts["lone_intervals"] += len(block.index) * is_lone
        else:
            meters = map(block.meters.__getitem__, block.codes.tolist())
            ends = dict(zip(meters, block.time_ns.tolist(), strict=True))
        for meter, time_ns in ends.items():
            progress = MeterProgress(time_ns, block.interval_s, bool(block.model), block.interval_s)
            self.note_progress(meter, progress)

    @property
    def alerts(self) -> list[Alert]:
        """The alerts that are new or have changed."""
        return list(self.episodes.values())

    @property
    def has_moved_readings(self) -> bool:
        """Whether stored readings are withdrawn, because their file was read with other times."""
        return _FILE_READINGS in self.replaced

    def changed_meters(self) -> set[str]:
        """Return the meters whose rows of mains or of a battery are replaced."""
        return {
            meter
            for result in ("power", "battery")
            for meter in self.replaced.get(Scope(result), {})
        }

    def worst_alerts(self) -> list[Alert]:
        """Return the few alerts to show: the worst, and of those the latest."""
        return heapq.nlargest(
            _SHOWN_ALERTS, self.alerts, lambda a: (SEVERITIES.index(a.severity), a.time_ns, a.meter)
        )


class HeldRows:
    """Rows on their way to the files. Later rows replace earlier ones here too."""

    def __init__(self) -> None:
        self.receipt, self.bytes = Receipt(), 0
        self._held: list[tuple[Rows, list[tuple[str, Span]]]] = []
        """Each ``Rows``, with those of its spans that overlap an earlier one's."""
        self._rejects: dict[tuple[str, str, int | None], Reject] = {}
        self._readings: list[PowerReadings] = []

    def add(self, record: Record) -> None:
        if isinstance(record, EarlySeries):
            return
        self.receipt.note(record)
        # These two come one at a time, and a table for each would be slow.
        if isinstance(record, Reject):
            self._rejects[record.source, record.place + record.reason, record.time_ns] = record
            self.bytes += len(record.input) + 500
        elif isinstance(record, PowerReadings):
            self._readings.append(record)
            self.bytes += 16 * len(record.time_ns) + 500
        else:
            self._hold(record)

    def stage(self, folder: str) -> Receipt:
        """Write all rows as files in a folder, and return their receipt. Use a new holder next."""
        self._hold(list(self._rejects.values()))
        self._hold(self._readings)
        tables: dict[str, list[pa.Table]] = defaultdict(list)
        later: Replaced = {}
        for (scope, table, _), overlapping in reversed(self._held):
            if table and scope in later:
                table = table.filter(~is_replaced(table, scope, later[scope]))
            if table:
                tables[scope.result].append(table)
            for owner, span in overlapping:
                later.setdefault(scope, {}).setdefault(owner, []).append(span)
        for result, parts in tables.items():
            self.receipt.files += stage_table(pa.concat_tables(parts[::-1]), result, folder)
        return self.receipt

    def _hold(self, record: Record | list[Any]) -> None:
        for rows in to_rows(record):
            owners, overlapping = self.receipt.replaced.setdefault(rows.scope, {}), []
            for owner, span in rows.replaces:
                if not (spans := owners.setdefault(owner, [])):
                    spans.append(span)
                    continue
                # The last span of the list always reaches furthest.
                last = spans[-1]
                if span.start_ns < last.stop_ns:
                    overlapping.append((owner, span))
                if last.start_ns <= span.start_ns <= last.stop_ns:
                    spans[-1] = Span(last.start_ns, max(last.stop_ns, span.stop_ns))
                else:
                    spans.insert(len(spans) - (span.stop_ns < last.stop_ns), span)
            self._held.append((rows, overlapping))
            self.bytes += 2000 + 100 * len(overlapping)
            self.bytes += rows.table.get_total_buffer_size() if rows.table else 0
