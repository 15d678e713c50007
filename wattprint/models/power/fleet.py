"""A model for each meter, kept together as one."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from wattprint.models.hazards import Charger
from wattprint.models.power.disaggregator import Disaggregator, forbids_any_charging
from wattprint.models.power.home import HomeModel
from wattprint.models.power.starter import Starter
from wattprint.schemas.inventory import in_usual_order
from wattprint.schemas.site import Site
from wattprint.schemas.trust import Trust
from wattprint.signal.context import Context

_ANY_OTHER = ""


class Fleet(Disaggregator):
    """Holds a fitted model for each of many meters, and the starter model for any other meter.

    ``wattprint.pipelines.train`` makes one. ``for_meter`` returns a meter's model, which may know
    only some of the fleet's ``appliances_``.
    """

    method = "fleet"
    needs_submeters = False
    part_methods: ClassVar = Starter, HomeModel
    parts_: dict[str, Disaggregator]

    @classmethod
    def of(cls, models: Mapping[str, Disaggregator], default: Disaggregator) -> Self:
        """Join the fitted ``models`` of the named meters, and the ``default`` for all others."""
        fleet = cls(default.interval_s)
        fleet.parts_, fleet.battery_ = {_ANY_OTHER: default, **models}, None
        return fleet._know(in_usual_order(n for m in fleet.parts_.values() for n in m.appliances_))

    def for_meter(self, meter: str) -> Disaggregator:
        """Return the meter's own model, or else the default."""
        return self.parts_.get(meter, self._default).for_meter(meter)

    def particular_meters(self) -> list[str]:
        """Return the sorted names of the meters that do not get the plain default."""
        return sorted({*self.parts_, *self._default.particular_meters()} - {_ANY_OTHER})

    def at(self, site: Site) -> Self:
        """Return a copy in which each model knows what the site file says of its meter."""
        if not site.lists_appliances and not forbids_any_charging(site):
            return self
        models = {
            meter: model.at(Site(inventory=site.inventory_of(meter)))
            for meter, model in self._homes.items()
        }
        return self.of(models, self._default.at(site))

    def at_interval(self, interval_s: int) -> Self | None:
        """Return the fleet for coarser readings. A model that cannot take them is left out."""
        if interval_s == self.interval_s:
            return self
        if interval_s not in self._coarser and (default := self._default.at_interval(interval_s)):
            suited = {meter: model.at_interval(interval_s) for meter, model in self._homes.items()}
            self._coarser[interval_s] = self.of({k: m for k, m in suited.items() if m}, default)
        return self._coarser.get(interval_s)

    @cached_property
    def context(self) -> Context:
        """The longest context that any of the models needs."""
        return Context(*map(max, zip(*(m.context for m in self.parts_.values()), strict=True)))

    @cached_property
    def cycle(self) -> int:
        """The period that all of the models share."""
        return math.lcm(*(model.cycle for model in self.parts_.values()))

    def chargers(self) -> dict[str, Charger]:
        """Return the charger of each meter that has one, and any that the default looks for."""
        found = {meter: model.chargers().get("") for meter, model in self.parts_.items()}
        return {meter: charger for meter, charger in found.items() if charger}

    def trust(self) -> list[Trust]:
        """Return how far to trust the default model."""
        return self._default.trust()

    def caveats(self, site: Site) -> Iterator[str]:
        """Yield the default model's notes, but not its advice to train."""
        return (text for text in self._default.caveats(site) if "run train" not in text)

    @property
    def _default(self) -> Disaggregator:
        return self.parts_[_ANY_OTHER]

    @property
    def _homes(self) -> dict[str, Disaggregator]:
        return {meter: model for meter, model in self.parts_.items() if meter != _ANY_OTHER}

    @cached_property
    def _coarser(self) -> dict[int, Self]:
        """The fleets that ``at_interval`` has made, by their interval in seconds."""
        return {}

    def _estimate(self, mains: np.ndarray, index: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """With no meter named, the default model estimates."""
        watts = self._default.estimates(mains, index, rows)
        return np.column_stack([watts.get(name, np.zeros(len(rows))) for name in self.appliances_])
