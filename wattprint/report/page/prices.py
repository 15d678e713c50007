"""A tariff's prices at each minute, and their means over intervals."""

from typing import NamedTuple

import numpy as np

from wattprint.report.page.zone import Zone
from wattprint.schemas.records import DAY_S
from wattprint.schemas.site import Tariff
from wattprint.schemas.storage import Storage

CHEAP_HOURS = 3
"""The length of the cheapest stretch of a day, into which an appliance's use could be moved."""
_DAY_MINUTES = 1440
_THURSDAY = 3
"""The weekday of 1 January 1970."""


class MeanPrices(NamedTuple):
    """The prices of a kWh in some intervals. Each array is (2, n): for import, and for export.

    Attributes:
        price: The mean over the interval, in which a minute with no price counts as 0.
        unpriced: The share of the interval that has no price.
    """

    price: np.ndarray
    unpriced: np.ndarray


class Prices:
    """Looks up a tariff's prices by time.

    Args:
        tariff: The tariff. Its file of prices, if it has one, is read at once.
        zone: The time zone of its periods, and of that file's times. It must have a ``key``.
        storage: Where that file lies.

    Attributes:
        varies: Whether the price of import, and that of export, depends on the time.
    """

    def __init__(self, tariff: Tariff, zone: Zone, storage: Storage) -> None:
        self.tariff, self._zone, self._listed = tariff, zone, None
        self.varies = [
            any(period.price is not None for period in tariff.periods),
            any(period.feed_in is not None for period in tariff.periods),
        ]
        if tariff.prices:
            # The readers take a second to import, which is as long as a year's page takes.
            from wattprint.data.prices import read_prices

            self._listed = listed = read_prices(tariff, str(zone.key), storage)
            for side, prices in enumerate([listed.price, listed.feed_in]):
                self.varies[side] |= bool(np.isfinite(prices).any())

    def means(self, start_s: np.ndarray, length_s: np.ndarray) -> MeanPrices:
        """Return the prices in (n,) intervals of up to a day, which start at these Unix seconds."""
        first, last = start_s // 60, (start_s + length_s - 1) // 60
        days = np.unique(np.concatenate([first, last]) // _DAY_MINUTES, sorted=True)
        prices = self._at((days[:, None] * _DAY_MINUTES + np.arange(_DAY_MINUTES)).ravel() * 60)
        totals = np.zeros((4, prices.shape[1] + 1))
        np.cumsum([*np.nan_to_num(prices), *np.isnan(prices)], axis=1, out=totals[:, 1:])
        day, minute = np.divmod(first, _DAY_MINUTES)
        begin, count = np.searchsorted(days, day) * _DAY_MINUTES + minute, last - first + 1
        means = (totals.take(begin + count, axis=1) - totals.take(begin, axis=1)) / count
        return MeanPrices(means[:2], means[2:])

    def cheapest(self, midnights_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the ``CHEAP_HOURS`` with the lowest import price that begin in each of (n,) days.

        Returns:
            Their (n,) mean prices, which are infinite where a day has no such stretch with a price
            throughout, and the (n,) Unix seconds at which they begin.
        """
        starts_s = midnights_s[:, None] + np.arange(0, DAY_S, 1800)
        means = self.means(starts_s.ravel(), np.full(starts_s.size, CHEAP_HOURS * 3600))
        prices = np.where(means.unpriced[0] > 0, np.inf, means.price[0].round(7))
        best = prices.reshape(starts_s.shape).argmin(axis=1) + np.arange(0, prices.size, 48)
        return prices[best], starts_s.ravel()[best]

    def _at(self, time_s: np.ndarray) -> np.ndarray:
        """Return the (2, n) prices of import and export at (n,) Unix seconds, or NaN for none."""
        tariff = self.tariff
        prices = np.tile(np.array([[tariff.price], [tariff.feed_in]], float), len(time_s))
        day, minute = np.divmod(self._zone.to_local(time_s) // 60, _DAY_MINUTES)
        dates = np.arange(day.min(), day.max() + 1)
        weekday, day = (dates + _THURSDAY) % 7, day - day.min()
        dates = dates.astype("M8[D]")
        month = dates.astype("M8[M]").astype(np.int64) % 12
        for period in tariff.periods:
            applies = np.isin(weekday, period.days) & np.isin(month, period.months)
            applies &= dates >= np.datetime64(period.since)
            applies &= dates <= np.datetime64(period.until)
            length = (period.stop_minute - period.start_minute - 1) % _DAY_MINUTES + 1
            is_inside = applies[day] & ((minute - period.start_minute) % _DAY_MINUTES < length)
            for side, price in enumerate([period.price, period.feed_in]):
                if price is not None:
                    prices[side, is_inside] = price
        if listed := self._listed:
            row = np.searchsorted(listed.start_s, time_s, "right") - 1
            is_listed = (row >= 0) & (time_s < listed.stop_s[row])
            found = np.array([listed.price[row], listed.feed_in[row]])
            np.copyto(prices, found, where=is_listed & np.isfinite(found))
        return prices
