"""The starter model's estimator, which combines its network, always-on power and named loads."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from wattprint.models.power import readings, time_series
from wattprint.models.power.disaggregator import METERS_APART, Disaggregator, forbids_any_charging
from wattprint.models.power.starter import corrections, evidence, kinds, network
from wattprint.models.power.starter.charging import CHARGER_TRUST, EBIKE_CHARGER, ChargerKnowledge
from wattprint.models.power.starter.corrections import Corrector, Mark
from wattprint.models.power.starter.evidence import RATES_MIN
from wattprint.models.power.starter.pulses import Edges, named_load_trust, reach
from wattprint.models.power.starter.standby import HISTORY_HOURS, standby_power
from wattprint.models.power.starter.tiles import AHEAD_MIN, BRIDGE_MIN, Tiles, shows_steps
from wattprint.models.saving.folder import read_folder
from wattprint.models.settings import Interval
from wattprint.schemas import InputError
from wattprint.schemas.inventory import ALWAYS_ON, KINDS, OWNABLE, Inventory, in_usual_order
from wattprint.schemas.records import DAY_S
from wattprint.schemas.site import Ratings, Site
from wattprint.schemas.trust import Skill, Trust
from wattprint.signal.context import Context

SHIPPED = Path(__file__).with_name("shipped")
_MIN_HOURS_TO_ADAPT = 20
_COARSEST_FOR_OWNERSHIP_MIN = 30
_STANDBY_OPEN_TO_KINDS_W = 200
"""This much of the standby power may be a fridge that seldom stops. The rest is no appliance's."""
_SKILL_FIELDS = 4
_EMPTY_INVENTORY = Inventory()
_CACHES = ("_coarser",)


class Starter(ChargerKnowledge, Disaggregator):
    """A convolutional network, trained on simulated and real appliances, that needs no sub-meters.

    ``Starter.shipped()`` is ready to use. ``fit`` adapts the same network to a home's mains.

    Parameters
    ----------
    interval_s : int
        Seconds per reading, a whole number of minutes. Coarser readings reveal fewer kinds.
    inventory : Inventory
        What the user knows of the home's appliances.
    inventories : dict of str to Inventory, optional
        The inventories of meters that differ from that, by the meter's name.

    Attributes
    ----------
    profile_ : (96,) array
        A summary of the home's history, which the network gets as a further input. It is zero if
        the model is not adapted.
    evidence_ : (kinds, 2) array
        How often each kind ran in that history, and the network's mean probability while it did.
        The counts are -1 if the model is not adapted.
    skill_ : (2, rates, kinds, 4) array
        The first fields of ``Skill`` in simulated homes at each of ``RATES_MIN``, without and with
        an inventory.
    real_skill_ : (rates, kinds, 4) array
        The fields ``real_homes``, ``right``, ``found`` and ``least`` of ``Skill``, on real homes.
    thresholds_ : (kinds,) array
        The probability from which each kind counts as running.
    ownership_layer_ : (features + 1, OWNABLE) array
        The logistic regression from ``evidence.ownership_features`` to what a home has.
    owned_ : (OWNABLE, 2) array or None
        The probability that the adapted home has each thing, and its estimated kWh a day.
    corrector_ : dict or None
        What was learnt from the user's corrections, as ``corrections.Corrector``.
    """

    method = "starter"
    needs_submeters = False
    layout: ClassVar = Disaggregator.layout | {
        "weights": ("weights",),
        "profile": ("profile",),
        "evidence": ("kinds", "pair"),
        "skill": ("pair", "rates", "kinds", "skills"),
    }
    weights_: np.ndarray
    skill_: np.ndarray
    ownership_layer_: np.ndarray
    # A model folder in format 1 has none of these.
    thresholds_ = kinds.FORMAT_1_THRESHOLDS
    real_skill_ = np.zeros((len(RATES_MIN), len(KINDS), 4))
    owned_: np.ndarray | None = None
    corrector_: Corrector | None = None
    _marks: Sequence[Mark] = ()
    unsaved = ("_marks",)

    def __init__(
        self,
        interval_s: Interval = 60,
        inventory: Inventory = _EMPTY_INVENTORY,
        inventories: dict[str, Inventory] | None = None,
    ) -> None:
        self.interval_s = interval_s
        self.inventory = inventory
        self.inventories = inventories

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in super().__getstate__().items() if name not in _CACHES}

    @classmethod
    def shipped(cls, interval_s: int = 60) -> Self:
        """Return the packaged model, adapted to no home, for readings of ``interval_s`` seconds."""
        return cls(interval_s).start_from(_shipped())

    def start_from(self, trained: Starter) -> Self:
        """Take another model's network with its skill, and forget any home."""
        if self.interval_s % 60 or DAY_S % max(self.interval_s, 1):
            raise InputError(
                f"the starter model takes whole minutes that divide a day, not {self.interval_s} s"
            )
        self._check_settings()
        for name in "weights_", "skill_", "real_skill_", "thresholds_", "ownership_layer_":
            setattr(self, name, getattr(trained, name))
        self.battery_ = None
        for name in *_CACHES, "owned_", "corrector_", "charger_":
            self.__dict__.pop(name, None)
        self.profile_ = np.zeros(network.PROFILE)
        self.evidence_ = np.tile([-1.0, 0], (len(KINDS), 1))
        return self._list_appliances()

    def fit(
        self,
        mains: Any,
        watts: Any = None,
        index: np.ndarray | None = None,
        appliances: Sequence[str] | None = None,
        ratings: Ratings | None = None,
    ) -> Self:
        """Adapt the packaged model to a day or more of mains.

        ``mains`` and ``index`` are as in ``Disaggregator.fit``, and the rest is ignored. From
        several meters, set ``METERS_APART``, it learns which kinds occur but no profile.
        """
        self.start_from(_shipped())
        if index is None and time_series.has_times(mains):
            mains, index = time_series.mains_on_grid(mains, self.interval_s)
        _, mains, index = readings.known_readings(mains, index, self.interval_s)
        readings.check_neighbours(index)
        if (hours := len(mains) * self.interval_s / 3600) < _MIN_HOURS_TO_ADAPT:
            raise InputError(
                f"adapting to a home needs about a day of mains or more, not {hours:.1f} hours; "
                "backfill works without training"
            )
        return self.adapt(mains, index)

    def adapt(self, mains: np.ndarray, index: np.ndarray) -> Self:
        """Do as ``fit`` does, for checked arrays. With too short a history, it stays plain."""
        self.start_from(_shipped())
        if len(mains) * self.interval_s < _MIN_HOURS_TO_ADAPT * 3600:
            return self
        self.evidence_[:, 0] = 0
        if self._minutes > _COARSEST_FOR_OWNERSHIP_MIN:
            return self._list_appliances()
        tiles = Tiles(mains, index, rows := np.arange(len(mains)), self._minutes)
        weights, is_one_home = network.unpack(self.weights_), np.ptp(index) < METERS_APART // 2

        def run() -> tuple[kinds.Outputs, np.ndarray]:
            outputs = tiles.outputs(weights, np.r_[self.profile_, self._ownership])
            return outputs, kinds.decide(outputs, self._ownership, self.thresholds_)

        if is_one_home:
            self.profile_ = tiles.profile(weights)
            self._seek_charger(mains, index)
        outputs, watts = run()
        if is_one_home:
            stated = np.r_[self._ownership, 0]
            signs = evidence.ownership_features(
                self.profile_, outputs, mains, index, self.interval_s
            )
            likely = expit(network.apply(signs[None], self.ownership_layer_)[0])
            self.owned_ = np.c_[np.where(stated, stated > 0, likely), 0 * likely]
            if (self._ownership != stated[:-1]).any():
                outputs, watts = run()
            self.owned_[:, 1] = np.r_[watts.mean(axis=0), np.maximum(-mains, 0).mean()] * 24 / 1000
        self.evidence_ = evidence.count_uses(outputs, watts, index, self.interval_s)
        if self._marks and is_one_home:
            self.corrector_ = corrections.learn(
                corrections.with_repeats(self._marks, self._edges(mains, index)),
                (index + 0.5) * self.interval_s,
                mains,
                corrections.features_of(outputs.features, mains, index, rows, self.interval_s),
                dict(zip(KINDS, watts.T, strict=True)),
            )
        return self._list_appliances()

    def use_marks(self, marks: Sequence[Mark]) -> None:
        """Take a user's corrections, before a ``fit`` on that home."""
        self._marks = marks

    def ownership(self) -> dict[str, tuple[float, float]]:
        """Return the probability that the adapted home has each thing, and its kWh a day."""
        rows = [] if self.owned_ is None else self.owned_.round(3).tolist()
        owned = {name: (row[0], row[1]) for name, row in zip(OWNABLE, rows, strict=False)}
        marked = self.corrector_["added"] if self.corrector_ else ()
        owned |= {name: (1.0, owned[name][1]) for name in marked if name in owned}
        return owned | self._charger_ownership()

    def use_site(self, site: Site, meters: Sequence[str]) -> None:
        """Take the named meters' appliances from a site file, before a ``fit`` on those meters."""
        if len(meters) == 1:  # The model is then this home's, whatever a later file is called.
            self.inventory = site.inventory_of(meters[0]).over(self.inventory)
        else:
            self.inventories = self._inventories_with(site)
            self.inventory = site.inventory.over(self.inventory)

    def at(self, site: Site) -> Self:
        """Return a copy that also knows the appliances and loads which the site file lists."""
        model = copy.copy(self)
        model.inventory = site.inventory.over(self.inventory)
        model.inventories = self._inventories_with(site)
        if forbids_any_charging(site):
            model._forbids_charging = True
        return model._list_appliances()

    def at_interval(self, interval_s: int) -> Self | None:
        """Return the model for readings ``interval_s`` seconds apart, or None if it has none.

        It works at its own interval, and at any longer one of whole minutes that divides a day.
        """
        if interval_s <= self.interval_s or interval_s % 60 or DAY_S % interval_s:
            return super().at_interval(interval_s)
        if interval_s not in self._coarser:
            model = copy.copy(self)
            model.interval_s = interval_s
            model.__dict__.pop("corrector_", None)
            self._coarser[interval_s] = model._list_appliances()
        return self._coarser[interval_s]

    def for_meter(self, meter: str) -> Self:
        """Return a copy with the meter's own inventory, or this model if the meter has none."""
        if not self.inventories or meter not in self.inventories:
            return self
        model = copy.copy(self)
        model.inventory, model.inventories = self.inventories[meter], None
        return model

    def particular_meters(self) -> list[str]:
        """Return the sorted names of the meters that have their own inventory."""
        return sorted(self.inventories or ())

    @property
    def adapted(self) -> bool:
        """Whether ``fit`` has adapted the model to a home."""
        return bool(self.evidence_[0, 0] >= 0)

    @property
    def context(self) -> Context:
        """An estimate depends on the day before it, for standby power, and on the look-ahead.

        A charge or a named load is known by how its use ends, which may lie further ahead.
        """
        before = math.ceil((HISTORY_HOURS + 1) * 60 / self._minutes)
        homes = [self.inventory, *(self.inventories or {}).values()]
        loads = [load for home in homes for load in home.loads.values()]
        after = max((reach(load, self.interval_s) for load in loads), default=0)
        after = max(after, self.charger.found * self.charger.context.after)
        return Context(before, max(after, math.ceil(AHEAD_MIN / self._minutes)), self._bridge)

    @property
    def cycle(self) -> int:
        """The period of the model in intervals, after which both hours and strides line up."""
        return math.lcm(60, network.STRIDE)

    def axis_sizes(self) -> dict[str, int]:
        """Return the sizes of the saved arrays, which the network and the kinds determine."""
        return super().axis_sizes() | {
            "weights": network.SIZE,
            "profile": network.PROFILE,
            "kinds": len(KINDS),
            "pair": 2,
            "rates": len(RATES_MIN),
            "skills": _SKILL_FIELDS,
        }

    def trust(self) -> list[Trust]:
        """Return how far to trust each reported kind, each named load and the standby power."""
        trust = {
            kind: Trust(kind, skill, "", max(int(uses), 0), round(float(confidence), 3))
            for kind, (uses, confidence) in zip(KINDS, self.evidence_, strict=True)
            if (skill := self._skill(kind))
        }
        if self.charger.found:
            trust[EBIKE_CHARGER] = CHARGER_TRUST
        for name in self.corrector_["added"] if self.corrector_ else ():
            trust.setdefault(name, Trust(name, rule="uses like those marked; not validated"))
        for name, load in self.inventory.loads.items():
            trust[name] = named_load_trust(name, load)
        return [*trust.values(), Trust(ALWAYS_ON, rule="the low of the day before")]

    def caveats(self, site: Site) -> Iterator[str]:
        """Yield a note for the kinds that are not reported or sought, and for coarse readings."""
        listings = [home.appliances for home in (site.inventory, *site.inventories.values())]
        owned = {kind for listing in listings for kind, has in listing.items() if has}
        if missing := sorted(owned.difference(self.appliances_)):
            yield f"{', '.join(missing)} cannot be told apart in these readings, so stays in other"
        settled = {*self.appliances_, *(kind for listing in listings for kind in listing)}
        unsought = [kind for kind in kinds.FEATURELESS if kind not in settled]
        if unsought and not self.adapted and self._rate is not None:
            yield f"to look for {' and '.join(unsought)}, run train on the readings, or use --site"
        if self._minutes > 1:
            yield (
                f"readings {self._minutes} minutes apart can show only "
                f"{', '.join(self.appliances_)}; most appliances need a reading every minute"
            )

    @cached_property
    def _coarser(self) -> dict[int, Self]:
        """The copies that ``at_interval`` has made, by their interval in seconds."""
        return {}

    @property
    def _minutes(self) -> int:
        return self.interval_s // 60

    @property
    def _bridge(self) -> int:
        return max(BRIDGE_MIN // self._minutes, 1)

    @property
    def _rate(self) -> int | None:
        """The position in ``RATES_MIN`` whose skill applies, or None past the coarsest."""
        return next((k for k, minutes in enumerate(RATES_MIN) if self._minutes <= minutes), None)

    @property
    def _listed(self) -> dict[str, bool]:
        return evidence.likely_kinds(self.owned_) | self.inventory.appliances

    @property
    def _ownership(self) -> np.ndarray:
        """For each kind, 1 if the home is taken to have it, -1 if it is said not to, or else 0."""
        listed = self._listed
        return np.array([2 * listed[kind] - 1 if kind in listed else 0 for kind in KINDS])

    def _inventories_with(self, site: Site) -> dict[str, Inventory]:
        known = self.inventories or {}
        return {
            meter: site.inventory_of(meter).over(known.get(meter, self.inventory))
            for meter in sorted({*site.inventories, *known})
        }

    def _skill(self, kind: str) -> Skill | None:
        """Return the kind's measured skill, or None if the kind is not to be reported."""
        owned, number = self._listed.get(kind), KINDS.index(kind)
        if self._rate is None or owned is False or kind in self.inventory.loads:
            return None
        if self._search_decides(kind):
            return None
        skill = Skill(*self.skill_[int(bool(owned)), self._rate, number].round(3).tolist())
        present = owned or evidence.is_present(kind, *self.evidence_[number])
        if not (present and evidence.is_enough(skill, self._rate > 0 and not owned)):
            return None
        homes, right, found, least = self.real_skill_[self._rate, number].round(3).tolist()
        real = Skill(right, found, skill.little_w, skill.right_if_little, int(homes), least)
        return real if homes else skill

    def _list_appliances(self) -> Self:
        homes = [self, *map(self.for_meter, self.inventories or ())]
        return self._know(in_usual_order(t.appliance for home in homes for t in home.trust()))

    def _estimate(self, mains: np.ndarray, index: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Give mains to the charger, the named loads, the network's kinds and then always-on."""
        remaining, parts = np.maximum(mains[rows], 0), {}
        if (charger := self.charger).found:
            parts[EBIKE_CHARGER] = charger.watts(mains, index, rows)
            remaining = remaining - parts[EBIKE_CHARGER]
        if self.inventory.loads:
            edges = self._edges(mains, index)
            for name, load in sorted(self.inventory.loads.items()):
                parts[name] = np.minimum(edges.follow(load)[rows], remaining)
                remaining = remaining - parts[name]
        standby = standby_power(mains, index, rows, self.interval_s, self._bridge)
        if found := self._from_network(mains, index, rows):
            watts = np.column_stack(list(found.values()))
            watts *= shows_steps(mains, index, rows, self._minutes)[:, None]
            free = np.maximum(remaining - np.maximum(standby - _STANDBY_OPEN_TO_KINDS_W, 0), 0)
            watts *= np.minimum(free / np.maximum(watts.sum(axis=1), 1e-9), 1)[:, None]
            parts = dict(zip(found, watts.T, strict=True)) | parts
            remaining = np.maximum(remaining - watts.sum(axis=1), 0)
        parts[ALWAYS_ON] = np.minimum(standby, remaining)
        return np.column_stack([parts.get(name, 0 * remaining) for name in self.appliances_])

    def _from_network(
        self, mains: np.ndarray, index: np.ndarray, rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the (rows,) watts of the reported kinds, and of what the user has marked."""
        reported = [kind for kind in KINDS if self._skill(kind)]
        if not reported and not self.corrector_:
            return {}
        tiles = Tiles(mains, index, rows, self._minutes)
        outputs = tiles.outputs(
            network.in_double_precision(self.weights_), np.r_[self.profile_, self._ownership]
        )
        watts = kinds.decide(outputs, self._ownership, self.thresholds_)
        found = {kind: watts[:, KINDS.index(kind)] for kind in reported}
        if self.corrector_:
            inputs = corrections.features_of(outputs.features, mains, index, rows, self.interval_s)
            found = corrections.corrected(self.corrector_, inputs, found)
        return {name: found[name] for name in found if name not in self.inventory.loads}

    def _edges(self, mains: np.ndarray, index: np.ndarray) -> Edges:
        return Edges(mains, index, self.interval_s, self._bridge)


@cache
def _shipped() -> Starter:
    return read_folder(Starter, SHIPPED)
