"""Energy and its cost, by meter, local day and appliance."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattprint.report.page.keys import make_keys, split_keys
from wattprint.report.page.prices import Prices
from wattprint.report.page.readings import Readings
from wattprint.report.page.sums import Block, Sums, sum_by_key
from wattprint.report.page.zone import Zone
from wattprint.schemas.records import BATTERY, OTHER, SOLAR

_NEGATIVE_W = -1
"""``other`` counts as negative only below this, since rounding may leave it just below zero."""
_UNMERGED_CELLS = 1 << 20
_FURTHER_ROWS = range(-6, 0)
"""The rows that follow the appliances' watt-hours in the sums."""
_HOURS, _NEGATIVE_HOURS, _EXPORTED_WH, _GENERATED_WH, _CHARGED_WH, _DISCHARGED_WH = _FURTHER_ROWS


class Costs(NamedTuple):
    """What the energy of some ``Days`` cost, at the prices of the times when it flowed.

    Attributes:
        paid: (names, days) each appliance's cost. They sum to the cost of the imported energy.
        earned: (days,) what the exported energy earned.
        unpriced_wh: (2, days) the imported and the exported energy at times that have no price.
    """

    paid: np.ndarray
    earned: np.ndarray
    unpriced_wh: np.ndarray


class Days(NamedTuple):
    """The daily energy of one meter, or of several together.

    Attributes:
        names: The appliances.
        days: (days,) the local dates that have rows, as days since 1970.
        meters: (days,) the number of meters that have rows on each.
        energy_wh: (names, days) each appliance's energy, leaving out what went to the grid. So the
            appliances sum to the imported energy.
        exported_wh: (days,) the energy that went to the grid, as a positive number. In each
            interval it is taken out of the appliances that are negative, in proportion.
        hours: (days,) the time that has rows.
        negative_hours: The time in which ``other`` was below zero.
        generated_wh: All energy from solar panels, as a positive number.
        costs: The costs, if a price depends on the time. The page's scripts apply a flat price.
    """

    names: list[str]
    days: np.ndarray
    meters: np.ndarray
    energy_wh: np.ndarray
    exported_wh: np.ndarray
    hours: np.ndarray
    negative_hours: float
    generated_wh: float
    costs: Costs | None

    @property
    def hides_solar(self) -> bool:
        """Whether more than a trace was exported, with no row that says where it came from."""
        has_source = SOLAR in self.names or _battery_row(self.names) is not None
        return not has_source and bool(self.exported_wh.sum() > 0.01 * self.energy_wh.sum() + 5)


class Energy:
    """Adds up readings by meter and day. An interval counts for the day in which it starts.

    Args:
        zone: The time zone of the days.
        is_mains: Whether the readings sum to mains, so that a negative sum is export.
        prices: The prices, if they depend on the time.
    """

    def __init__(self, zone: Zone, is_mains: bool, prices: Prices | None = None) -> None:
        self.zone, self.is_mains, self.prices = zone, is_mains, prices
        self._sums, self._costs = Sums(), Sums()
        self._merged_cells = 0

    def add(self, readings: Readings) -> None:
        """Take a block of readings."""
        names, watts, length_s = readings.names, readings.watts, readings.length_s
        meter, time_s = split_keys(readings.keys)
        keys = make_keys(meter, self.zone.days(time_s))
        # The watts of a run with one day and one length are summed first, and then made energy.
        is_new = np.append(True, (keys[1:] != keys[:-1]) | (length_s[1:] != length_s[:-1]))
        starts = np.flatnonzero(is_new)
        hours = length_s[starts] / 3600
        sums = np.zeros((len(names) + len(_FURTHER_ROWS), len(starts)))
        sums[: len(names)] = np.add.reduceat(watts, starts, axis=1)
        sums[_HOURS] = np.diff(starts, append=len(keys))
        if OTHER in names:
            is_negative = watts[names.index(OTHER)] < _NEGATIVE_W
            sums[_NEGATIVE_HOURS] = np.add.reduceat(is_negative, starts, dtype=np.int32)
        if SOLAR in names:
            sums[_GENERATED_WH] = -sums[names.index(SOLAR)]
        if (battery := _battery_row(names)) is not None:
            sums[_CHARGED_WH] = np.add.reduceat(np.maximum(watts[battery], 0), starts)
            sums[_DISCHARGED_WH] = sums[_CHARGED_WH] - sums[battery]
        if self.is_mains:
            exporting, exported_w = _exports(watts)
            runs, by_run_w = sum_by_key(np.searchsorted(starts, exporting, "right") - 1, exported_w)
            sums[: len(names), runs] += by_run_w
            sums[_EXPORTED_WH, runs] = by_run_w.sum(axis=0)
            if self.prices:
                rates = _cost_rates(
                    watts, exporting, exported_w, *self.prices.means(time_s, length_s)
                )
                costs = np.add.reduceat(rates, starts, axis=1) * hours
                self._costs.add(names, *sum_by_key(keys[starts], costs))
        self._sums.add(names, *sum_by_key(keys[starts], sums * hours))
        if self._sums.cells > 2 * self._merged_cells + _UNMERGED_CELLS:
            self._sums.merge()
            self._costs.merge()
            self._merged_cells = self._sums.cells

    def of(self, meter: int) -> Days | None:
        """Return a meter's days, or None if it has no readings."""
        block = self._sums.of(meter)
        return block and _days(block, self._costs.of(meter), np.ones(len(block[1])))

    def of_all(self, most: int) -> Days | None:
        """Return the days of all meters. The appliances past the ``most`` largest share a row."""
        sizes_wh: Counter[str] = Counter()
        for names, _, sums in self._sums:
            sizes_wh.update(dict(zip(names, np.abs(sums.sum(axis=1)), strict=False)))
        if not sizes_wh:
            return None
        ranked = sorted(sizes_wh, key=lambda name: (name != OTHER, -sizes_wh[name]))
        shown = sorted(ranked[:most])
        if len(ranked) > most:
            shown.append(f"({len(ranked) - most:,} more appliances)")
        meter_days = np.unique(np.concatenate([keys for _, keys, _ in self._sums]))
        meters = np.unique(split_keys(meter_days)[1], return_counts=True)[1]
        costs = self._costs.of_all(tuple(shown)) if self.prices else None
        return _days(self._sums.of_all(tuple(shown)), costs, meters)

    def battery_flows(self) -> dict[int, np.ndarray]:
        """Return the watt-hours into and out of the battery, for each meter with rows for one."""
        flows: dict[int, np.ndarray] = {}
        for names, keys, sums in self._sums:
            if _battery_row(names) is not None:
                daily_wh = sums[[_CHARGED_WH, _DISCHARGED_WH]]
                meters, totals_wh = sum_by_key(split_keys(keys)[0], daily_wh)
                for meter, total_wh in zip(meters.tolist(), totals_wh.T, strict=True):
                    flows[meter] = flows.get(meter, 0) + total_wh
        return flows


def _exports(watts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Share the power that went to the grid among the appliances that were negative at the time.

    Args:
        watts: (names, n) each appliance's power.

    Returns:
        The (m,) columns that export, and the (names, m) watts that each appliance exported.
    """
    mains_w = watts.sum(axis=0)
    exporting = np.flatnonzero(mains_w < 0)
    sources_w = np.minimum(watts.take(exporting, axis=1), 0)
    sources_w *= -mains_w[exporting] / sources_w.sum(axis=0)
    return exporting, sources_w


def _cost_rates(
    watts: np.ndarray,
    exporting: np.ndarray,
    exported_w: np.ndarray,
    price: np.ndarray,
    unpriced: np.ndarray,
) -> np.ndarray:
    """Return the rows of ``Costs`` as (names + 3, n) amounts for an hour.

    The arguments are the appliances' power, and what ``_exports`` and ``Prices.means`` return.
    """
    rates = np.zeros((len(watts) + 3, watts.shape[1]))
    at_home, earned, unpriced_w = rates[:-3], rates[-3], rates[-2:]
    at_home[:] = watts
    at_home[:, exporting] += exported_w
    unpriced_w[0], unpriced_w[1, exporting] = at_home.sum(axis=0), exported_w.sum(axis=0)
    earned[:] = unpriced_w[1] * price[1] / 1000
    at_home *= price[0] / 1000
    unpriced_w *= unpriced
    return rates


def _battery_row(names: Sequence[str]) -> int | None:
    return next((row for row, name in enumerate(names) if name.casefold() == BATTERY), None)


def _days(energy: Block, costs: Block | None, meters: np.ndarray) -> Days:
    names, days, sums = energy
    return Days(
        names=list(names),
        days=days,
        meters=meters,
        energy_wh=sums[: len(names)],
        exported_wh=sums[_EXPORTED_WH],
        hours=sums[_HOURS],
        negative_hours=float(sums[_NEGATIVE_HOURS].sum()),
        generated_wh=float(sums[_GENERATED_WH].sum()),
        costs=costs and Costs(costs[2][:-3], costs[2][-3], costs[2][-2:]),
    )
