"""Fitting a model to one home, and what it finds in mains that has no sub-meters to score it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wattprint.evaluation.power import fit_disaggregator
from wattprint.models import Disaggregator
from wattprint.models.power.starter.recurring import RecurringLoad, recurring_loads
from wattprint.schemas import InputError, PowerSeries
from wattprint.schemas.inventory import ALWAYS_ON, kind_in
from wattprint.schemas.ownership import Owned
from wattprint.schemas.records import SOLAR
from wattprint.schemas.site import Ratings


@dataclass(frozen=True)
class HomeFindings:
    """The appliances' energy in some meters' readings, and the loads that no appliance explains."""

    hours: float
    """The time that the readings cover, summed over the meters."""
    energy_wh: dict[str, float]
    """Each appliance's estimated energy, summed over the meters."""
    recurring_loads: dict[str, list[RecurringLoad]]
    """For each meter, its recurring loads of no known kind, with the largest first."""
    zone: str
    """The time zone of those loads' hours."""

    @classmethod
    def total(cls, homes: Sequence[HomeFindings]) -> HomeFindings:
        """Add up the findings of one or more homes."""
        energy_wh: Counter[str] = Counter()
        for home in homes:
            energy_wh.update(home.energy_wh)
        loads = {meter: found for home in homes for meter, found in home.recurring_loads.items()}
        return cls(sum(home.hours for home in homes), dict(energy_wh), loads, homes[0].zone)


@dataclass(frozen=True)
class FittedHome:
    """A meter's own model with what that found, or else the ``problem`` that left it with none."""

    meter: str
    model: Disaggregator | None = None
    findings: HomeFindings | None = None
    owned: Sequence[Owned] = ()
    problem: str = ""


@dataclass(frozen=True)
class HomeTask:
    """An unfitted model, with the readings to fit it to, its battery's limits and its time zone."""

    model: Disaggregator
    series: PowerSeries
    ratings: Ratings
    zone: str

    @property
    def size(self) -> int:
        """A measure of the work in bytes. Learning a sub-meter takes far longer than adapting."""
        return self.series.mains.nbytes * (1 + 5 * bool(self.series.appliances))

    def run(self) -> FittedHome:
        """Fit the model. A refusal becomes a ``problem``, so that no other home fails."""
        model, series = self.model, self.series
        try:
            fit_disaggregator(model, [series], self.ratings)
        except InputError as error:
            return FittedHome(series.meter, problem=str(error))
        findings = None if model.needs_submeters else describe_home(model, series, self.zone)
        return FittedHome(series.meter, model, findings, ownership_of(model, series))


def describe_home(model: Disaggregator, series: PowerSeries, zone: str = "UTC") -> HomeFindings:
    """Run a fitted model over a meter's mains, and sum up what it finds."""
    watts, hours = model.predict(series.load, series.index), series.interval_s / 3600
    explained = watts[:, [name != ALWAYS_ON for name in model.appliances_]].sum(axis=1)
    loads = recurring_loads(series.load, explained, series.index, series.interval_s, zone)
    energy_wh = dict(zip(model.appliances_, (watts.sum(axis=0) * hours).tolist(), strict=True))
    return HomeFindings(len(watts) * hours, energy_wh, {series.meter: loads}, zone)


def ownership_of(model: Disaggregator, series: PowerSeries) -> list[Owned]:
    """Return a meter's rows of ``ownership/``. What is measured there overrides the model."""
    kwh_per_day: dict[str, float] = {}
    for name, watts in (series.appliances | series.measured).items():
        if kind := name if name == SOLAR else kind_in(name):
            kwh_per_day[kind] = kwh_per_day.get(kind, 0) + abs(float(np.nanmean(watts))) * 24 / 1000
    measured = {kind: (1.0, round(kwh, 3)) for kind, kwh in kwh_per_day.items() if kwh}
    return [Owned(series.meter, name, *row) for name, row in (model.ownership() | measured).items()]
