"""The base class of the methods that split mains power among appliances."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from wattprint.models.base import Model
from wattprint.models.hazards import BatteryTracker, Charger
from wattprint.models.power import readings, time_series
from wattprint.models.settings import Interval, checked_settings
from wattprint.schemas import InputError, ModelError
from wattprint.schemas.records import BATTERY, DAY_S, LAST_S, MAX_VALUE
from wattprint.schemas.site import Ratings, Site
from wattprint.schemas.trust import Trust
from wattprint.signal.context import Context

METERS_APART = 2 * LAST_S
"""To fit on several meters at once, each meter's ``index`` is moved this far past the last's."""
UNUSED_INVENTORY = "the site file's appliances and loads were not used: they are for mains alone"

# Negative readings that are rarer than this are glitches, and not a battery or solar panels.
_LOW_QUANTILE = 0.001


class Disaggregator(RegressorMixin, Model):
    """Splits mains power among appliances.

    A subclass implements ``_learn`` and ``_estimate``. If an estimate uses neighbouring readings,
    it also overrides ``context``. This class checks the input, removes the gaps, and keeps the
    estimates within the range that each appliance had in training.

    Parameters
    ----------
    interval_s : int
        The seconds that one reading covers. It must divide a day.

    Attributes
    ----------
    needs_submeters : bool
        Whether training needs the appliances' watts.
    sum_constraint : bool
        Whether the estimates are scaled down where their sum would exceed mains.
    lowest_w_, highest_w_ : (appliances,) arrays
        The range of each appliance's estimates. It starts at zero, except for a signed load such
        as a battery.
    mains_shift_w_ : float
        The watts that must be added to mains to make it non-negative, despite signed loads and
        export.
    battery_ : BatteryTracker or None
        Follows the appliance ``battery`` through mains, to detect hazards. It is None if there is
        no battery, or if mains cannot reveal it.
    """

    kind = "power"
    layout: ClassVar = {
        "lowest_w": ("appliances",),
        "highest_w": ("appliances",),
        "mains_shift_w": (),
    }
    needs_submeters: ClassVar = True
    sum_constraint = False
    interval_s: int = 60
    battery_: BatteryTracker | None

    def __init__(self, interval_s: Interval = 60) -> None:
        self.interval_s = interval_s

    def _learn(self, mains: np.ndarray, watts: np.ndarray, index: np.ndarray) -> None:
        """Learn from the training data, and keep the result in attributes.

        Parameters
        ----------
        mains : (n,) array of finite watts
        watts : (n, appliances) array, in the order of ``appliances_``, NaN where not metered
        index : (n,) array of rising interval numbers, which jump at a gap and between meters
        """
        raise NotImplementedError

    def _estimate(self, mains: np.ndarray, index: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the (len(rows), appliances) watts at the rising positions ``rows``.

        ``mains`` and ``index`` are as in ``_learn``. The other readings are there as context.
        """
        raise NotImplementedError

    @property
    def context(self) -> Context:
        """How many intervals before and after a reading its estimate depends on."""
        return Context()

    @property
    def cycle(self) -> int:
        """The period of the model in intervals: shifting ``index`` by it changes no estimate."""
        return 1

    def fit(
        self,
        mains: Any,
        watts: Any,
        index: np.ndarray | None = None,
        appliances: Sequence[str] | None = None,
        ratings: Ratings | None = None,
    ) -> Self:
        """Learn from sub-metered data, in which any battery is assumed to be healthy.

        Parameters
        ----------
        mains : (n,) array of watts, or pandas Series
            An array holds one mean for each interval, and NaN in a gap. A Series with a time index
            may be sampled faster, and is averaged over each interval.
        watts : (n, appliances) array, or pandas DataFrame
            Each appliance's power, NaN where it was not metered. A DataFrame's times may differ
            from those of mains.
        index : (n,) array, optional
            For arrays, the rising number of each interval: Unix seconds // ``interval_s``. A jump
            is a gap.
        appliances : sequence of str, optional
            The columns' names. By default they are the DataFrame's, or else "0", "1" and so on.
        ratings : Ratings, optional
            The battery's limits, if they are known.
        """
        self._check_settings()
        if appliances is None:
            series_name = getattr(watts, "name", None)
            appliances = getattr(watts, "columns", series_name and [series_name])
        if index is None and (time_series.has_times(mains) or time_series.has_times(watts)):
            mains, watts, index = time_series.examples_on_grid(mains, watts, self.interval_s)
        known, mains, index = readings.known_readings(mains, index, self.interval_s)
        readings.check_neighbours(index)
        if not len(mains) or len(watts) != len(known):
            raise InputError("training needs readings of mains, and a row of watts for each")
        watts = np.asarray(watts, np.float64).reshape(len(known), -1)[known]
        watts[~np.isfinite(watts)] = np.nan
        self.appliances_ = _checked_names(appliances, mains, watts)

        self.lowest_w_ = np.minimum(np.nanquantile(watts, _LOW_QUANTILE, axis=0), 0)
        self.highest_w_ = np.maximum(np.nanmax(watts, axis=0), 0)
        self.mains_shift_w_ = -self.lowest_w_.sum()
        if np.quantile(mains, _LOW_QUANTILE) + self.mains_shift_w_ < 0:
            self.mains_shift_w_ -= np.quantile(mains - np.nansum(watts, axis=1), _LOW_QUANTILE)
        self.battery_ = None
        if BATTERY in self.appliances_:
            battery = watts[:, self.appliances_.index(BATTERY)]
            self.battery_ = BatteryTracker.learn(
                mains, battery, index, self.interval_s, ratings or Ratings()
            )
        self._learn(mains, np.maximum(watts, self.lowest_w_, out=watts), index)
        return self

    def fit_like(
        self, other: Disaggregator, mains: np.ndarray, watts: np.ndarray, index: np.ndarray
    ) -> Self:
        """Learn as a part of ``other``, from the checked arrays that its ``_learn`` was given."""
        self.appliances_, self.battery_ = other.appliances_, None
        self.lowest_w_, self.highest_w_ = other.lowest_w_, other.highest_w_
        self.mains_shift_w_ = other.mains_shift_w_
        self._learn(mains, watts, index)
        return self

    def estimates(
        self, mains: np.ndarray, index: np.ndarray, rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return each appliance's (rows,) watts, for checked arrays as ``_estimate`` takes them."""
        watts = self._bounded(self._estimate(mains, index, rows), mains[rows])
        return dict(zip(self.appliances_, watts.T, strict=True))

    def predict(
        self, mains: Any, index: np.ndarray | None = None, wanted: np.ndarray | None = None
    ) -> Any:
        """Estimate each appliance's power.

        Parameters
        ----------
        mains, index
            As in ``fit``.
        wanted : (n,) boolean array, optional
            For arrays, the rows to estimate and return. The others serve as context.

        Returns
        -------
        (n, appliances) array of watts, or pandas DataFrame
            A row is NaN where mains is NaN or beyond a gigawatt. A Series with a time index gives
            a DataFrame, with a row for each interval that it has a row in.
        """
        check_is_fitted(self)
        if index is None and wanted is None and time_series.has_times(mains):
            means, index = time_series.mains_on_grid(mains, self.interval_s)
            watts = self.predict(means, index, np.ones(len(index), bool))
            grid = index, self.interval_s, mains.index
            return time_series.estimates_table(watts, self.appliances_, *grid)
        known, mains, index = readings.known_readings(mains, index, self.interval_s)
        if wanted is None and not readings.is_recent(index, self.interval_s):
            readings.check_neighbours(index)
        wanted = np.ones(len(known), bool) if wanted is None else wanted
        result = np.full((np.count_nonzero(wanted), len(self.appliances_)), np.nan)
        if len(rows := np.flatnonzero(wanted[known])):
            result[known[wanted]] = self._bounded(self._estimate(mains, index, rows), mains[rows])
        return result

    def score(self, mains: Any, watts: Any, sample_weight: np.ndarray | None = None) -> float:
        """Return the mean R² of the estimates over the appliances, as scikit-learn's regressors do.

        ``mains`` and ``watts`` are as in ``fit``. With a time index, both are put on the model's
        grid, columns are matched by name, and intervals that lack a value are left out.
        """
        if not (time_series.has_times(mains) or time_series.has_times(watts)):
            return super().score(mains, watts, sample_weight)
        if sample_weight is not None:
            raise InputError("sample_weight is for arrays, which are already on the model's grid")
        if set(self.appliances_) <= set(getattr(watts, "columns", ())):
            watts = watts[self.appliances_]
        mains, truth, index = time_series.examples_on_grid(mains, watts, self.interval_s)
        if truth.shape[1] != len(self.appliances_):
            raise InputError(f"watts needs a column for each of {', '.join(self.appliances_)}")
        complete = np.isfinite(mains) & np.isfinite(truth).all(axis=1)
        return float(r2_score(truth[complete], self.predict(mains, index)[complete]))

    def use_site(self, site: Site, meters: Sequence[str]) -> None:
        """Take settings from a site file, before a ``fit`` on the named meters. Most need none."""

    def at(self, site: Site) -> Self:
        """Return the model with what a site file says of the appliances. Most models ignore it."""
        return self

    def at_interval(self, interval_s: int) -> Self | None:
        """Return the model for readings ``interval_s`` seconds apart, or None if it has none.

        The returned model's ``appliances_`` and ``context`` may differ from this one's.
        """
        return self if interval_s == self.interval_s else None

    def for_meter(self, meter: str) -> Disaggregator:
        """Return the model for one meter, which has some or all of ``appliances_``."""
        return self

    def without_battery(self) -> Disaggregator | None:
        """Return the model for mains less a measured battery, or None if it expects the battery."""
        return None if BATTERY in self.appliances_ else self

    def particular_meters(self) -> list[str]:
        """Return the sorted names of the meters for which ``for_meter`` gives another model."""
        return []

    def chargers(self) -> dict[str, Charger]:
        """Return the charger to watch in each meter's mains. The key "" stands for any other."""
        return {}

    def trust(self) -> list[Trust]:
        """Return how far to trust each appliance, for a model that has no held-out scores."""
        return []

    def ownership(self) -> dict[str, tuple[float, float]]:
        """Return the probability that the home has each thing, and its kWh a day, where known."""
        return {}

    def caveats(self, site: Site) -> Iterator[str]:
        """Yield a note for each thing that the site file asks for but the model cannot do."""
        if site.lists_appliances:
            yield UNUSED_INVENTORY
        if forbids_any_charging(site):
            yield "this model finds no charges in mains, so only measured ones count as forbidden"

    def atoms(self) -> np.ndarray:
        """Return the (appliances, atoms, readings) shapes, in watts, that the model looks for."""
        raise ModelError(f"{self.method} has no atoms; stepnet, bats and ddsc have")

    def sampling(self) -> dict[str, int]:
        """Return the model's interval in seconds, for ``model.json``."""
        return {"interval_s": self.interval_s}

    def check_interval(self, interval_s: int) -> None:
        """Raise ``ModelError`` unless the model is for readings of ``interval_s`` seconds."""
        if interval_s != self.interval_s:
            raise ModelError(
                f"the model is for intervals of {self.interval_s} s, not {interval_s} s"
            )

    def _check_settings(self) -> None:
        checked_settings(type(self), self.get_params(deep=False))
        if DAY_S % self.interval_s:
            raise InputError(f"an interval of {self.interval_s} s does not divide a day")

    def _know(self, appliances: list[str]) -> Self:
        """Take these as ``appliances_``, with no upper bound on their watts."""
        self.appliances_, self.mains_shift_w_ = appliances, np.float64(0)
        self.lowest_w_ = np.zeros(len(appliances))
        self.highest_w_ = self.lowest_w_ + MAX_VALUE
        return self

    def _shifted(self, mains: np.ndarray) -> np.ndarray:
        """Return mains made non-negative by ``mains_shift_w_``."""
        return np.maximum(mains + self.mains_shift_w_, 0)

    def _bounded(self, watts: np.ndarray, mains: np.ndarray) -> np.ndarray:
        """Clip the estimates to each appliance's range, and apply the sum constraint."""
        if np.shape(watts) != (shape := (len(mains), len(self.appliances_))):
            raise ModelError(
                f"{self.method} gave estimates of shape {np.shape(watts)}, not {shape}"
            )
        watts = np.clip(np.asarray(watts), self.lowest_w_, self.highest_w_)
        if np.isnan(watts).any():
            raise ModelError(f"{self.method} gave NaN as an estimate, where mains is known")
        if not self.sum_constraint:
            return watts
        shifted = watts - self.lowest_w_
        share = np.minimum(self._shifted(mains) / np.maximum(shifted.sum(axis=1), 1e-9), 1)
        return shifted * share[:, None] + self.lowest_w_


def forbids_any_charging(site: Site) -> bool:
    """Return whether a site forbids charging at any meter."""
    return not site.charging_allowed or not all(site.charging_allowed_at.values())


def _checked_names(names: Sequence[str] | None, mains: np.ndarray, watts: np.ndarray) -> list[str]:
    """Return the appliances' names, if each has a column that can be learnt from."""
    names = [str(name) for name in (range(watts.shape[1]) if names is None else names)]
    if len(names) != watts.shape[1]:
        raise InputError(f"{len(names)} names for {watts.shape[1]} appliances")
    for name, column in zip(names, watts.T, strict=True):
        if np.isnan(column).all():
            raise InputError(f"{name} is never metered beside mains")
        if readings.holds_labels(column, mains):
            raise InputError(readings.labels_message(name))
    return names
