"""The default model for a home with sub-meters: StepNet for those, and the starter for the rest."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np

from wattprint.models.hazards import Charger
from wattprint.models.hazards.overlong import overlong_watts
from wattprint.models.power.disaggregator import Disaggregator
from wattprint.models.power.starter import Starter
from wattprint.models.power.starter.corrections import Mark
from wattprint.models.power.stepnet import StepNet
from wattprint.models.settings import Interval
from wattprint.schemas.inventory import Inventory, kind_in
from wattprint.schemas.records import BATTERY, OTHER
from wattprint.schemas.site import Site
from wattprint.schemas.trust import Trust
from wattprint.signal.context import Context

_USE_S, _USE_W = 10_800, 30
_ENOUGH_USES = 8
"""From this many uses of an appliance on, StepNet does better without the starter model."""
_LEAST_UNMETERED_SHARE = 0.6
"""The starter's kind is kept if this much of it fits into what the sub-meters leave of mains."""


class HomeModel(Disaggregator):
    """Learns the sub-metered appliances with ``StepNet``, and takes all others from ``Starter``.

    For a sub-metered appliance that seldom ran, the two estimates are averaged. The starter model's
    weight is greater the fewer uses there were. On a grid that the starter model cannot take,
    this is StepNet alone.

    Parameters
    ----------
    interval_s : int
        The seconds that one reading covers. It must divide a day.

    Attributes
    ----------
    appliances_ : list of str
        The sub-metered appliances, followed by those from the starter model.
    blends_ : dict
        For some sub-metered appliances: the starter's kind, the factor by which its watts differ
        from the sub-meter's, and its weight in the average.
    metered_kinds_ : list of str
        The starter's kinds that the sub-meters already cover.
    """

    method = "stepnet+starter"
    part_methods: ClassVar = StepNet, Starter
    parts_: dict[str, Disaggregator]
    blends_: dict[str, tuple[str, float, float]]
    metered_kinds_: list[str]
    unsaved = ("_starter",)

    def __init__(self, interval_s: Interval = 60) -> None:
        self.interval_s, self._starter = interval_s, Starter(interval_s)

    @property
    def stepnet(self) -> Disaggregator:
        """The fitted model of the sub-metered appliances."""
        return self.parts_["stepnet"]

    @property
    def starter(self) -> Disaggregator | None:
        """The fitted starter model, or None if the grid is not one of whole minutes."""
        return self.parts_.get("starter")

    @property
    def context(self) -> Context:
        """The longer of the two models' contexts."""
        return Context(*map(max, zip(*(m.context for m in self.parts_.values()), strict=True)))

    @property
    def cycle(self) -> int:
        """The period that both models share."""
        return math.lcm(*(model.cycle for model in self.parts_.values()))

    def use_site(self, site: Site, meters: Sequence[str]) -> None:
        """Take the named meters' appliances from a site file, before a ``fit`` on those meters."""
        self._starter.use_site(site, meters)

    def use_marks(self, marks: Sequence[Mark]) -> None:
        """Take a user's corrections of the starter model, before a ``fit`` on that home."""
        self._starter.use_marks(marks)

    def at(self, site: Site) -> Self:
        """Return a copy whose starter model knows what the site file lists."""
        return self._with_starter(self.starter.at(site)) if self.starter else self

    def for_meter(self, meter: str) -> Self:
        """Return a copy with the meter's own inventory, or this model if the meter has none."""
        if self.starter and (particular := self.starter.for_meter(meter)) is not self.starter:
            return self._with_starter(particular)
        return self

    def particular_meters(self) -> list[str]:
        """Return the sorted names of the meters that have their own inventory."""
        return self.starter.particular_meters() if self.starter else []

    def without_battery(self) -> Disaggregator | None:
        """If the battery was the only sub-meter, the starter model does all that is left."""
        return self.starter if self.stepnet.appliances_ == [BATTERY] else super().without_battery()

    def chargers(self) -> dict[str, Charger]:
        """Return the starter model's charger, even one whose rows come from a sub-meter's model."""
        chargers = self.starter.chargers() if self.starter else {}
        # One battery is followed through mains, and one that was measured in training goes first.
        return {key: c for key, c in chargers.items() if not (c.found and self.battery_)}

    def trust(self) -> list[Trust]:
        """Return how far to trust the appliances that come from the starter model."""
        entries = self.starter.trust() if self.starter else []
        return [entry for entry in entries if entry.appliance in self._unmetered]

    def ownership(self) -> dict[str, tuple[float, float]]:
        """Return what the starter model made of the home, which is sure of what is sub-metered."""
        return self.starter.ownership() if self.starter else {}

    def caveats(self, site: Site) -> Iterator[str]:
        """Yield a note if the site file's appliances cannot be used."""
        return iter(()) if self.starter else super().caveats(site)

    def atoms(self) -> np.ndarray:
        """Return StepNet's templates, for the first of ``appliances_``."""
        return self.stepnet.atoms()

    @property
    def _unmetered(self) -> list[str]:
        taken = {*self.metered_kinds_, *map(str.casefold, self.stepnet.appliances_)}
        return (
            [n for n in self.starter.appliances_ if n.casefold() not in taken]
            if self.starter
            else []
        )

    def _with_starter(self, starter: Disaggregator) -> Self:
        model = copy.copy(self)
        model.parts_ = self.parts_ | {"starter": starter}
        return model._list_appliances()

    def _list_appliances(self) -> Self:
        self._know([*self.stepnet.appliances_, *self._unmetered])
        self.lowest_w_[: len(self.stepnet.appliances_)] = self.stepnet.lowest_w_
        return self

    def _learn(self, mains: np.ndarray, watts: np.ndarray, index: np.ndarray) -> None:
        columns = dict(zip(self.appliances_, watts.T, strict=True))
        self.parts_ = {
            "stepnet": StepNet(self.interval_s).fit_like(self, mains, watts.copy(), index)
        }
        self.blends_, self.metered_kinds_ = {}, []
        if self.interval_s % 60 == 0:
            named = {kind: True for name in columns if (kind := kind_in(name))}
            starter = copy.copy(self._starter).set_params(interval_s=self.interval_s)
            starter.inventory = Inventory(named).over(starter.inventory)
            load = mains - np.nan_to_num(columns.pop(BATTERY, 0))
            self.parts_["starter"] = starter.adapt(load, index)
            guesses = starter.estimates(load, index, np.arange(len(load)))
            unmetered = np.maximum(load - np.nansum([0 * load, *columns.values()], axis=0), 0)
            self.metered_kinds_ = sorted(
                {*named}
                | {
                    name
                    for name, guess in guesses.items()
                    if np.minimum(guess, unmetered).sum() < _LEAST_UNMETERED_SHARE * guess.sum()
                }
            )
            periods = index * self.interval_s // _USE_S
            for name, column in columns.items():
                kind = kind_in(name) or ""
                if kind in guesses and (blend := _blend(column, guesses[kind], periods)):
                    self.blends_[name] = kind, *blend
        self._list_appliances()

    def _estimate(self, mains: np.ndarray, index: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The sub-metered appliances get their share of mains first, and always-on gets it last."""
        watts = self.stepnet.estimates(mains, index, rows)
        guesses = self.starter.estimates(mains, index, rows) if self.starter else {}
        for name, (kind, factor, weight) in self.blends_.items():
            if kind in guesses:
                watts[name] = (1 - weight) * watts[name] + weight * factor * guesses[kind]
        if self.blends_:
            blended = self.stepnet._bounded(np.column_stack(list(watts.values())), mains[rows])
            watts = dict(zip(watts, blended.T, strict=True))
        if self.battery_ and self.starter:  # The starter model's context covers what this needs.
            overlong = overlong_watts(self.battery_, mains, index, rows)
            is_overlong = overlong > np.maximum(watts[BATTERY], 0)
            others = [name for name in watts if name != BATTERY]
            free = np.maximum(mains[rows] - overlong, 0)
            share = np.minimum(free / np.maximum(sum(watts[name] for name in others), 1e-9), 1)
            watts |= {name: watts[name] * np.where(is_overlong, share, 1) for name in others}
            watts[BATTERY] = np.where(is_overlong, overlong, watts[BATTERY])
        left = mains[rows] - sum(column for name, column in watts.items() if name != OTHER)
        for name in self._unmetered:
            watts[name] = np.clip(left, 0, guesses[name])
            left = left - watts[name]
        return np.column_stack(list(watts.values()))


def _blend(truth: np.ndarray, guess: np.ndarray, periods: np.ndarray) -> tuple[float, float] | None:
    """Return the factor and the weight for the starter's estimate of a sub-meter, if it helps.

    The starter model has not learnt from these readings, so its error on them is a fair one.
    """
    known = np.isfinite(truth)
    uses = len(np.unique(periods[np.nan_to_num(truth - np.nanmedian(truth)) > _USE_W]))
    both = known & (truth > _USE_W) & (guess > _USE_W)
    if uses >= _ENOUGH_USES or not both.any():
        return None
    factor = float(np.clip(np.median(truth[both] / guess[both]), 0.5, 1.5))
    is_useful = np.abs(factor * guess - truth)[known].sum() < np.abs(truth[known]).sum()
    return (factor, 1 - uses / _ENOUGH_USES) if is_useful else None
