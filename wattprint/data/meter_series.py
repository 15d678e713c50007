"""Turning one meter's sorted series into watts, so that their energy stays exact."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wattprint.data.layouts.layout import (
    EXPORT,
    IMPORT,
    MAINS,
    Layout,
    Quantity,
    Term,
    UnclearLayout,
)
from wattprint.data.limits import check_filled
from wattprint.data.readings import reject_reading
from wattprint.data.screening import REJECTED
from wattprint.data.series import Series, in_order
from wattprint.data.zones import add_days, to_wall
from wattprint.schemas import InputError, Reject
from wattprint.schemas.records import DAY_NS, MAX_VALUE, SECOND_NS
from wattprint.signal import counters, energy
from wattprint.signal.energy import HOUR_NS, Intervals, PiecewisePower
from wattprint.signal.grid import values_at
from wattprint.signal.plausibility import find_implausible

_MINUTE_NS = 60 * SECOND_NS
_IDLE_DAYS = 31
"""A log of changes may be silent for this long while nothing runs, and otherwise for a day."""
_COUNTER_GAP_DAYS = 400
"""A counter's energy is spread over a gap up to this long. A longer one is taken for a bad time."""
_SPARSE = 20


class QuantityReadings(NamedTuple):
    """A quantity's readings. The fields are those of a ``ReadingBlock``, and watts may be NaN."""

    time_ns: np.ndarray
    watts: np.ndarray
    filled: np.ndarray | None = None
    length_ns: np.ndarray | None = None


_NO_POWER = QuantityReadings(np.empty(0, np.int64), np.empty(0))


class MeterSeries:
    """The series of one meter, from which :meth:`power` computes one quantity after another.

    Args:
        layout: The table's layout.
        meter: The meter's name, or "" if the table names none.
        pieces: The rows of each column or series, in the table's order.
    """

    def __init__(self, layout: Layout, meter: str, pieces: Mapping[str, Sequence[Series]]) -> None:
        self.layout, self.meter, self.pieces = layout, meter, dict(pieces)
        self.path = layout.table.path
        self.sorted: dict[str, Series] = {}
        self.rejects: dict[Reject, bool] = {}
        """Whether each was handed out. Import and export would otherwise repeat those of mains."""

    def power(self, name: str) -> QuantityReadings:
        """Return the readings of the quantity ``name``."""
        quantity = self.layout.quantities[name]
        series = self._series(quantity)
        if self.layout.long and quantity.measure not in ("changes", "counter"):
            # A long table has no row for a tariff or a direction that does not apply.
            is_energy = quantity.measure != "power"
            terms = [
                replace(t, blank_is_zero=bool(is_energy or t.flow or t.blank_is_zero))
                for t in quantity.terms
            ]
            quantity = replace(quantity, terms=terms)
        # Import and export keep the times of mains, even where one of them has few rows.
        mains = self.layout.quantities.get(MAINS)
        follows_mains = name in (IMPORT, EXPORT) and mains and mains.measure == quantity.measure
        timing = series + (self._series(mains) if mains and follows_mains else [])
        if not len(time_ns := energy.merged([rows.time_ns for rows in timing])):
            return _NO_POWER
        match quantity.measure:
            case "power":
                return self._samples(quantity, series, time_ns)
            case "changes":
                return self._changes(quantity, series, timing)
            case "counter":
                return self._counters(quantity, series, timing, time_ns)
        return self._intervals(quantity, series, time_ns)

    def take_rejects(self) -> Iterator[Reject]:
        """Yield the rejects that have come up since the last call."""
        yield from [reject for reject, is_taken in self.rejects.items() if not is_taken]
        self.rejects = dict.fromkeys(self.rejects, True)

    def _reject(self, source: str, time_ns: int | np.ndarray, reason: str) -> None:
        reject = reject_reading(self.path, self.meter, time_ns, f"{source}: {reason}")
        self.rejects.setdefault(reject, False)

    def _series(self, quantity: Quantity) -> list[Series]:
        for source in (term.source for term in quantity.terms if term.source not in self.sorted):
            try:
                pieces, reject = self.pieces.pop(source, ()), partial(self._reject, source)
                self.sorted[source] = in_order(pieces, quantity.measure, reject)
            except UnclearLayout as doubt:
                raise InputError(f"{self.path}: {source!r} {doubt}") from None
        return [self.sorted[term.source] for term in quantity.terms]

    def _screened(self, term: Term, time_ns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Reject a term's implausible values of power, which are in its unit or that per hour."""
        rows, values = np.flatnonzero(np.isfinite(values)), values.copy()
        watts = values[rows] * term.unit.scale
        reasons = {
            int(k): "the power is beyond 1e9 W" for k in np.flatnonzero(abs(watts) > MAX_VALUE)
        }
        for k, reason in sorted((reasons | find_implausible(time_ns[rows], watts)).items()):
            self._reject(term.source, time_ns[rows[k]], reason)
            values[rows[k]] = REJECTED
        return values

    def _samples(
        self, quantity: Quantity, series: list[Series], time_ns: np.ndarray
    ) -> QuantityReadings:
        columns = [
            values_at((rows.time_ns, self._screened(term, rows.time_ns, rows.values)), time_ns)
            for term, rows in zip(quantity.terms, series, strict=True)
        ]
        partial_rows = np.isfinite(columns).any(axis=0)
        for term, column in zip(quantity.terms, columns, strict=True):
            for row in np.flatnonzero(np.isnan(column) & partial_rows & (not term.blank_is_zero)):
                self._reject(term.source, time_ns[row], "it has no value to add to the others")
        return QuantityReadings(time_ns, quantity.add(columns))

    def _intervals(
        self, quantity: Quantity, series: list[Series], time_ns: np.ndarray
    ) -> QuantityReadings:
        is_ending = quantity.measure == "ending" and not self.layout.clock.has_ends
        usual_ns = usual_lengths(time_ns, is_ending, self.layout.timezone or "UTC")
        parts = []
        for term, rows in zip(quantity.terms, series, strict=True):
            length_ns = usual_ns[np.searchsorted(time_ns, rows.time_ns)]
            if rows.length_s is not None:
                stated_ns = np.nan_to_num(rows.length_s * SECOND_NS).astype(np.int64)
                room_ns = np.diff(rows.time_ns, append=np.iinfo(np.int64).max)
                length_ns = np.where(stated_ns > 0, np.minimum(stated_ns, room_ns), length_ns)
            for row in np.flatnonzero(length_ns == 0):
                self._reject(
                    term.source, rows.time_ns[row], "a lone row tells no interval's length"
                )
            rows, length_ns = rows.take(length_ns > 0), length_ns[length_ns > 0]
            start_ns = rows.time_ns - is_ending * length_ns
            values = rows.values * (HOUR_NS / length_ns) if term.unit.is_energy else rows.values
            parts.append(Intervals(start_ns, length_ns, self._screened(term, start_ns, values)))
        total = _add_intervals(quantity, parts)
        check_filled(self.path, int(total.hourly_counts().sum()), len(time_ns))
        total, filled = total.by_the_hour()
        return QuantityReadings(total.start_ns, total.watts, filled, total.length_ns)

    def _changes(
        self, quantity: Quantity, series: list[Series], timing: list[Series]
    ) -> QuantityReadings:
        # A series that does not change has no rows, but the others show that the log goes on.
        others = [piece.time_ns for pieces in self.pieces.values() for piece in pieces]
        time_ns = energy.merged(others + [rows.time_ns for rows in self.sorted.values()])
        step_ns = energy.grid_step(max((rows.time_ns for rows in timing), key=len), True)
        is_idle = np.ones(len(time_ns) - 1, bool)
        for times, values, _ in timing:
            is_idle &= np.append(values, 0)[np.searchsorted(times, time_ns[:-1], "right") - 1] == 0
        spans = energy.live_spans(time_ns, np.where(is_idle, _IDLE_DAYS, 1) * DAY_NS)
        spans[:, 1] += 1  # A last change still gives a reading.
        start_ns, step_ns = self._grid(spans, step_ns, len(time_ns))
        means = []
        for term, (times, values, _) in zip(quantity.terms, series, strict=True):
            held = PiecewisePower(
                np.append(times, spans[-1, 1]), self._screened(term, times, values)
            )
            means.append(energy.mean_power(held, start_ns, step_ns)[0])
        return QuantityReadings(
            start_ns, quantity.add(means), None, np.full(len(start_ns), step_ns)
        )

    def _counters(
        self, quantity: Quantity, series: list[Series], timing: list[Series], time_ns: np.ndarray
    ) -> QuantityReadings:
        if self.layout.clock.has_ends:
            series, timing = list(map(_at_ends, series)), list(map(_at_ends, timing))
            time_ns = energy.merged([rows.time_ns for rows in timing])
        if len(time_ns) < 2:
            self._reject(quantity.terms[0].source, time_ns[0], "a counter needs two readings")
            return _NO_POWER
        spans_ns = np.diff(time_ns)
        step_ns = energy.grid_step(max((rows.time_ns for rows in timing), key=len), False)
        spans = energy.live_spans(time_ns, _COUNTER_GAP_DAYS * DAY_NS)
        # Readings at local midnight keep their phase, where the zone is not a whole hour from UTC.
        phase_ns = int(time_ns[0] % step_ns) * bool(
            step_ns == HOUR_NS and not np.any(spans_ns % step_ns)
        )
        start_ns, step_ns = self._grid(spans - phase_ns, step_ns, len(time_ns))
        start_ns += phase_ns
        means, covered = [], np.ones(len(start_ns))
        for term, rows in zip(quantity.terms, series, strict=True):
            watts, shares = energy.mean_power(self._gains(term, rows, spans), start_ns, step_ns)
            means.append(watts * shares)  # A step that is known only in part keeps its energy.
            covered = np.minimum(covered, shares)
        is_gap = spans_ns > min(max(3 * np.median(spans_ns), 15 * _MINUTE_NS), 1.5 * HOUR_NS)
        gaps = (np.searchsorted(time_ns, start_ns, "right") - 1).clip(0, len(is_gap) - 1)
        filled = is_gap[gaps] | (covered < 0.5)
        return QuantityReadings(
            start_ns, quantity.add(means), filled, np.full(len(start_ns), step_ns)
        )

    def _grid(self, spans: np.ndarray, step_ns: int, rows: int) -> tuple[np.ndarray, int]:
        """Return the starts of the steps that cover the spans, and a step that is not too fine."""
        if step_ns < _MINUTE_NS and np.diff(spans).sum() > _SPARSE * step_ns * rows:
            step_ns = _MINUTE_NS
        first, counts = energy.span_steps(spans, step_ns)
        check_filled(self.path, int(counts.sum()), rows)
        return energy.ramps(first, counts) * step_ns, step_ns

    def _gains(self, term: Term, rows: Series, spans: np.ndarray) -> PiecewisePower:
        """Return what a counter gains per hour in its own unit, which is 0 outside its readings."""
        reject = partial(self._reject, term.source)
        time_ns, totals, _ = rows.take(np.isfinite(rows.values))
        if np.sum(totals) < 0:
            stretches = self._gains(term, rows._replace(values=-rows.values), spans)
            return stretches._replace(watts=-stretches.watts)
        glitches = counters.find_glitches(totals, bool(term.flow))
        for row in np.flatnonzero(glitches):
            reject(
                time_ns[row], f"{totals[row]:.10g} is a glitch, as the counter goes on without it"
            )
        time_ns, totals = time_ns[~glitches], totals[~glitches]
        factors = counters.find_unit_changes(totals)
        for row in np.flatnonzero(np.diff(factors)) + 1:
            reject(
                time_ns[row], "the counter switches between kWh and Wh; both parts are converted"
            )
        if len(totals):
            totals = totals / factors * (factors.max() if term.unit.scale == 1 else factors.min())
        watts = counters.counter_power(time_ns, totals * term.unit.scale)
        across = np.diff(np.searchsorted(spans[:, 1], time_ns)) > 0
        for k in np.flatnonzero(np.isnan(watts) | (across & (watts != 0))):
            cause = "over too long a gap" if across[k] else "too far to be energy that was used"
            reject(
                time_ns[k : k + 2],
                f"it went from {totals[k]:.10g} to {totals[k + 1]:.10g}, {cause}",
            )
        watts[across] = np.nan
        edges_ns = np.concatenate([spans[:1, 0], time_ns, spans[-1:, 1]])
        for edge in (0, -2) if len(time_ns) and not self.layout.long else ():
            if edges_ns[edge + 1] - edges_ns[edge] > DAY_NS:
                reject(
                    edges_ns[edge:][:2], "it has no readings here, so its energy is taken to be 0"
                )
        gains = np.concatenate([[0], watts / term.unit.scale, [0][: len(time_ns)]])
        return PiecewisePower(edges_ns, gains)


def usual_lengths(time_ns: np.ndarray, is_ending: bool, zone: str) -> np.ndarray:
    """Return each interval's length as the spacing of the times shows it, or 0 for a lone time.

    Days and months follow the calendar of ``zone``. Uneven bills each last until the next.
    """
    if len(time_ns) < 2:
        return np.zeros(len(time_ns), np.int64)
    way = -1 if is_ending else 1
    room_ns = np.diff(way * time_ns[::way], append=np.iinfo(np.int64).max // 2)
    room_ns[-1] = np.iinfo(np.int64).max
    lengths_ns = energy.interval_lengths(way * time_ns[::way])
    if (usual_days := np.median(room_ns[:-1]) / DAY_NS) > 0.9:
        # Half a day keeps a midnight on its date even if the zone is not known.
        dates = (to_wall(time_ns[::way], zone) + DAY_NS // 2).view("M8[ns]").astype("M8[D]")
        months = dates.astype("M8[M]")
        days = np.rint(lengths_ns / DAY_NS).astype(np.int64)
        if usual_days > 27 and np.all(dates == months):
            days = np.abs((months + np.timedelta64(way, "M")).astype("M8[D]") - dates).astype(
                np.int64
            )
        elif usual_days > 1.5:
            days[:-1] = np.rint(room_ns[:-1] / DAY_NS)
        calendar_ns = np.abs(add_days(time_ns[::way], way * days, zone) - time_ns[::way])
        reaches_next = room_ns - calendar_ns < DAY_NS // 2
        lengths_ns = np.where(days == 0, lengths_ns, np.where(reaches_next, room_ns, calendar_ns))
    return lengths_ns[::way]


def _add_intervals(quantity: Quantity, parts: Sequence[Intervals]) -> Intervals:
    """Add up the terms of a quantity, whose intervals need not be the same."""
    first = parts[0]
    if all(np.array_equal(part[:2], first[:2]) for part in parts[1:]):
        return first._replace(watts=quantity.add([part.watts for part in parts]))
    cuts = energy.merged([p.start_ns for p in parts] + [p.start_ns + p.length_ns for p in parts])
    watts = quantity.add([part.watts_at(cuts[:-1]) for part in parts])
    known = np.isfinite(watts)
    return Intervals(cuts[:-1][known], np.diff(cuts)[known], watts[known])


def _at_ends(rows: Series) -> Series:
    """Move a counter's readings to the ends of their rows' intervals, when it was read."""
    if rows.length_s is None or not len(rows.time_ns):
        return rows
    room_ns = np.diff(rows.time_ns, append=rows.time_ns[-1] + _COUNTER_GAP_DAYS * DAY_NS)
    usual_s = np.median(room_ns) / SECOND_NS
    length_ns = (np.nan_to_num(rows.length_s, nan=usual_s) * SECOND_NS).astype(np.int64)
    return Series(rows.time_ns + np.minimum(length_ns, room_ns), rows.values)
